"""How everything here is timed."""

import statistics
import time
from collections.abc import Callable

import jax

Work = Callable[[], object]


def seconds(work: Work, *, at_least: float = 0.5) -> float:
    """The median time of `work`, after a warm-up, over three or more calls."""
    jax.block_until_ready(work())
    times: list[float] = []
    while len(times) < 3 or sum(times) < at_least:
        start = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - start)
    return statistics.median(times)
