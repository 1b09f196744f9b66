"""Cost against the scene's size: glimpses, the pyramid, and a convolutional scan of every pixel.

python benchmarks/scene_size.py OUT.png
"""

import math
import statistics
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
from ours import seconds

import fovea_jax as fj
from fovea_jax.report.style import COLOURS, legend_below, panels, save_figure

SIDES = (128, 256, 512, 1024, 2048, 4096, 8192)
GAZES, LOOKS, TILE, ROUNDS = 64, 48, 256, 7
KEY = jax.random.key(0)


def scan(what: Any, image: Any) -> Any:
    """What as one convolutional network: a reading every 8 pixels, in tiles that stay in cache."""

    def tile(pixels: Any) -> Any:
        x = jax.nn.relu(what.first_layer(pixels))
        for conv in what.convs[1:]:
            x = jax.nn.relu(conv(x))
        kernel = what.hidden.kernel[...].reshape(4, 4, x.shape[-1], -1)
        x = jax.lax.conv_general_dilated(
            x[None], kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        return what.output(jax.nn.relu(what.norm(x + what.hidden.bias[...])))

    side = min(TILE, len(image))
    tiles = image.reshape(-1, side, len(image) // side, side).swapaxes(1, 2)
    return jax.lax.map(tile, tiles.reshape(-1, side, side, 1))


def timers(model: fj.Model, side: int) -> dict[str, Callable[[], float]]:
    """Each gives the seconds for a piece of work on one scene. Glimpses reach its edge."""
    image, paper = jax.random.uniform(KEY, (side, side, 1)), fj.RetinaConfig()
    extra = math.ceil(math.log(side / 128, paper.ratio) - 0.5)
    retina = fj.build_retina(fj.RetinaConfig(rings=paper.rings + extra))
    prepare, look = jax.jit(fj.Retina.prepare), jax.jit(jax.vmap(fj.Retina.look, (None, None, 0)))
    scene, gazes = prepare(retina, image), side * jax.random.uniform(KEY, (GAZES, 2))
    first = gazes[:1]

    @jax.jit
    def looks(model: fj.Model, scene: Any, carry: Any, count: int) -> Any:
        def step(_: Any, carry: Any) -> Any:
            return fj.advance(model.sensor, model.agent, scene, carry, looks=1)[0]

        return jax.lax.fori_loop(0, count, step, carry).gaze

    start = (
        model,
        prepare(model.sensor, image),
        fj.begin(KEY, model.agent, fj.Task.of(image, target_size=28)),
    )

    def time(function: Callable, *arguments: Any) -> float:
        return seconds(partial(function, *arguments), at_least=0.1)

    def whole_look() -> float:
        return (time(looks, *start, 3 * LOOKS) - time(looks, *start, LOOKS)) / (2 * LOOKS)

    return {
        "one glimpse": lambda: time(look, retina, scene, first),
        f"a glimpse in a batch of {GAZES}": lambda: time(look, retina, scene, gazes) / GAZES,
        "pyramid, once": lambda: time(prepare, retina, image),
        "one whole look of belief": whole_look,
        "convolutional scan": cache(lambda: time(jax.jit(scan), model.agent.what, image)),
    }


def costs(model: fj.Model) -> list[dict[str, float]]:
    """Median seconds for each side. They take turns, but the slow scan is timed only once."""
    sides = [timers(model, side) for side in SIDES]
    table = [{} for _ in SIDES]
    for name in sides[0]:
        rounds = [[side[name]() for side in sides] for _ in range(ROUNDS)]
        for row, times in zip(table, zip(*rounds, strict=True), strict=True):
            row[name] = statistics.median(times)
    return table


def patch_costs() -> dict[int, float]:
    """Microseconds for a glimpse of `retinotopic-cifar10`, in a batch, at two picture sizes."""
    sensor, times = fj.load_model("retinotopic-cifar10").sensor, {}
    look = jax.jit(jax.vmap(sensor.look, (None, 0)))
    for side in (32, 256):
        scene = jax.jit(sensor.prepare)(jax.random.uniform(KEY, (side, side, 3)))
        work = partial(
            look, scene, side * jax.random.uniform(KEY, (GAZES, 2), minval=0.4, maxval=0.6)
        )
        times[side] = round(1e6 * seconds(work) / GAZES, 1)
    return times


def saccades(model: fj.Model, side: int) -> float:
    """The mean number that `belief` makes to find one digit at contrast 0.7, in 32 trials."""
    display = fj.DisplayConfig(width=side, height=side, disc=False)
    source = fj.ClutterDisplays(fj.load_dataset("sample", "test"), display, contrast=0.7)
    return sum(batch.saccades.sum() for batch in fj.run_trials(KEY, model, source, trials=32)) / 32


def main() -> None:
    """Print the table, and draw it."""
    model = fj.load_model("belief")
    table = costs(model)
    counts = [saccades(model, side) for side in SIDES[:5]]
    print("| side |", " | ".join(f"{name} (ms)" for name in table[0]), "|")
    for side, row in zip(SIDES, table, strict=True):
        print(f"| {side:,} |", " | ".join(f"{1000 * time:,.3f}" for time in row.values()), "|")
    print("a log-polar glimpse (microseconds):", patch_costs())
    print("mean saccades:", dict(zip(SIDES, counts, strict=False)))
    figure, ((times, effort),) = panels(1, 2, size=(5, 3.6))
    for colour, marker, name in zip(COLOURS, "ovsD^", table[0], strict=False):
        times.loglog(
            SIDES, [1000 * row[name] for row in table], marker=marker, color=colour, label=name
        )
    effort.loglog(SIDES[:5], counts, "o-", color="black", label="saccades of belief")
    for axes, sides, meaning in ((times, SIDES, "time (ms)"), (effort, SIDES[:5], "mean saccades")):
        axes.set(xlabel="the scene's side (pixels)", ylabel=meaning)
        axes.set_xticks(sides, map(str, sides))
        axes.set_xticks([], minor=True)
    legend_below(figure)
    save_figure(figure, Path(sys.argv[1]))


if __name__ == "__main__":
    main()
