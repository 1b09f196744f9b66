"""The one fit loop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from fovea_jax import devices
from fovea_jax.allocator import keep_freed_memory
from fovea_jax.config import StageConfig
from fovea_jax.errors import FoveaError
from fovea_jax.progress import Progress, silent
from fovea_jax.storage.runs import Checkpoint, Run, resume

Network = TypeVar("Network")
Loss = Callable[[PRNGKeyArray, Any, Any, Array], dict[str, Array]]
"""`loss(key, network, context, progress)` for one fresh example: metrics that include `loss`.

`progress` runs from 0 to 1 over the stage, for curricula.
"""

LOG_STEPS = 50
ACCELERATOR_CHUNK = 25  # Steps for each call, so that an accelerator never waits for the host.
CHECKPOINT_SECONDS = 30.0
WARM_UP = 0.03


class TrainState(NamedTuple):
    """The arrays that training changes."""

    parameters: list[Array]
    optimiser: optax.OptState


def _matrix_axes(parameters: Any) -> Any:
    """How Muon reads each array as matrices. A convolution's inputs span three axes."""
    axes = {2: (0, 1), 3: (1, 2), 4: ((0, 1, 2), 3)}
    return jax.tree.map(
        lambda p: optax.contrib.MuonDimensionNumbers(*axes[p.ndim]) if p.ndim in axes else None,
        parameters,
    )


def _optimiser(config: StageConfig) -> optax.GradientTransformation:
    def rate(step: Any) -> Array:
        rise = (step + 1) / (WARM_UP * config.steps + 1)
        return config.learning_rate * jnp.minimum(rise, 1 - step / config.steps)

    if config.optimiser == "adam":
        return optax.adamw(rate, weight_decay=config.weight_decay)
    return optax.contrib.muon(
        rate,
        weight_decay=config.weight_decay,
        muon_weight_dimension_numbers=_matrix_axes,
        consistent_rms=0.2,
    )


def _parameters(network: Any) -> list[Array]:
    return jax.tree.leaves(nnx.state(network, nnx.Param))


def with_parameters(network: Network, parameters: list[Array]) -> Network:
    """A network with a training state's `parameters` in place of its own."""
    graph, old, constants = nnx.split(network, nnx.Param, ...)
    return nnx.merge(graph, jax.tree.unflatten(jax.tree.structure(old), parameters), constants)


def start_training(network: Any, config: StageConfig) -> TrainState:
    """The state before the first step."""
    parameters = [jnp.copy(array) for array in _parameters(network)]
    return TrainState(parameters, _optimiser(config).init(parameters))


def train_step(
    key: PRNGKeyArray,
    state: TrainState,
    step: Any,
    network: Any,
    context: Any,
    *,
    loss: Loss,
    config: StageConfig,
) -> tuple[TrainState, dict[str, Array]]:
    """One update on a fresh batch, which depends on `key` and `step` alone."""
    keys = devices.split(jax.random.split(jax.random.fold_in(key, step), config.batch))

    def batch_loss(parameters: list[Array]) -> tuple[Array, dict[str, Array]]:
        current = with_parameters(network, parameters)
        each = jax.vmap(lambda key: loss(key, current, context, step / config.steps))(keys)
        metrics = jax.tree.map(jnp.mean, each)
        return metrics["loss"], metrics

    gradients, metrics = jax.grad(batch_loss, has_aux=True)(state.parameters)
    updates, optimiser = _optimiser(config).update(gradients, state.optimiser, state.parameters)
    return TrainState(optax.apply_updates(state.parameters, updates), optimiser), metrics  # pyright: ignore[reportArgumentType]


@partial(jax.jit, static_argnames=("loss", "config"), donate_argnames="state")
def _steps(
    key: PRNGKeyArray,
    state: TrainState,
    first: Any,
    count: Any,
    network: Any,
    context: Any,
    *,
    loss: Loss,
    config: StageConfig,
) -> tuple[TrainState, dict[str, Array]]:
    """`count` steps, and the sums of their metrics. None is one step, outside any loop."""
    one = partial(train_step, key, network=network, context=context, loss=loss, config=config)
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


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Hold back Ctrl-C and SIGTERM, so that a step can end and be saved, then deliver them."""
    caught: list[int] = []
    main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
    before = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
        raise KeyboardInterrupt  # Even if a handler returned: the stage is unfinished.


def fit(
    key: PRNGKeyArray,
    network: Network,
    loss: Loss,
    context: Any,
    config: StageConfig,
    *,
    name: str = "fit",
    run: Run | None = None,
    progress: Progress = silent,
) -> Network:
    """Train a network's parameters. `context` is any pytree that the loss needs, such as data.

    With `run`, the stage resumes from its checkpoint there, and keeps one.
    """
    if not config.steps:
        return network
    keep_freed_memory()
    state = jax.jit(start_training, static_argnums=1)(network, config)
    step, state, log = resume(run, name, state)
    state, shared, context = devices.replicate((state, network, context))
    update = partial(_steps, key, network=shared, context=context, loss=loss, config=config)
    # On a CPU, a convolution's gradient is dozens of times slower inside a loop.
    chunk = 1 if devices.on_cpu() else ACCELERATOR_CHUNK
    saved_at, recent = time.monotonic(), []
    progress(name, step, config.steps, "")
    with _deferred_signals() as caught:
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
    return with_parameters(network, devices.local(state.parameters))
