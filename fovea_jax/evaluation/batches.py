"""Many searches at once, in batches of a fixed size, on every device."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from fovea_jax.abilities import abilities_of
from fovea_jax.allocator import keep_freed_memory
from fovea_jax.devices import on_cpu, on_each_device, replicate
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.outcomes import Outcome, Request, Trials, keep_answer
from fovea_jax.evaluation.sources import TargetSize, size_to_tell
from fovea_jax.evaluation.stopping import until_stop
from fovea_jax.loop import Keep, keep_decision, search
from fovea_jax.models.model import Model
from fovea_jax.programs import Program
from fovea_jax.stimuli.base import Display, Source
from fovea_jax.storage.journal import Journal
from fovea_jax.task import NO_CUE, Task

MAX_SACCADES = 100_000
MAX_TRIALS = 2**31 - 1  # A trial's index is a 32-bit integer.
PADDING = -1  # The index of a trial that only fills a batch.
CPU_LANES, ACCELERATOR_LANES = 64, 2048  # Searches of 128 x 128 that look at the same time.
FEW_VALUES, LIGHT_LANES = 256, 256  # A scene this small costs less than a turn of the queue does.
MIN_LANES = 8  # Larger scenes go one by one: queueing them would copy whole maps at every look.
QUEUE = 8  # Searches that stop by themselves wait for a lane in a queue this many times as long.


def check_saccades(saccades: int | None) -> None:
    """Refuse an impossible number before any work is done."""
    is_possible = isinstance(saccades, Integral) and 0 <= saccades <= MAX_SACCADES
    if saccades is not None and not is_possible:
        raise FoveaError(f"saccades must be from 0 to {MAX_SACCADES:,}, not {saccades}.")


def batch_shape(
    pixels: int, saccades: int | None, batch: int | None = None, *, job: int | None = None
) -> tuple[int, int]:
    """How many trials a batch holds, and how many of them look at the same time on a device.

    A `batch` that is given is rounded up, so that every device has as many. An accelerator's own
    batch shrinks to the power of two that holds the whole `job`, or it would be mostly padding.
    """
    check_saccades(saccades)
    most, devices = (CPU_LANES if on_cpu() else ACCELERATOR_LANES), jax.device_count()
    per_device = lanes = max(1, min(most, most * 128**2 // pixels))
    if pixels < FEW_VALUES:
        per_device = lanes = max(most, LIGHT_LANES)
    if saccades is None:
        per_device, lanes = (1, 1) if lanes < MIN_LANES else (QUEUE * lanes, lanes // 2)
    if job and not on_cpu():
        per_device = min(per_device, 2 ** math.ceil(math.log2(math.ceil(job / devices))))
    if batch:
        per_device = math.ceil(batch / devices)
    return per_device * devices, min(lanes, per_device)


def _set_up(shared: tuple, trial: Trials) -> tuple[PRNGKeyArray, Display, Task]:
    """A trial's search key, display and task, which depend on the key and its index alone."""
    (key, model, source, request), (index, item) = shared, trial
    display_key, search_key = jax.random.split(jax.random.fold_in(key, index))
    display = source.draw(display_key, item)
    asked = {"cue": request.cue, "many": request.many, "target_size": request.target_size}
    task = Task.of(display.image, size=display.size, **asked)
    if abilities_of(model.agent).needs_truth:
        task = task.replace(truth=display.positions[0])
    return search_key, display, task


def _traces(shared: tuple, trials: Trials, *, saccades: int, keep: Keep) -> tuple[Display, Any]:
    def one(trial: Trials) -> tuple[Display, Any]:
        (key, display, task), model = _set_up(shared, trial), shared[1]
        looks = partial(search, key, model.sensor, model.agent, display.image, task)
        return display, looks(saccades=saccades, keep=keep)

    return jax.vmap(one)(trials)


def _outcomes(shared: tuple, trials: Trials, *, saccades: int | None, lanes: int) -> Outcome:
    if saccades is None:
        set_up, most = partial(_set_up, shared), shared[3].most_saccades
        return until_stop(shared[1], set_up, trials, lanes=lanes, most_saccades=most)
    shown, (answers, reports) = _traces(shared, trials, saccades=saccades, keep=keep_answer)
    last = jax.tree.map(lambda leaf: leaf[:, -1], reports)
    counts = jnp.full(len(shown.labels), saccades, jnp.int32)
    return Outcome(answers, last, counts, answers.gaze, shown.labels, shown.positions, answers.zoom)


@Program
def run_batch(
    key: PRNGKeyArray,
    model: Model,
    source: Source,
    request: Request,
    trials: Trials,
    *,
    saccades: int | None,
    lanes: int,
    keep: Keep | None = None,
) -> Any:
    """An outcome; or with `keep`, the displays and their traces."""
    if keep is None:
        work = partial(_outcomes, saccades=saccades, lanes=lanes)
    else:
        assert saccades is not None
        work = partial(_traces, saccades=saccades, keep=keep)
    with jax.default_matmul_precision(model.config.precision):
        return on_each_device(work, (key, model, source, request), trials)


