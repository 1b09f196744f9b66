"""Many searches at once, in batches of a fixed size."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from fovea_jax.agents.controls import Oracle
from fovea_jax.agents.model import Model
from fovea_jax.errors import FoveaError
from fovea_jax.loop import advance, begin, search
from fovea_jax.sensors.base import Glimpse
from fovea_jax.stimuli.base import Display, Source
from fovea_jax.task import NO_CUE, Decision, Reports, Task

T = TypeVar("T")
MAX_SACCADES = 100_000
PIXELS_PER_SACCADE = 2500
SACCADES_PER_REPORT = 4  # A crowded scene earns more than its size alone would get.
MIN_LANES = 8  # Larger scenes go one by one: queueing them would copy whole maps at every look.
QUEUE = 8  # Searches that stop by themselves wait for a lane in a queue this many times as long.


class Answer(NamedTuple):
    """A decision, reduced to what results need."""

    gaze: Float[Array, "... 2"]
    label: Int[Array, "..."]
    probability: Float[Array, "..."]
    """Of that label, supposing that there is a target."""
    presence: Float[Array, "..."]
    position: Float[Array, "... 2"]


class Outcome(NamedTuple):
    """Finished searches, one row for each."""

    answers: Answer
    """Shaped (trials, looks); a search that stops by itself keeps its last look alone."""
    reports: Reports | None
    saccades: Int[Array, " trials"]
    scanpath: Float[Array, "trials looks 2"]
    """Only the first `saccades + 1` gazes count."""
    true_labels: Int[Array, "trials targets"]
    true_positions: Float[Array, "trials targets 2"]


class Request(NamedTuple):
    """What is asked in every trial of a batch."""

    cue: Int[ArrayLike, ""] = NO_CUE
    many: Bool[ArrayLike, ""] = False


def saccade_budget(width: Any, height: Any) -> Any:
    """The saccades allowed to a search that stops by itself: 12 at 128 x 128."""
    return 6 + width * height // PIXELS_PER_SACCADE


def batch_shape(pixels: int, saccades: int | None) -> tuple[int, int]:
    """How many trials a batch holds, and how many of them look at the same time."""
    if saccades is not None and not 0 <= saccades <= MAX_SACCADES:
        raise FoveaError(f"saccades must be from 0 to {MAX_SACCADES:,}, not {saccades}.")
    # On a CPU the lanes' temporaries should stay in cache; an accelerator needs filling.
    most = 64 if jax.default_backend() == "cpu" else 2048
    lanes = max(1, min(most, most * 128**2 // pixels))
    if saccades is not None:
        return lanes, lanes
    if lanes < MIN_LANES:
        return 1, 1
    return max(1, min(QUEUE * most, QUEUE * most * 128**2 // pixels)), max(1, lanes // 2)


def _keep(glimpse: Glimpse, decision: Decision) -> tuple[Answer, Reports | None]:
    label, probability = decision.probabilities.argmax(), decision.probabilities.max()
    presence = jnp.asarray(decision.presence, probability.dtype)
    return Answer(glimpse.gaze, label, probability, presence, decision.position), decision.reports


def set_trial(
    key: PRNGKeyArray, model: Model, source: Source, request: Request, index: Any, item: Any = None
) -> tuple[PRNGKeyArray, Display, Task]:
    """A trial's search key, display and task, which depend on `key` and `index` alone."""
    display_key, search_key = jax.random.split(jax.random.fold_in(key, index))
    display = source.draw(display_key, item)
    task = Task.of(display.image, size=display.size, cue=request.cue, many=request.many)
    if isinstance(model.agent, Oracle):
        task = task.replace(truth=display.positions[0])
    return search_key, display, task


def _fixed(model: Model, trial: Any, index: Array, item: Any, *, saccades: int) -> Outcome:
    key, display, task = trial(index, item)
    answers, reports = search(
        key, model.sensor, model.agent, display.image, task, saccades=saccades, keep=_keep
    )
    last = jax.tree.map(lambda leaf: leaf[-1], reports)
    count = jnp.int32(saccades)
    return Outcome(answers, last, count, answers.gaze, display.labels, display.positions)


