"""The one fit loop."""

import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from fovea_jax import devices
from fovea_jax.allocator import keep_freed_memory
from fovea_jax.config import StageConfig
from fovea_jax.errors import FoveaError
from fovea_jax.interrupts import deferred_signals
from fovea_jax.progress import Progress, silent
from fovea_jax.storage.runs import Checkpoint, Run, open_stage, resume
from fovea_jax.training.parameters import Packed, with_parameters
from fovea_jax.training.step import Loss, Optimiser, TrainState, start_training, train_step

LOG_STEPS = 50
ACCELERATOR_CHUNK = 25  # Steps for each call, so that an accelerator never waits for the host.
CHECKPOINT_SECONDS = 30.0


@partial(jax.jit, static_argnames=("config", "optimiser"))
def _start(network: Packed, config: StageConfig, optimiser: Optimiser | None) -> TrainState:
    return start_training(network.unpacked(), config, optimiser=optimiser)


@partial(
    jax.jit, static_argnames=("loss", "config", "optimiser", "frozen"), donate_argnames="state"
)
def _steps(
    key: PRNGKeyArray,
    state: TrainState,
    first: Any,
    count: Any,
    network: Packed,
    context: Any,
    *,
    loss: Loss,
    config: StageConfig,
    optimiser: Optimiser | None,
    frozen: tuple[str, ...],
) -> tuple[TrainState, dict[str, Array]]:
    """`count` steps, and the sums of their metrics. None is one step, outside any loop."""
    options = {"loss": loss, "config": config, "optimiser": optimiser, "frozen": frozen}
    one = partial(train_step, key, network=network.unpacked(), context=context, **options)
    if count is None:
        return devices.gather(one(state, first))

    def add(step: Array, carry: tuple) -> tuple:
        state, metrics = one(carry[0], step)
        return state, jax.tree.map(jnp.add, carry[1], metrics)

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(one, state, first)[1])
    return devices.gather(jax.lax.fori_loop(first, first + count, add, (state, zeros)))


def _log_row(name: str, step: int, recent: list[tuple[int, Any]], arrays: list[Array]) -> dict:
    """The mean metrics of the recent calls, if the loss and `arrays` are finite."""
    counts, sums = zip(*jax.device_get(recent), strict=True)
    means = {k: float(np.sum([row[k] for row in sums]) / sum(counts)) for k in sums[0]}
    if not all(np.isfinite(array).all() for array in (means["loss"], *arrays)):
        raise FoveaError(
            f"The loss of {name} turned NaN or infinite by step {step}. Any earlier "
            "checkpoint is kept. Try a lower learning rate, in another folder."
        )
    return {"step": step, **means}


def _probe(update: Callable, state: TrainState, steps: int) -> list[float]:
    """The loss and the size of the update at a few steps, which tell one training from another.

    They depend on the key, the weights, the loss, its data and the optimiser. A schedule may start
    at zero, and a curriculum shows only later, so the first three steps are made, then the last.
    """
    numbers, state = [], jax.tree.map(jnp.copy, state)
    for step in (*range(min(3, steps)), steps - 1):
        before = [np.array(parameter) for parameter in state.parameters]
        state, sums = update(state, step, None if devices.on_cpu() else 1)
        pairs = zip(jax.device_get(state.parameters), before, strict=True)
        numbers += [float(sums["loss"]), float(sum(abs(new - old).sum() for new, old in pairs))]
    return numbers


def fit[Network](
    key: PRNGKeyArray,
    network: Network,
    loss: Loss,
    context: Any,
    config: StageConfig,
    *,
    optimiser: Optimiser | None = None,
    frozen: Sequence[str] = (),
    name: str = "fit",
    run: Run | str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Network:
    """Train any pytree, and return a trained copy.

    Args:
        key: each step's batch depends on it and the step's number alone.
        network: in a Flax module, the `nnx.Param`s are trained. Anywhere else, every float is.
        loss: `loss(key, network, context, progress)` makes one fresh example, and returns a
            dictionary of metrics that holds `loss`. `progress` runs from 0 to 1.
        context: any pytree that the loss needs, such as data.
        config: the number of steps, the batch, and the optimiser unless one is given.
        optimiser: any optax transformation.
        frozen: the names of parts to leave as they are, such as `"what"` or `"where/head"`.
        name: of the stage, in its checkpoints and log.
        run: a folder for those. The same call resumes from there, and any other is refused.
        progress: is told of each step.
    """
    if not config.steps:
        return network
    keep_freed_memory()
    frozen, packed = (frozen,) if isinstance(frozen, str) else tuple(frozen), Packed.of(network)
    start = _start(packed, config, optimiser)
    packed, context = devices.replicate((packed, context))
    options = {"loss": loss, "config": config, "optimiser": optimiser, "frozen": frozen}
    update = partial(_steps, key, network=packed, context=context, **options)
    with ExitStack() as stack:
        if isinstance(run, str | PathLike):
            settings = asdict(config) | {"frozen": list(frozen)}
            probe, folder = (
                _probe(update, devices.replicate(start), config.steps),
                Path(run).expanduser(),
            )
            with devices.failing_together():
                run = stack.enter_context(open_stage(folder, name, settings, probe))
        state = _run_stage(update, resume(run, name, start), config, name, run, progress)
    return with_parameters(network, devices.local(state.parameters))


def _run_stage(
    update: Callable,
    reached: Checkpoint,
    config: StageConfig,
    name: str,
    run: Run | None,
    progress: Progress,
) -> TrainState:
    """Make the steps that are left, with a checkpoint now and then, on a signal and at the end."""
    step, state, log = reached.step, devices.replicate(reached.state), reached.metrics
    # On a CPU, a convolution's gradient is dozens of times slower inside a loop.
    chunk = 1 if devices.on_cpu() else ACCELERATOR_CHUNK
    saved_at, recent = time.monotonic(), []
    progress(name, step, config.steps, "")
    with deferred_signals() as caught:
        while step < config.steps:
            count = min(chunk - step % chunk, config.steps - step)
            state, sums = update(state, step, count if chunk > 1 else None)
            step += count
            recent.append((count, sums))
            # Waiting for the call before keeps the device busy, and Ctrl-C prompt.
            jax.block_until_ready(recent[-2:-1])
            interrupted = devices.in_any_process(bool(caught))
            late = devices.in_any_process(time.monotonic() - saved_at > CHECKPOINT_SECONDS)
            due = interrupted or late or step == config.steps
            if due or step % LOG_STEPS == 0:
                log.append(_log_row(name, step, recent, state.parameters if due else []))
                recent = []
            progress(name, step, config.steps, f"loss {log[-1]['loss']:.3f}" if log else "")
            if due:
                saved_at = time.monotonic()
                with devices.failing_together():
                    if run:
                        run.save(name, Checkpoint(step, state, log))
            if interrupted:
                caught.append(signal.SIGTERM)  # For a process that was told by another.
                break
    return state
