"""How everything here is timed."""

import statistics
import time
from collections.abc import Callable

Work = Callable[[], object]


def seconds(work: Work, wait: Callable[[object], object], *, at_least: float = 0.5) -> float:
    """The median time of `work`, after a warm-up. `wait` blocks until its result is there."""
    wait(work())
    times: list[float] = []
    while len(times) < 3 or sum(times) < at_least:
        start = time.perf_counter()
        wait(work())
        times.append(time.perf_counter() - start)
    return statistics.median(times)
