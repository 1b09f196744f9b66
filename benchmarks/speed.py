"""Time this library beside its peers, in one run, each side at its best batch size.

python benchmarks/speed.py [WORD ...]   # only the workloads whose names hold one of the words
"""

import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import ours
import peers
from timing import Work, seconds

from fovea_jax.sensors.retina import build_retina

Side = tuple[Callable[[int], Work], Sequence[int]]
BATCHES, LARGE_BATCHES, STACK = (32, 64, 128), (64, 256, 1024), (4096,)


@functools.cache
def best(make: Callable[[int], Work], batches: Sequence[int]) -> tuple[float, int]:
    """The highest rate in items a second, and the batch size that gave it."""
    return max((batch / seconds(make(batch)), batch) for batch in batches)


def command_line() -> tuple[float, int]:
    """`fovea search` as a process: the rate at which it gets through 16,384 more pictures."""
    with tempfile.TemporaryDirectory() as folder:
        stack, out = Path(folder, "stack.npy"), Path(folder, "out.csv")
        command = [sys.executable, "-m", "fovea_jax", "search", stack, "--out", out]
        command += ["--model", "paper", "--saccades", "3"]
        times = []
        for count in (64, 64, 64 + 16_384):
            np.save(stack, ours.images(count))
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            times.append(time.perf_counter() - start)
    return 16_384 / (times[2] - times[1]), 16_384


def paper_search(batch: int) -> Work:
    """Three saccades under the caller's own jit."""
    return ours.search("paper", 3, ours.images(batch))


def main() -> None:
    """Print a Markdown table."""
    start = time.perf_counter()
    build_retina()
    print(f"Building the retina: {time.perf_counter() - start:.2f} s\n")
    names = ("search", "evaluate", "encode", "train_where", "train_what", "display")
    torch = {name: (partial(peers.baseline, name), LARGE_BATCHES) for name in names}
    sampler = partial(ours.log_polar, peers.SAMPLER_GRID), (*BATCHES, 1024)
    workloads: dict[str, tuple[Side | None, Side]] = {
        "`paper` search, `jit(vmap(search))`": ((paper_search, BATCHES), torch["search"]),
        "`paper` search, `search_images`": (
            (partial(ours.search_images, "paper", 3), STACK),
            torch["search"],
        ),
        "`paper` search, `fovea search`": (None, torch["search"]),
        "`paper` search, displays included": ((ours.evaluate, STACK), torch["evaluate"]),
        "`paper` search, one picture": ((paper_search, (1,)), (torch["search"][0], (1,))),
        "`belief` search, stopping by itself": (
            (partial(ours.search_images, "belief", None), STACK),
            torch["search"],
        ),
        "glimpse of a prepared scene": ((ours.glimpse, BATCHES), torch["encode"]),
        "pyramid and one glimpse": ((ours.first_glimpse, BATCHES), torch["encode"]),
        "displays": ((ours.display, BATCHES), torch["display"]),
        "Where training": ((ours.train_where, LARGE_BATCHES), torch["train_where"]),
        "What training": ((ours.train_what, LARGE_BATCHES), torch["train_what"]),
        "RetinotopicNet training": (
            (ours.train_retinotopic, (16, 64)),
            (partial(peers.retinotopic, True), BATCHES),
        ),
        "RetinotopicNet inference": (
            (ours.classify, BATCHES),
            (partial(peers.retinotopic, False), BATCHES),
        ),
        "log-polar sampler, against `grid_sample`": (sampler, (peers.grid_sample, LARGE_BATCHES)),
        "log-polar sampler, against `warpPolar`": (sampler, (peers.warp_polar, (256,))),
    }
    print(
        "| workload | ours, a second (batch) | peer, a second (batch) | ratio |\n|---|---|---|---|"
    )
    for name, (own, peer) in workloads.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            (rate, batch), (other, its) = best(*own) if own else command_line(), best(*peer)
            cells = name, f"{rate:,.0f} ({batch})", f"{other:,.0f} ({its})", f"{rate / other:.1f}"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
