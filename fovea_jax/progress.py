"""How long jobs say how far they are."""

from collections.abc import Callable

Progress = Callable[[str, int, int, str], None]
"""Called with a job's name, the units done, the units in all, and a short note."""


def silent(name: str, done: int, total: int, note: str) -> None:
    """Report nothing."""


def counter(progress: Progress, name: str, total: int) -> Callable[[int], None]:
    """A function that adds some units to those done, and reports the sum."""
    done = 0

    def advance(units: int) -> None:
        nonlocal done
        done += units
        progress(name, done, total, "")

    return advance
