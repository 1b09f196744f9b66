"""The command line. JAX is imported only once a command runs, so that `--help` is quick."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from fovea_jax.errors import FoveaError
from fovea_jax.interrupts import (
    STOPPED,
    Terminated,
    exit_now,
    sigterm_as_interrupt,
    watch_for_signals,
)

MISTAKE, INTERRUPTED, TERMINATED = 2, 128 + signal.SIGINT, 128 + signal.SIGTERM


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0 on success and 2 after a user's mistake."""
    # XLA logs pages of false errors about CPU features whenever it loads a cached program. A
    # cluster uses no cache, and that log is all that explains a failure to connect.
    if not os.environ.get("FOVEA_CLUSTER"):
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        with sigterm_as_interrupt():
            from fovea_jax.cli.parsing import parse

            parsed = parse(sys.argv[1:] if arguments is None else arguments)
            from fovea_jax.cli.commands import run

            run(parsed)
    except (FoveaError, OSError) as error:
        print(f"fovea: {error}", file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt as interrupt:
        print(STOPPED, file=sys.stderr)
        return TERMINATED if isinstance(interrupt, Terminated) else INTERRUPTED
    return 0


def program(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command as the whole of this process."""
    watch_for_signals()
    gc.set_threshold(100_000)  # Imports and tracing make many objects, and little garbage.
    status = main(arguments)
    if status in (INTERRUPTED, TERMINATED):
        exit_now(status)
    gc.freeze()  # A last search for garbage would add half a second.
    sys.exit(status)
