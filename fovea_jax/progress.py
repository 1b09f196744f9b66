"""How long jobs say how far they are."""

from collections.abc import Callable

Progress = Callable[[str, int, int, str], None]
"""Called with a job's name, the units done, the units in all, and a short note."""


def silent(name: str, done: int, total: int, note: str) -> None:
    """Report nothing."""
