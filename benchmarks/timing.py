"""How everything here is timed."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Work = Callable[[], object]
Pace = Callable[[], float]
"""Measures a rate afresh."""
Ways = dict[str, tuple[Pace, dict[str, Any]]]
"""A side's ways to do its work, by name, with facts about each: perhaps its `megabytes`."""


def seconds(work: Work, wait: Callable[[object], object], *, at_least: float = 0.5) -> float:
    """The median time of the calls that fill `at_least`, after a warm-up. `wait` blocks on one."""
    wait(work())
    return _median_time(work, wait, at_least)


def _median_time(work: Work, wait: Callable[[object], object], at_least: float) -> float:
    times: list[float] = []
    while sum(times) < at_least:
        start = time.perf_counter()
        wait(work())
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def rate(work: Work, items: int, wait: Callable[[object], object]) -> float:
    """Items a second, for work that has run before."""
    return items / _median_time(work, wait, 0.5)


def quickest[Name](paces: Mapping[Name, Pace]) -> Name:
    """Each is tried twice, in turn, since other load can slow any one try."""
    if len(paces) == 1:
        return next(iter(paces))
    return max((pace(), name) for _ in range(2) for name, pace in paces.items())[1]


def scanpath_pairs(count: int) -> list[list[np.ndarray]]:
    """Two lists of random paths of 3 to 13 fixations, as those of Interiors have."""
    rng = np.random.default_rng(0)
    return [[rng.uniform(0, 768, (rng.integers(3, 14), 2)) for _ in range(count)] for _ in "ab"]
