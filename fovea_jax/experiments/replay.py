"""Recorded fixations, replayed through an agent and scored under its gaze policy.

The policy's map gives a probability to each of some places. The next fixation's density is

    (1 - lapse) * sum_k w_k N(place_k, spread) + lapse / area,

where `w` is that map raised to `1 / temperature` and normalised, and each Gaussian is cut to the
picture. A fixation's `bits` are log2 of that density over the uniform one, `1 / area`.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import optimize

from fovea_jax.data.named import NamedPictures, Pictures
from fovea_jax.data.scanpaths import Scanpath, check_positions
from fovea_jax.data.screen import on_picture
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.statistics import Row, Table
from fovea_jax.models.model import Model
from fovea_jax.people.following import lead, paths_at_once, prepare
from fovea_jax.people.scores import gaze_map_of
from fovea_jax.progress import Progress, silent
from fovea_jax.task import NO_CUE, Decision, Map, Task

TEMPERATURES = 10 ** np.linspace(-1, 2, 31)
SPREADS = 2.0 ** np.arange(8)
SMALLEST_LAPSE = 1e-6
SMALLEST_DENSITY = 1e-300
"""Keeps the logarithm finite when the lapse rate is 0."""

logger = logging.getLogger("fovea_jax")


class Replay(NamedTuple):
    """What `replay` returns."""

    fixations: Table
    """The agent's answer at each fixation, and that fixation's `bits` over a uniform guess."""
    fit: Row
    """The temperature, lapse and spread, and the mean `bits` of the fixations `scored`."""


class _Grid(NamedTuple):
    """The values among which the fit chooses."""

    temperatures: Float[Any, " temperatures"]
    spreads: Float[Any, " spreads"]


def _relative_densities(
    gaze_map: Map, landing: Float[Array, "2"], size: Int[Array, "2"], grid: _Grid
) -> Float[Array, "temperatures spreads"]:
    """`area * sum_k w_k N(landing; place_k, spread)`, which is 1 for a uniform guess."""
    places = jnp.clip(gaze_map.positions.reshape(-1, 2), 0, size - 1)
    weights = jax.nn.softmax(gaze_map.log_probabilities.ravel() / grid.temperatures[:, None])
    # A Gaussian is a product over x and y, so these are shaped (spreads, places, 2).
    normal, spreads = jax.scipy.stats.norm, grid.spreads[:, None, None]
    mass_inside = normal.cdf(size - 0.5, places, spreads) - normal.cdf(-0.5, places, spreads)
    along_each_axis = size * normal.pdf(landing, places, spreads) / mass_inside
    return weights @ along_each_axis.prod(-1).T


def _score_look(
    decision: Decision, landing: Float[Array, "2"], size: Int[Array, "2"], grid: _Grid
) -> tuple[Array, Array]:
    return decision.probabilities, _relative_densities(gaze_map_of(decision), landing, size, grid)


def _rows(
    model: Model, path: Scanpath, task: Task, probabilities: np.ndarray, densities: np.ndarray
) -> Iterator[tuple[Row, np.ndarray | None]]:
    """A row for each fixation, and its densities if it is scored."""
    inside, is_cued = on_picture(path.gazes, np.asarray(task.size)), int(task.cue) != NO_CUE
    for number, (x, y) in enumerate(path.gazes.tolist()):
        row = {"fixation": number, "x": x, "y": y, "on_screen": bool(inside[number])}
        row |= {"cued": is_cued, "answer": model.classes[probabilities[number].argmax()]}
        row |= {"confidence": float(probabilities[number].max()), "bits": None}
        yield row, densities[number - 1] if number > 0 and inside[number] else None


def _follow_all(
    model: Model, scanpaths: list[Scanpath], named: NamedPictures, grid: _Grid, seed: int
) -> Iterator[tuple[int, Iterator]]:
    """Each scanpath's number and its `_rows`, one picture after another."""
    on_each = defaultdict(list)
    for trial, path in enumerate(scanpaths):
        on_each[path.image, path.task].append(trial)
    at_once = paths_at_once(max(map(len, on_each.values())))
    how = {"seed": seed, "score": _score_look, "settings": grid, "at_once": at_once}
    for (image, sought), trials in on_each.items():
        prepared = prepare(model, named.read(image, sought), sought)
        # The last fixation is looked at too, for the agent's answer. What follows is not scored.
        paths = [np.pad(scanpaths[trial].gazes, [(0, 1), (0, 0)], "edge") for trial in trials]
        for number, kept in lead(model, prepared, paths, trials=trials, **how):
            yield trials[number], _rows(model, scanpaths[trials[number]], prepared.task, *kept)


