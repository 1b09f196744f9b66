"""Recorded fixations, replayed through an agent and scored under its gaze policy.

The next fixation's density is `(1 - lapse) * sum_k w_k N(place_k, spread) + lapse / area`, where
`w` is the policy's map raised to `1 / temperature` and normalised, and each Gaussian is cut to the
picture.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import optimize

from fovea_jax.data.images import open_stack, unit_floats, with_channels
from fovea_jax.data.photos import read_named
from fovea_jax.data.scanpaths import Scanpath
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.pictures import padded
from fovea_jax.evaluation.statistics import Row, Table
from fovea_jax.loop import Carry, advance, begin
from fovea_jax.models.model import Model
from fovea_jax.progress import Progress, silent
from fovea_jax.task import NO_CUE, Map, Task

TEMPERATURES, SPREADS = 10 ** np.linspace(-1, 2, 31), 2.0 ** np.arange(8)
Pictures = Mapping[str, np.ndarray] | str | PathLike[str]


class Replay(NamedTuple):
    """What `replay` returns."""

    fixations: Table
    """The agent's answer at each fixation, and that fixation's `bits` over a uniform guess."""
    fit: Row
    """The temperature, lapse and spread, and the mean `bits` of the fixations `scored`."""


def _densities(
    gaze_map: Map, landing: Array, size: Array, temperatures: Array, spreads: Array
) -> Float[Array, "temperatures spreads"]:
    """The density at `landing`, over that of a uniform guess."""
    places = jnp.clip(gaze_map.positions.reshape(-1, 2), 0, size - 1)
    weights = jax.nn.softmax(gaze_map.log_probabilities.ravel() / temperatures[:, None])
    normal, spreads = jax.scipy.stats.norm, spreads[:, None, None]
    inside = normal.cdf(size - 0.5, places, spreads) - normal.cdf(-0.5, places, spreads)
    return weights @ (size * normal.pdf(landing, places, spreads) / inside).prod(-1).T


@jax.jit
def _fixate(model: Model, scene: Any, carry: Carry, landing: Array, *scoring: Array) -> tuple:
    def keep(glimpse: Any, decision: Any) -> tuple:
        if "gaze" not in (decision.maps or {}):
            raise FoveaError("This agent's gaze policy has no map to score fixations under.")
        return decision.probabilities, _densities(decision.maps["gaze"], landing, *scoring)

    with jax.default_matmul_precision(model.config.precision):
        carry, kept = advance(model.sensor, model.agent, scene, carry, looks=1, keep=keep)
    return carry._replace(gaze=landing), jax.tree.map(lambda leaf: leaf[0], kept)


@jax.jit
def _start(key: Any, model: Model, image: Array, size: Array, cue: int) -> tuple[Any, Carry]:
    task = Task.of(image, size=size, cue=cue)
    with jax.default_matmul_precision(model.config.precision):
        return model.sensor.prepare(image, size), begin(key, model.agent, task)


def _picture(pictures: Pictures, path: Scanpath) -> np.ndarray:
    if isinstance(pictures, Mapping):
        if path.image not in pictures:
            raise FoveaError(f"There is no picture {path.image!r} among those given.")
        return unit_floats(np.asarray(pictures[path.image]))
    name = path.image.replace("\\", "/")
    if stacked := re.fullmatch(r"(.*\.npy)\[(\d+)\]", name, re.IGNORECASE):
        try:
            return unit_floats(open_stack(Path(pictures, stacked[1]))[int(stacked[2])])
        except (FoveaError, IndexError) as error:
            raise FoveaError(f"Cannot read {Path(pictures, name)}: {error}.") from error
    by_task = Path(pictures, path.task, name)  # As COCO-Search18 keeps them.
    return read_named(by_task if by_task.is_file() else Path(pictures, name))


def _follow(
    key: Any, model: Model, path: Scanpath, picture: np.ndarray, grids: tuple
) -> Iterator[tuple[Row, np.ndarray | None]]:
    """A row for each fixation, and its densities if it is scored."""
    (image,), (size,) = padded([with_channels(picture, model.channels)], 1)
    cue = model.class_number(path.task) if model.abilities.cues else None
    on_screen = ((path.gazes >= -0.5) & (path.gazes <= size - 0.5)).all(1)
    gazes = np.clip(path.gazes, 0, size - 1).astype(np.float32)
    scene, carry = _start(key, model, image, size, NO_CUE if cue is None else cue)
    carry, kept = carry._replace(gaze=jnp.asarray(gazes[0])), []
    for landing in np.roll(gazes, -1, 0):
        carry, look = _fixate(model, scene, carry, landing, size, *grids)
        kept.append(look)
    probabilities, densities = zip(*jax.device_get(kept), strict=True)
    for number, (x, y) in enumerate(path.gazes.tolist()):
        row = {"fixation": number, "x": x, "y": y, "on_screen": bool(on_screen[number])}
        row |= {"cued": cue is not None, "answer": model.classes[probabilities[number].argmax()]}
        row |= {"confidence": float(probabilities[number].max()), "bits": None}
        yield row, densities[number - 1] if number and on_screen[number] else None


def _bits(densities: np.ndarray, lapse: float) -> np.ndarray:
    return np.log2(np.maximum((1 - lapse) * densities.astype(float) + lapse, 1e-300))


def _best_lapse(densities: np.ndarray) -> float:
    def cost(lapse: float) -> float:
        return -_bits(densities, lapse).mean()

    return float(optimize.minimize_scalar(cost, bounds=(1e-6, 1)).x)  # pyright: ignore[reportAttributeAccessIssue]


def replay(
    model: Model,
    scanpaths: Sequence[Scanpath],
    pictures: Pictures,
    *,
    temperature: float | None = None,
    lapse: float | None = None,
    spread: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Replay:
    """Lead an agent along recorded fixations, on pictures from a folder or a dictionary.

    Each of `temperature`, `lapse` and `spread` (in pixels) is fitted unless given. A first
    fixation is not scored. One off the picture is not scored either, and the agent looks at the
    nearest pixel. A belief agent is cued with a scanpath's `task`, if that is one of its classes.
    """
    if not all(0 < value < np.inf for value in (temperature, spread) if value is not None):
        raise FoveaError("The temperature and the spread must be positive.")
    if lapse is not None and not 0 <= lapse <= 1:
        raise FoveaError(f"The lapse rate must be from 0 to 1, not {lapse}.")
    temperatures, spreads = grids = tuple(
        np.array(grid if given is None else [given], float)
        for given, grid in ((temperature, TEMPERATURES), (spread, SPREADS))
    )
    table, scored, densities = [], [], []
    for trial, path in enumerate(scanpaths):
        about = {"image": path.image, "subject": path.subject, "trial": trial}
        key = jax.random.fold_in(jax.random.key(seed), trial)
        for row, density in _follow(key, model, path, _picture(pictures, path), grids):
            table.append(about | row)
            if density is not None:
                scored.append(table[-1])
                densities.append(density)
        progress("replay", trial + 1, len(scanpaths), "")
    if not scored:
        raise FoveaError("No fixation can be scored: each is a first one, or off its picture.")
    columns = np.stack(densities, -1).reshape(-1, len(scored))
    lapses = [_best_lapse(column) if lapse is None else lapse for column in columns]
    best = int(np.argmax([_bits(*pair).mean() for pair in zip(columns, lapses, strict=True)]))
    bits = _bits(columns[best], lapses[best])
    for row, value in zip(scored, bits.tolist(), strict=True):
        row["bits"] = value
    row, column = divmod(best, len(spreads))
    fit = {"temperature": float(temperatures[row]), "spread": float(spreads[column])}
    return Replay(
        table, fit | {"lapse": lapses[best], "scored": len(bits), "bits": float(bits.mean())}
    )
