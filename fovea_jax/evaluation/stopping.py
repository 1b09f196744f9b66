"""A batch of searches that stop by themselves, in which finished ones cost nothing."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from fovea_jax.evaluation.outcomes import LookSummary, Outcome, Trials, keep_answer
from fovea_jax.loop import Carry, advance, begin, uses_zoom
from fovea_jax.models.model import Model
from fovea_jax.task import Task

PIXELS_PER_SACCADE = 2500
SACCADES_PER_REPORT = 4  # A crowded scene earns more than its size alone would get.
SACCADES_PER_OCTAVE = 2
SMALLEST_SCENE = 16  # In pixels. A scene has an octave of sizes for each doubling from this.


class _Queue(NamedTuple):
    carries: Carry
    kept: LookSummary
    scanpaths: Array
    zooms: Array


def saccade_budget(width: Any, height: Any) -> Any:
    """The saccades allowed to a search that stops by itself: 12 at 128 x 128."""
    return 6 + width * height // PIXELS_PER_SACCADE


def _budget(model: Model, task: Task, size: Any, arrays: Any) -> Any:
    """The same for a search at any zoom. `arrays` is NumPy for the canvas, or else JAX's NumPy."""
    width, height = size
    if not uses_zoom(model.sensor, task):
        return saccade_budget(width, height)
    zoom = task.first_zoom(model.sensor.fovea)
    octaves = arrays.log2(arrays.maximum(arrays.maximum(width, height) / SMALLEST_SCENE, 1))
    budget = saccade_budget(width / zoom, height / zoom) + SACCADES_PER_OCTAVE * octaves
    return arrays.floor(budget).astype(int)


def _written(array: Array, rows: Any, values: Array) -> Array:
    """No two lanes share a row. Told so, an accelerator need not write them one after another."""
    return array.at[rows].set(values, mode="drop", unique_indices=True)


def until_stop(
    model: Model, set_up: Callable, trials: Trials, *, lanes: int, most_saccades: int | None = None
) -> Outcome:
    """Give each look to `lanes` unfinished searches."""
    count = len(trials.indices)

    def start(trial: Trials) -> tuple:
        key, display, task = set_up(trial)
        scene = model.sensor.prepare(display.image, task.size)
        return scene, begin(key, model.agent, task), task, display.labels, display.positions

    scenes, carries, tasks, *truth = jax.lax.map(start, trials, batch_size=lanes)
    budgets = most_saccades or _budget(model, tasks, tasks.size.T, jnp)

    def take(tree: Any, rows: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf[rows], tree) if count > 1 else tree

    def one_look(carries: Carry, rows: Array) -> tuple[Carry, LookSummary]:
        look = partial(advance, model.sensor, model.agent, looks=1, keep=keep_answer)
        return jax.vmap(look)(take(scenes, rows), take(carries, rows))

    def waiting(queue: _Queue) -> Array:
        reports = queue.kept.reports
        found = 0 if reports is None else (reports.labels >= 0).sum((1, 2))
        allowed = jnp.maximum(budgets, SACCADES_PER_REPORT * found)
        return ~queue.carries.stopped & (queue.carries.looks <= allowed) & (trials.indices >= 0)

    def serve(queue: _Queue) -> _Queue:
        # Rows past the end stand for idle lanes: reads clamp them and writes drop them.
        (rows,) = jnp.nonzero(waiting(queue), size=lanes, fill_value=count)
        rows = jnp.where(rows == count, count + jnp.arange(lanes), rows)
        after, kept = new = one_look(queue.carries, rows)
        gazes = kept.answers.gaze[:, 0]
        scanpaths = _written(queue.scanpaths, (rows, after.looks - 1), gazes)
        zooms = queue.zooms
        if kept.answers.zoom is not None:
            zooms = _written(zooms, (rows, after.looks - 1), kept.answers.zoom[:, 0])
        if count > 1:
            new = jax.tree.map(lambda whole, part: _written(whole, rows, part), queue[:2], new)
        return _Queue(new[0], new[1], scanpaths, zooms)

    _, shapes = jax.eval_shape(one_look, carries, jnp.arange(count))
    rows = 0 if shapes.reports is None else shapes.reports.labels.shape[-1]
    most = most_saccades or int(_budget(model, tasks, tasks.canvas, np))
    most = max(most, SACCADES_PER_REPORT * rows)
    paths = jnp.zeros((count, most + 1, 2)), jnp.ones((count, most + 1))
    first = _Queue(carries, jax.tree.map(jnp.zeros_like, shapes), *paths)
    carries, kept, scanpaths, zooms = jax.lax.while_loop(lambda q: waiting(q).any(), serve, first)
    last = jax.tree.map(lambda leaf: leaf[:, 0], kept.reports)
    zooms = None if kept.answers.zoom is None else zooms
    return Outcome(kept.answers, last, carries.looks - 1, scanpaths, *truth, zooms=zooms)