def _bits(densities: Float[np.ndarray, " fixations"], lapse: float) -> np.ndarray:
    return np.log2(np.maximum((1 - lapse) * densities.astype(float) + lapse, SMALLEST_DENSITY))


def _best_lapse(densities: Float[np.ndarray, " fixations"]) -> float:
    def cost(lapse: float) -> float:
        return -_bits(densities, lapse).mean()

    found: Any = optimize.minimize_scalar(cost, bounds=(SMALLEST_LAPSE, 1))
    return float(found.x)


def _fit(
    densities: Float[np.ndarray, "temperatures spreads fixations"], grid: _Grid, lapse: float | None
) -> tuple[Row, np.ndarray]:
    """The likeliest temperature, spread and lapse rate, and each fixation's bits under them."""
    cells = list(np.ndindex(densities.shape[:2]))
    lapses = {cell: _best_lapse(densities[cell]) if lapse is None else lapse for cell in cells}
    best = max(cells, key=lambda cell: _bits(densities[cell], lapses[cell]).mean())
    bits = _bits(densities[best], lapses[best])
    fit = {
        "temperature": float(grid.temperatures[best[0]]),
        "spread": float(grid.spreads[best[1]]),
        "lapse": lapses[best],
        "scored": len(bits),
        "bits": float(bits.mean()),
    }
    return fit, bits


def picture_files(scanpaths: Iterable[Scanpath], pictures: Pictures) -> list[Path]:
    """The files that `replay` will read."""
    named = NamedPictures(pictures)
    places = (named.locate(path.image, path.task) for path in scanpaths)
    return list(dict.fromkeys(place[0] for place in places if place))


def _check_scanpaths(scanpaths: list[Scanpath], named: NamedPictures) -> None:
    """Read every picture once, and see that there is something to score on them."""
    sizes = [named.size(path.image, path.task) for path in scanpaths]
    later_fixations = sum(len(path.gazes) - 1 for path in scanpaths)
    if not later_fixations:
        raise FoveaError("No fixation can be scored: a scanpath needs two or more.")
    if off := check_positions(scanpaths, sizes):
        message = "%d of %d fixations after the first are off their picture, and are not scored."
        logger.warning(message, off, later_fixations)


def replay(
    model: Model,
    scanpaths: Iterable[Scanpath],
    pictures: Pictures,
    *,
    temperature: float | None = None,
    lapse: float | None = None,
    spread: float | None = None,
    bits: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Replay:
    """Lead an agent along recorded fixations, on pictures from a folder or a dictionary.

    Each of `temperature`, `lapse` and `spread` (in pixels) is fitted unless given. A first
    fixation is not scored. One off the picture is not scored either, and the agent looks at the
    nearest pixel; if most are off, the replay is refused. An agent that takes cues is given a
    scanpath's `task`, if that is one of its classes. `bits` is the pictures' depth, as in
    `as_image`.
    """
    if not all(0 < value < np.inf for value in (temperature, spread) if value is not None):
        raise FoveaError("The temperature and the spread must be positive.")
    if lapse is not None and not 0 <= lapse <= 1:
        raise FoveaError(f"The lapse rate must be from 0 to 1, not {lapse}.")
    scanpaths, named = list(scanpaths), NamedPictures(pictures, bits)
    if not all(isinstance(path, Scanpath) for path in scanpaths):
        raise FoveaError("Pass a list of scanpaths, from read_scanpaths or make_scanpath.")
    _check_scanpaths(scanpaths, named)
    grid = _Grid(
        TEMPERATURES if temperature is None else np.array([temperature], float),
        SPREADS if spread is None else np.array([spread], float),
    )
    table, scored_rows, densities = [], [], []
    for done, (trial, rows) in enumerate(_follow_all(model, scanpaths, named, grid, seed), 1):
        about = {"image": scanpaths[trial].image, "subject": scanpaths[trial].subject}
        for row, density in rows:
            table.append(about | {"trial": trial} | row)
            if density is not None:
                scored_rows.append(table[-1])
                densities.append(density)
        progress("replay", done, len(scanpaths), "")
    fit, scores = _fit(np.stack(densities, -1), grid, lapse)
    for row, score in zip(scored_rows, scores.tolist(), strict=True):
        row["bits"] = score
    return Replay(sorted(table, key=lambda row: row["trial"]), fit)
