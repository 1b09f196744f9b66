"""The loss that fits any agent with a gaze map to people: -log2 P(the cell that came next).

Fixations are drawn as `compare` averages them: a scene, then one of its trials, then one of that
trial's saccades. The agent is led along the path up to there, and its map is scored.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fovea_jax.data.recordings import Recordings
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.pictures import canvas_shape
from fovea_jax.loop import advance, begin
from fovea_jax.models.model import Model
from fovea_jax.people.cells import cell_of, cells_inside
from fovea_jax.people.following import Prepared, prepare, shown_target
from fovea_jax.people.observers import paths_of
from fovea_jax.people.scores import Link, gaze_map_of, score_fixation
from fovea_jax.progress import Progress, silent

FIXATIONS_PER_EXAMPLE = 12  # They are of one scene, so they share what depends on it alone.
LOOSE_LINK = Link(spread=1.0, lapse=0.1)


class Fixations(NamedTuple):
    """The context of `fixation_loss`."""

    sensor: Any
    scenes: Prepared
    """With a row for each scene."""
    first_trials: Int[Array | np.ndarray, " scenes_and_one"]
    """Scene s has the trials from entry s up to entry s + 1."""
    gazes: Float[Array | np.ndarray, "trials most 2"]
    saccades: Int[Array | np.ndarray, " trials"]
    link: Link


def prepare_fixations(
    model: Model, recordings: Recordings, *, link: Link | None = None, progress: Progress = silent
) -> Fixations:
    """Have the model's sensor prepare every scene, and keep them in memory with people's paths.

    By default, the link leaves the map of an agent that predicts fixations as it is. Any other
    agent's gets a spread of one cell and a lapse rate of 0.1.
    """
    shapes = (np.empty((*scene.size[::-1], 0)) for scene in recordings.scenes)
    canvas = np.max([canvas_shape(shape, model.sensor) for shape in shapes], 0)
    scenes, paths, told = [], [], model
    for number, scene in enumerate(recordings.scenes):
        if own := [path for path in paths_of(scene.trials, scene).gazes if len(path) > 1]:
            if (told := shown_target(model, scene)).agent is not model.agent:
                raise FoveaError("This agent holds its cue, so one copy cannot fit many targets.")
            prepared = prepare(told, recordings.picture(scene), scene.task, canvas=canvas)
            scenes.append(jax.device_get(prepared))
            paths.append(own)
        progress("look", number + 1, len(recordings.scenes), "")
    if not scenes:
        raise FoveaError("No saccade leaves its cell, so there is nothing to fit.")
    if len({str(jax.tree.map(np.shape, scene)) for scene in scenes}) > 1:
        raise FoveaError("Some scenes have a target's picture, and some do not. Fit them apart.")
    every = [path for own in paths for path in own]
    looks = np.arange(max(map(len, every)))
    return Fixations(
        told.sensor,
        jax.tree.map(lambda *rows: np.stack(rows), *scenes),
        np.cumsum([0, *map(len, paths)]),
        np.array([path.take(looks, 0, mode="clip") for path in every], np.float32),
        np.array([len(path) - 1 for path in every]),
        link or (Link() if model.abilities.predicts_fixations else LOOSE_LINK),
    )


def _bits(
    key: PRNGKeyArray, trial: Array, agent: Any, prepared: Prepared, data: Fixations
) -> Array:
    """Of one random saccade of a trial."""
    key, saccade_key = jax.random.split(key)
    chosen = jax.random.randint(saccade_key, (), 0, data.saccades[trial])
    gazes, size = jnp.asarray(data.gazes)[trial], prepared.task.size
    look = partial(advance, data.sensor, agent, prepared.scene, looks=1)

    def earlier_look(carry: Any, number: Array) -> tuple[Any, None]:
        # Nothing is kept, so the compiler drops this look's map.
        after, _ = look(carry, keep=lambda *_: None)
        after = after._replace(gaze=gazes[number + 1], stopped=carry.stopped)
        return jax.tree.map(partial(jnp.where, number < chosen), after, carry), None

    carry = begin(key, agent, prepared.task)._replace(gaze=gazes[0])
    carry, _ = jax.lax.scan(earlier_look, carry, jnp.arange(len(gazes) - 2))
    _, (probabilities,) = look(
        carry, keep=lambda _, decision: data.link(gaze_map_of(decision), size)
    )
    return score_fixation(probabilities, cell_of(gazes[chosen + 1], size), cells_inside(size)).bits


def fixation_loss(
    key: PRNGKeyArray, agent: Any, data: Fixations, progress: Any
) -> dict[str, Array]:
    """A loss for `fit`. Its network is an agent, and its context is from `prepare_fixations`."""
    scene_key, trial_key, key = jax.random.split(key, 3)
    scene = jax.random.randint(scene_key, (), 0, len(data.first_trials) - 1)
    prepared = jax.tree.map(lambda rows: jnp.asarray(rows)[scene], data.scenes)
    first, end = jnp.asarray(data.first_trials)[scene + jnp.arange(2)]
    trials = jax.random.randint(trial_key, (FIXATIONS_PER_EXAMPLE,), first, end)
    data = data._replace(saccades=jnp.asarray(data.saccades))
    each = jax.vmap(partial(_bits, agent=agent, prepared=prepared, data=data))
    bits = each(jax.random.split(key, FIXATIONS_PER_EXAMPLE), trials).mean()
    return {"loss": -bits, "bits": bits}