def first_rows[T](tree: T, count: int) -> T:
    """A batch on the host, without its padding."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[:count], tree)


def finished(outcome: Outcome, count: int) -> Outcome:
    """The same for outcomes. An agent that gave NaN is refused, or it would be scored as wrong."""
    outcome = first_rows(outcome, count)
    checked = {
        "gaze that is not a number. Check its gaze policy": outcome.scanpath,
        "probability that is not a number. Check its networks": outcome.answers.probability,
    }
    for fault, values in checked.items():
        if not np.isfinite(values).all():
            raise FoveaError(f"The agent gave a {fault}, and try `check_agent`.")
    return outcome


def _trial_numbers(first: int, count: int) -> range:
    if not isinstance(count, Integral) or count < 1 or first < 0:
        raise FoveaError(f"The number of trials must be a positive whole number, not {count!r}.")
    if first + count > MAX_TRIALS:
        raise FoveaError(f"There can be at most {MAX_TRIALS:,} trials, not {first + count:,}.")
    return range(first, first + count)


def _display_pixels(key: PRNGKeyArray, model: Model, source: Source) -> int:
    """How many pixels the source's displays have, if the model can read them."""
    if not hasattr(source, "draw") or jax.tree_util.all_leaves([source]):
        raise FoveaError("A source must be a pytree with `draw(key, item)`. Subclass `Part`.")
    shape = jax.eval_shape(lambda: source.draw(key, None)).image.shape
    if shape[2:] != (model.channels,):
        raise FoveaError(
            f"The model reads images shaped (height, width, {model.channels}), but the source "
            f"draws {shape}. Convert them with as_image(image, channels={model.channels})."
        )
    return getattr(source, "pixels_read", shape[0] * shape[1])


def _batches(
    run: Callable[..., Any],
    shared: tuple[PRNGKeyArray, Model, Source, Request],
    trials: range,
    saccades: int | None,
    batch: int | None,
    in_order: bool,
) -> Iterator[tuple[Any, int]]:
    """Each batch's result, still on the device, and how many of its rows are not padding."""
    if batch is not None and batch < 1:
        raise FoveaError(f"The number of trials in a batch must be positive, not {batch}.")
    key, model, source, request = shared
    pixels = _display_pixels(key, model, source)
    batch, lanes = batch_shape(pixels, saccades, batch, job=len(trials))
    run = partial(run, key, *replicate((model, source)), request, saccades=saccades, lanes=lanes)

    def launch(first: int) -> tuple[Any, int]:
        numbers = np.arange(first, first + batch)
        indices = np.where(numbers < trials.stop, numbers, PADDING).astype(np.int32)
        return run(Trials(indices, indices if in_order else None)), trials.stop - first

    return ahead(map(launch, trials[::batch]))


def run_trials(
    key: PRNGKeyArray,
    model: Model,
    source: Source,
    *,
    trials: int,
    saccades: int | None = None,
    most_saccades: int | None = None,
    cue: int = NO_CUE,
    many: bool = False,
    target_size: TargetSize = "known",
    in_order: bool = False,
    first: int = 0,
    batch: int | None = None,
) -> Iterator[Outcome]:
    """Search fresh displays, and yield NumPy outcomes batch by batch, in bounded memory.

    Without `saccades`, the agent stops by itself, or at `most_saccades`, which by default grows
    with the scene. With `in_order`, trial i shows item i. The trials are numbered from `first`,
    and each one's randomness depends on its number and `key`.
    An agent that zooms is by default told the size of `ClutterDisplays`' targets. With
    `target_size=None` it must find that out.
    """
    if not isinstance(np.asarray(cue).item(), int) or not NO_CUE <= cue < len(model.classes):
        raise FoveaError(f"A cue is a class's number, 0 to {len(model.classes) - 1}, not {cue!r}.")
    model.require(cues=cue != NO_CUE, many=many)
    check_saccades(most_saccades)
    request = Request(cue, many, size_to_tell(model, target_size, source), most_saccades)
    shared, numbers = (key, model, source, request), _trial_numbers(first, trials)
    return starmap(finished, _batches(run_batch, shared, numbers, saccades, batch, in_order))


def summarise_trials[T](
    summarise: Callable[[Outcome], T],
    journal: Journal,
    *arguments: Any,
    trials: int,
    **options: Any,
) -> Iterator[tuple[int, T]]:
    """The size and `summarise(outcome)` of each batch that `run_trials` makes of the arguments.

    A summary, which must be made of JSON's types, is kept in the journal. Those that it already
    holds are not computed again.
    """
    _trial_numbers(0, trials)
    done = 0
    while done < trials and (piece := journal.recall()):
        done += piece[0]
        yield piece
    if done < trials:
        for outcome in run_trials(*arguments, trials=trials - done, first=done, **options):
            piece = len(outcome.saccades), summarise(outcome)
            journal.record(piece)
            yield piece


def trace_trials(
    key: PRNGKeyArray,
    model: Model,
    source: Source,
    *,
    trials: int,
    saccades: int,
    keep: Keep = keep_decision,
    target_size: TargetSize = "known",
    first: int = 0,
    batch: int | None = None,
) -> Iterator[tuple[Display, Any]]:
    """The same trials as `run_trials`, from trial `first` on: batches of displays and traces.

    Each new `keep` is compiled anew, so define it once.
    """
    request = Request(target_size=size_to_tell(model, target_size, source))
    run, shared = partial(run_batch, keep=keep), (key, model, source, request)
    numbers = _trial_numbers(first, trials)
    return starmap(first_rows, _batches(run, shared, numbers, saccades, batch, False))


def ahead[T](launched: Iterator[T]) -> Iterator[T]:
    """Start each piece of work before handing over the one before, so the device never waits."""
    keep_freed_memory()
    held: list[T] = []
    for item in launched:
        yield from held
        held = [item]
    yield from held
