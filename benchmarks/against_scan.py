"""Whole searches for one small digit in clutter, against a convolutional scan of every pixel.

python benchmarks/against_scan.py [SIDE...]

The scan reads one size. A search is told that size, and then is not.
"""

import sys
import time
from functools import partial
from typing import Any

import jax
import numpy as np
from ours import seconds
from scene_size import scan

import fovea_jax as fj

PRESENT, ABSENT = 40, 3  # Trials. Every search of an empty scene takes about as long.


def timed(model: fj.Model, images: Any, size: int | None) -> tuple[float, float]:
    """The mean seconds and saccades of a search, one picture at a time, after compiling."""
    search = partial(fj.search_images, model, target_size=size)
    search([images[0]])
    start = time.perf_counter()
    results = [search([image])[0] for image in images]
    spent = (time.perf_counter() - start) / len(images)
    return spent, float(np.mean([len(result.scanpath) - 1 for result in results]))  # pyright: ignore[reportArgumentType]


def main() -> None:
    """Print each search's time as a multiple of the scan's, with its saccades in brackets."""
    model, digits = fj.load_model("belief"), fj.load_dataset("sample", "test")
    draw = jax.jit(lambda source, keys: jax.lax.map(source.draw, keys).image)
    keys = jax.random.split(jax.random.key(0), PRESENT)
    print("| side | scan (ms) | present, told | absent, told | present, untold | absent, untold |")
    for side in map(int, sys.argv[1:] or (512, 1024)):
        config = fj.DisplayConfig(width=side, height=side, disc=False)
        sources = (fj.ClutterDisplays(digits, config, 0.7, absent=chance) for chance in (0.0, 1.0))
        present, absent = (np.asarray(draw(source, keys)) for source in sources)
        whole = seconds(partial(jax.jit(scan), model.agent.what, present[0]), at_least=0.5)
        times = [timed(model, x, size) for size in (28, None) for x in (present, absent[:ABSENT])]
        cells = [f"{spent / whole:.2f} ({saccades:.0f})" for spent, saccades in times]
        print(f"| {side:,} | {1000 * whole:.0f} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
