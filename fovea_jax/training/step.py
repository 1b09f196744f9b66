"""One step of training, as pure functions for a user's own `jit`, `vmap`, `scan` or `shard_map`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from fovea_jax import devices
from fovea_jax.config import StageConfig
from fovea_jax.errors import FoveaError
from fovea_jax.training.parameters import frozen_flags, parameters_of, roles, with_parameters

Loss = Callable[[PRNGKeyArray, Any, Any, Array], dict[str, Array]]
"""`loss(key, network, context, progress)` for one fresh example: metrics that include `loss`.

`progress` runs from 0 to 1 over the stage, for curricula.
"""
Optimiser = optax.GradientTransformation

WARM_UP = 0.03  # The share of a stage over which the learning rate rises.
MUON_UPDATE_SIZE = 0.2  # The root mean square of Adam's updates, so that one rate suits both.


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


def _configured_optimiser(config: StageConfig) -> Optimiser:
    """At step t of T, the rate is `learning_rate * min((t + 1) / (WARM_UP * T + 1), 1 - t / T)`."""

    def rate(step: Any) -> Array:
        rise = (step + 1) / (WARM_UP * config.steps + 1)
        return config.learning_rate * jnp.minimum(rise, 1 - step / config.steps)

    if config.optimiser == "adam":
        return optax.adamw(rate, weight_decay=config.weight_decay)
    return optax.contrib.muon(
        rate,
        weight_decay=config.weight_decay,
        muon_weight_dimension_numbers=_matrix_axes,
        consistent_rms=MUON_UPDATE_SIZE,
    )


def _optimiser_and_layout(
    network: Any, config: StageConfig, optimiser: Optimiser | None
) -> tuple[optax.GradientTransformationExtraArgs, Callable[[list], Any]]:
    """The optimiser, and a function that lays out a list of parameters as it is to see them.

    A user's sees the network's own structure, with None for each constant, so that its masks and
    labels can go by name.
    """
    if optimiser is None:
        return optax.with_extra_args_support(_configured_optimiser(config)), list

    def as_network(parameters: list) -> Any:
        given = iter(parameters)
        leaves = [next(given) if role.is_trained else None for role in roles(network)]
        return jax.tree.unflatten(jax.tree.structure(network), leaves)

    return optax.with_extra_args_support(optimiser), as_network


def start_training(
    network: Any, config: StageConfig, *, optimiser: Optimiser | None = None
) -> TrainState:
    """The state before the first step."""
    parameters = [jnp.array(leaf, jnp.result_type(leaf)) for leaf in parameters_of(network)]
    chosen, laid_out = _optimiser_and_layout(network, config, optimiser)
    return TrainState(parameters, chosen.init(laid_out(parameters)))


def _own_keys(keys: Array, axis_name: str | None) -> Array:
    """The examples that fall to this device."""
    if axis_name is None:
        return devices.split(keys)
    count = jax.lax.axis_size(axis_name)
    if len(keys) % count:
        raise FoveaError(f"A batch of {len(keys)} cannot be shared evenly by {count} devices.")
    return keys.reshape(count, -1)[jax.lax.axis_index(axis_name)]


def train_step(
    key: PRNGKeyArray,
    state: TrainState,
    step: Any,
    network: Any,
    context: Any,
    *,
    loss: Loss,
    config: StageConfig,
    optimiser: Optimiser | None = None,
    frozen: Sequence[str] = (),
    axis_name: str | None = None,
) -> tuple[TrainState, dict[str, Array]]:
    """One update on a fresh batch, which depends on `key` and `step` alone, and its mean metrics.

    The options are those of `fit`. Inside `shard_map`, `axis_name` shares the batch along that axis
    of the mesh, and averages the gradients over it.
    """
    keys = _own_keys(jax.random.split(jax.random.fold_in(key, step), config.batch), axis_name)
    is_frozen = frozen_flags(network, [frozen] if isinstance(frozen, str) else frozen)

    def averaged(tree: Any) -> Any:
        return tree if axis_name is None else jax.lax.pmean(tree, axis_name)

    def batch_loss(parameters: list[Array]) -> tuple[Array, dict[str, Array]]:
        pairs = zip(parameters, is_frozen, strict=True)
        current = with_parameters(network, [jax.lax.stop_gradient(p) if f else p for p, f in pairs])
        each = jax.vmap(lambda key: loss(key, current, context, step / config.steps))(keys)
        if not isinstance(each, dict) or "loss" not in each:
            raise FoveaError('A loss must return a dictionary of metrics, such as {"loss": value}.')
        metrics = averaged(jax.tree.map(jnp.mean, each))
        return metrics["loss"], metrics

    gradients, metrics = jax.grad(batch_loss, has_aux=True)(state.parameters)
    gradients = averaged(gradients)
    chosen, laid_out = _optimiser_and_layout(network, config, optimiser)
    updates, optimiser_state = chosen.update(
        laid_out(gradients),
        state.optimiser,
        laid_out(state.parameters),
        # Line searches and plateau schedules ask for these.
        value=metrics["loss"],
        grad=laid_out(gradients),
        value_fn=lambda parameters: batch_loss(jax.tree.leaves(parameters))[0],
    )

    def moved(parameter: Array, update: Array, gradient: Array, declared: bool) -> Array:
        # A float that the loss never reads may be a setting, which weight decay must not shrink.
        is_read = declared or gradient.any()
        return parameter + jnp.where(is_read, update, 0).astype(parameter.dtype)

    declared = [role.is_declared for role in roles(network) if role.is_trained]
    each = zip(state.parameters, jax.tree.leaves(updates), gradients, declared, strict=True)
    parameters = [
        old[0] if flag else moved(*old) for old, flag in zip(each, is_frozen, strict=True)
    ]
    return TrainState(parameters, optimiser_state), metrics
