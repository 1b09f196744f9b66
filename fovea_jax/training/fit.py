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

from fovea_jax.config import StageConfig
from fovea_jax.errors import FoveaError
from fovea_jax.progress import Progress, silent
from fovea_jax.storage.runs import Checkpoint, Run

Network = TypeVar("Network")
Loss = Callable[[PRNGKeyArray, Any, Any, Array], dict[str, Array]]
"""`loss(key, network, context, progress)` for one fresh example: metrics that include `loss`.

`progress` runs from 0 to 1 over the stage, for curricula.
"""

LOG_STEPS = 50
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


def _with_parameters(network: Network, parameters: list[Array]) -> Network:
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
    keys = jax.random.split(jax.random.fold_in(key, step), config.batch)

    def batch_loss(parameters: list[Array]) -> tuple[Array, dict[str, Array]]:
        current = _with_parameters(network, parameters)
        each = jax.vmap(lambda key: loss(key, current, context, step / config.steps))(keys)
        metrics = jax.tree.map(jnp.mean, each)
        return metrics["loss"], metrics

    gradients, metrics = jax.grad(batch_loss, has_aux=True)(state.parameters)
    updates, optimiser = _optimiser(config).update(gradients, state.optimiser, state.parameters)
    return TrainState(optax.apply_updates(state.parameters, updates), optimiser), metrics  # pyright: ignore[reportArgumentType]


_train_step = jax.jit(train_step, static_argnames=("loss", "config"), donate_argnames="state")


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
    state = jax.jit(start_training, static_argnums=1)(network, config)
    done, state, log = (run and run.restore(name, state)) or Checkpoint(0, state, [])
    context = jax.device_put(context)
    update = partial(_train_step, key, network=network, context=context, loss=loss, config=config)
    saved_at, recent = time.monotonic(), []
    progress(name, done, config.steps, "")
    with _deferred_signals() as caught:
        for step in range(done + 1, config.steps + 1):
            state, metrics = update(state, step - 1)
            recent.append(metrics)
            # Waiting for the step before keeps the device busy, and Ctrl-C prompt.
            jax.block_until_ready(recent[-2:-1])
            interrupted = bool(caught)
            due = interrupted or step == config.steps
            due = due or time.monotonic() - saved_at > CHECKPOINT_SECONDS
            if due or step % LOG_STEPS == 0:
                rows, recent = jax.device_get(recent), []
                means = {k: float(np.mean([row[k] for row in rows])) for k in metrics}
                finite = not due or all(np.isfinite(array).all() for array in state.parameters)
                if not (finite and np.isfinite(means["loss"])):
                    raise FoveaError(
                        f"The loss of {name} turned NaN or infinite by step {step}. Any earlier "
                        "checkpoint is kept. Try a lower learning rate, in another folder."
                    )
                log.append({"step": step, **means})
            progress(name, step, config.steps, f"loss {log[-1]['loss']:.3f}" if log else "")
            if due:
                saved_at = time.monotonic()
                if run:
                    run.save(name, Checkpoint(step, state, log))
            if interrupted:
                break
    return _with_parameters(network, state.parameters)
