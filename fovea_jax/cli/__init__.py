"""The command line. JAX is imported only once a command runs, so that `--help` is quick."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

from fovea_jax.cli.parsing import parse
from fovea_jax.errors import FoveaError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0 on success and 2 after a user's mistake."""
    # XLA logs pages of false errors about CPU features whenever it loads a cached program.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    atexit.register(gc.freeze)  # A last search for garbage would add half a second.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        parsed = parse(sys.argv[1:] if arguments is None else arguments)
        from fovea_jax.cli.commands import run

        run(parsed)
    except (FoveaError, OSError) as error:
        print(f"fovea: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(
            "fovea: stopped. A training run or a sweep resumes when it is run again.",
            file=sys.stderr,
        )
        return 130
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0