def _until_stop(model: Model, trial: Any, indices: Array, items: Any, lanes: int) -> Outcome:
    """Give each look to `lanes` unfinished searches, so that finished ones cost nothing."""

    def start(numbers: tuple) -> tuple:
        key, display, task = trial(*numbers)
        scene = model.sensor.prepare(display.image, task.size)
        return scene, begin(key, model.agent, task), task, display.labels, display.positions

    scenes, carries, tasks, *truth = jax.lax.map(start, (indices, items), batch_size=lanes)
    budgets = saccade_budget(*tasks.size.T)

    def take(tree: Any, rows: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf[rows], tree) if len(indices) > 1 else tree

    def one_look(carries: Any, rows: Array) -> tuple:
        look = partial(advance, model.sensor, model.agent, looks=1, keep=_keep)
        return jax.vmap(look)(take(scenes, rows), take(carries, rows))

    def waiting(carries: Any, kept: tuple) -> Array:
        found = 0 if kept[1] is None else (kept[1].labels >= 0).sum((1, 2))
        allowed = jnp.maximum(budgets, SACCADES_PER_REPORT * found)
        return (indices >= 0) & ~carries.stopped & (carries.looks <= allowed)

    def serve(state: tuple) -> tuple:
        carries, kept, scanpaths = state
        # Rows past the end stand for idle lanes: reads clamp them and writes drop them.
        (rows,) = jnp.nonzero(waiting(carries, kept), size=lanes, fill_value=len(indices))
        after, (answers, reports) = one_look(carries, rows)
        scanpaths = scanpaths.at[rows, after.looks - 1].set(answers.gaze[:, 0], mode="drop")
        new = after, (answers, reports)
        if len(indices) > 1:
            new = jax.tree.map(lambda a, b: a.at[rows].set(b, mode="drop"), (carries, kept), new)
        return *new, scanpaths

    shapes = jax.eval_shape(one_look, carries, jnp.arange(len(indices)))[1]
    kept = jax.tree.map(jnp.zeros_like, shapes)
    rows = 0 if kept[1] is None else kept[1].labels.shape[-1]
    most = max(saccade_budget(*tasks.canvas), SACCADES_PER_REPORT * rows)
    scanpaths = jnp.zeros((len(indices), most + 1, 2))
    carries, (answers, reports), scanpaths = jax.lax.while_loop(
        lambda state: waiting(*state[:2]).any(), serve, (carries, kept, scanpaths)
    )
    last = jax.tree.map(lambda leaf: leaf[:, 0], reports)
    return Outcome(answers, last, carries.looks - 1, scanpaths, *truth)


@partial(jax.jit, static_argnames=("saccades", "lanes"))
def run_batch(
    key: PRNGKeyArray,
    model: Model,
    source: Source,
    request: Request,
    indices: Int[Array, " trials"],
    items: Int[Array, " trials"] | None,
    *,
    saccades: int | None,
    lanes: int,
) -> Outcome:
    """Run the trials with these indices; negative ones are padding."""
    trial = partial(set_trial, key, model, source, request)
    if saccades is None:
        return _until_stop(model, trial, indices, items, lanes)
    return jax.vmap(partial(_fixed, model, trial, saccades=saccades))(indices, items)


def first_rows(outcome: Outcome, count: int) -> Outcome:
    """An outcome on the host, without its padding."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[:count], outcome)


def run_trials(
    key: PRNGKeyArray,
    model: Model,
    source: Source,
    *,
    trials: int,
    saccades: int | None = None,
    cue: int = NO_CUE,
    many: bool = False,
    in_order: bool = False,
    batch: int | None = None,
) -> Iterator[Outcome]:
    """Search fresh displays, and yield NumPy outcomes batch by batch, in bounded memory.

    Without `saccades`, the agent stops by itself. With `in_order`, trial i shows item i.
    """
    if not 0 < trials < 2**31 or (batch is not None and batch < 1):
        raise FoveaError("The numbers of trials, and of trials in a batch, must be positive.")
    source = jax.device_put(source)
    height, width, _ = jax.eval_shape(source.draw, key).image.shape
    default, lanes = batch_shape(width * height, saccades)
    batch = batch or default
    run = partial(run_batch, key, model, source, Request(cue, many), saccades=saccades)

    def launch(first: int) -> tuple[Outcome, int]:
        indices = np.arange(first, first + batch, dtype=np.int32)
        indices[indices >= trials] = -1
        outcome = run(indices, indices if in_order else None, lanes=min(lanes, batch))
        return outcome, trials - first

    for outcome, count in ahead(map(launch, range(0, trials, batch))):
        yield first_rows(outcome, count)


def ahead(launched: Iterator[T]) -> Iterator[T]:
    """Start each piece of work before handing over the one before, so the device never waits."""
    held: list[T] = []
    for item in launched:
        yield from held
        held = [item]
    yield from held
