"""Stopping promptly on Ctrl-C and SIGTERM, even while XLA compiles or computes.

Python runs a signal's handler only between two of its own steps, and one call to XLA can last for
minutes. So the command line has a thread that hears the signal, and ends the process if need be.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

GRACE_SECONDS = 2.3  # The time left to the main thread to save its work and stop by itself.
STOPPED = "fovea: stopped. Run the same command again to finish."

_clean_ups: list[Callable[[], object]] = []


class Terminated(KeyboardInterrupt):
    """SIGTERM, which the command line treats as it does Ctrl-C."""


@contextmanager
def cleaning_up(clean: Callable[[], object]) -> Iterator[None]:
    """Call `clean` when the block ends, or when the process is ended in the middle of it."""
    _clean_ups.append(clean)
    try:
        yield
    finally:
        with suppress(OSError):
            clean()
        _clean_ups.remove(clean)


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM."""

    def handler(number: int, frame: object) -> None:
        raise Terminated

    before = signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Hold back Ctrl-C and SIGTERM, so that a step can end and be saved, then deliver them."""
    caught: list[int] = []
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
    before = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
        raise KeyboardInterrupt  # Even if a handler returned: the work is unfinished.


def exit_now(status: int) -> NoReturn:
    """Clean up and end the process, without waiting for XLA as a normal exit would."""
    for clean in (*reversed(_clean_ups), sys.stdout.flush, sys.stderr.flush):
        with suppress(OSError):
            clean()
    os._exit(status)


def watch_for_signals() -> None:
    """From now on, Ctrl-C or SIGTERM ends the process within `GRACE_SECONDS`."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())  # Each signal's number is written there at once.

    def watch() -> None:
        while (number := reader.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
            pass
        time.sleep(GRACE_SECONDS)
        with suppress(OSError):
            os.write(2, f"\n{STOPPED}\n".encode())
        exit_now(128 + number)

    threading.Thread(target=watch, daemon=True).start()
