"""An agent on one picture: led along recorded scanpaths, or left to make its own.

The picture is prepared once, and its scanpaths are vmapped. They go a few looks at a time, in order
of length, so paths of any lengths share one compilation, and little of the work is padding.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from fovea_jax.data.examples import UNNAMED
from fovea_jax.data.recordings import RecordedScene
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.pictures import padded
from fovea_jax.image import with_channels
from fovea_jax.loop import Carry, advance, begin, follow
from fovea_jax.models.model import Model
from fovea_jax.task import NO_CUE, Decision, Task

LOOKS_AT_ONCE, MOST_PATHS_AT_ONCE = 2, 8

Score = Callable[[Decision, Float[Array, "2"], Int[Array, "2"], Any], Any]
"""`score(decision, landing, size, settings)` says what to keep of a look, given the next gaze."""


class Prepared(NamedTuple):
    """A picture, as a model's sensor holds it, and what the agent is asked about it."""

    scene: Any
    task: Task


@partial(jax.jit, static_argnames="precision")
def _prepare(sensor: Any, image: Array, size: Array, precision: str) -> Any:
    with jax.default_matmul_precision(precision):
        return sensor.prepare(image, size)


def prepare(
    model: Model,
    picture: np.ndarray,
    sought: str = "",
    *,
    like: Prepared | None = None,
    canvas: Any = None,
) -> Prepared:
    """An agent that takes cues is given `sought`, if that is one of its classes.

    `like` is the same picture, already prepared by the same sensor. `canvas` is a (height, width)
    to pad it to, if the usual one is too small.
    """
    (image,), (size,) = padded([with_channels(picture, model.channels)], 1, model.sensor)
    if canvas is not None:
        image = np.pad(image, [*((0, more) for more in canvas - image.shape[:2]), (0, 0)])
    cue = model.class_number(sought) if model.abilities.cues else None
    task = Task.of(image, size=size, cue=NO_CUE if cue is None else cue)
    scene = like.scene if like else _prepare(model.sensor, image, size, model.config.precision)
    return Prepared(scene, task)


def shown_target(model: Model, scene: RecordedScene) -> Model:
    """The model, seeking what people sought in the scene, if it can be shown a picture of that."""
    if scene.target is not None and model.recipe.takes_examples:
        return model.with_examples({UNNAMED: scene.target})
    if model.recipe.needs_examples:
        raise FoveaError(
            f"This model needs a picture of the target, and {scene.image} has none. Put one, named "
            "after the task or the scene, in a folder, and give it with --targets."
        )
    return model


def _begin(seed: Array, trial: Array, model: Model, task: Task) -> Carry:
    with jax.default_matmul_precision(model.config.precision):
        return begin(jax.random.fold_in(jax.random.key(seed), trial), model.agent, task)


_begin_batch = jax.jit(jax.vmap(_begin, (None, 0, None, None)))


@partial(jax.jit, static_argnames="score")
def _follow_batch(
    model: Model, prepared: Prepared, carries: Carry, gazes: Array, settings: Any, score: Score
) -> tuple[Carry, Any]:
    def keep(_: Any, decision: Decision, landing: Array) -> Any:
        return score(decision, landing, prepared.task.size, settings)

    with jax.default_matmul_precision(model.config.precision):
        one = partial(follow, model.sensor, model.agent, prepared.scene, keep=keep)
        return jax.vmap(one)(carries, gazes)


def _batches(numbers: Sequence[int], at_once: int) -> Iterator[tuple[np.ndarray, int]]:
    """Batches of one size, the last filled out with repeats, and how many of each are real."""
    for first in range(0, len(numbers), at_once):
        real = numbers[first : first + at_once]
        yield np.resize(real, at_once), len(real)


def paths_at_once(most_on_a_picture: int) -> int:
    """The size of a batch."""
    return min(max(most_on_a_picture, 1), MOST_PATHS_AT_ONCE)


def lead(
    model: Model,
    prepared: Prepared,
    paths: Sequence[Float[np.ndarray, "fixations 2"]],
    *,
    trials: Sequence[int],
    seed: int,
    score: Score,
    settings: Any = None,
    at_once: int = MOST_PATHS_AT_ONCE,
) -> Iterator[tuple[int, Any]]:
    """Each path's place in the list, and what `score` kept, with a row for each of its saccades.

    The agent looks at the nearest pixel to a fixation that is off the picture. Its randomness
    depends on the seed and on the path's number in `trials`.
    """
    last_pixel = np.asarray(prepared.task.size) - 1
    by_length = sorted(range(len(paths)), key=lambda number: -len(paths[number]))
    for numbers, count in _batches([n for n in by_length if len(paths[n]) > 1], at_once):
        saccades = len(paths[numbers[0]]) - 1
        looks = np.arange(saccades + LOOKS_AT_ONCE)
        gazes = np.stack([paths[number].take(looks, 0, mode="clip") for number in numbers])
        gazes = np.clip(gazes, 0, last_pixel).astype(np.float32)
        carries = _begin_batch(np.uint32(seed), np.take(trials, numbers), model, prepared.task)
        pieces = []
        for first in range(0, saccades, LOOKS_AT_ONCE):
            some = gazes[:, first : first + LOOKS_AT_ONCE + 1]
            carries, piece = _follow_batch(model, prepared, carries, some, settings, score)
            pieces.append(jax.device_get(piece))
        kept = jax.tree.map(lambda *parts: np.concatenate(parts, 1), *pieces)
        for row, number in enumerate(numbers[:count].tolist()):
            own = np.s_[row, : len(paths[number]) - 1]
            yield number, jax.tree.map(lambda leaf, own=own: leaf[own], kept)


@partial(jax.jit, static_argnames="saccades")
def _roam_batch(
    model: Model, prepared: Prepared, seed: Array, trials: Array, starts: Array, saccades: int
) -> Array:
    def one(trial: Array, start: Array) -> Array:
        carry = _begin(seed, trial, model, prepared.task.replace(start=start))
        search = model.sensor, model.agent, prepared.scene, carry
        return advance(*search, looks=saccades, keep=lambda _, decision: decision.gaze)[1]

    with jax.default_matmul_precision(model.config.precision):
        return jax.vmap(one)(trials, starts)


def roam(
    model: Model,
    prepared: Prepared,
    starts: Float[np.ndarray, "paths 2"],
    *,
    trials: Sequence[int],
    seed: int,
    saccades: int,
) -> Float[np.ndarray, "paths fixations 2"]:
    """The agent's own scanpaths, one from each start. They go on though the agent says stop."""
    starts = np.clip(starts, 0, np.asarray(prepared.task.size) - 1).astype(np.float32)
    paths = [np.empty((0, saccades, 2), np.float32)]
    for numbers, count in _batches(range(len(starts)), paths_at_once(len(starts))):
        batch = np.uint32(seed), np.take(trials, numbers), starts[numbers]
        paths.append(np.asarray(_roam_batch(model, prepared, *batch, saccades))[:count])
    return np.concatenate([starts[:, None], np.concatenate(paths)], 1)
