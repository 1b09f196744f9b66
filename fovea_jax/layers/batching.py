"""Letting a layer for one example see the whole batch that `vmap` has made of it.

`vmap` puts the batch first, where a CPU often wants it last or next to last. JAX's own
`custom_vmap` would do, but it cannot be differentiated in reverse.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

from fovea_jax import devices

Layer = Callable[[Any, Array], Array]
"""`layer(weights, x)`, where `weights` is any pytree of floats."""

LEAST = 16  # Fewer examples do not repay transforming a kernel.

_layer_p = Primitive("whole_batch")


def whole_batch(one: Layer, many: Layer, weights: Any, x: Array) -> Array:
    """`one(weights, x)`. On a CPU, a batch that is large enough goes through `many` as one stack.

    An accelerator keeps `one`: its own convolutions are quick, and its low precision would
    magnify the rounding of ours. So does any type but float32, and an explicit mesh.
    """
    leaves, structure = jax.tree.flatten(weights)
    single = all(array.dtype == jnp.float32 for array in (x, *leaves))
    if not (devices.on_cpu() and single) or jax.typeof(x).sharding.mesh.explicit_axes:
        return one(weights, x)

    def layer(stack: Array, *leaves: Array) -> Array:
        large = isinstance(stack.shape[0], int) and len(stack) >= LEAST  # It may be symbolic.
        chosen = many if large else jax.vmap(one, (None, 0))
        return chosen(jax.tree.unflatten(structure, leaves), stack)

    return _layer_p.bind(x[None], *leaves, layer=layer, like=jax.eval_shape(one, weights, x))[0]


def _run(*arrays: Array, layer: Callable, like: Any) -> Array:
    return layer(*arrays)


def _describe(stack: Any, *weights: Any, layer: Callable, like: Any) -> Any:
    return stack.update(shape=(stack.shape[0], *like.shape), dtype=like.dtype, weak_type=False)


def _differentiate(
    arrays: Sequence[Array], tangents: Sequence, *, layer: Callable, like: Any
) -> Any:
    return jax.jvp(layer, tuple(arrays), tuple(map(ad.instantiate_zeros, tangents)))


def _fold(
    arrays: Sequence[Array], axes: Sequence, *, layer: Callable, like: Any
) -> tuple[Array, int]:
    if any(axis is not None for axis in axes[1:]):
        return jax.vmap(layer, tuple(axes))(*arrays), 0
    stacks = jnp.moveaxis(arrays[0], axes[0], 0)
    y = _layer_p.bind(jax.lax.collapse(stacks, 0, 2), *arrays[1:], layer=layer, like=like)
    return y.reshape(*stacks.shape[:2], *like.shape), 0


_layer_p.def_impl(_run)
_layer_p.def_abstract_eval(_describe)
mlir.register_lowering(_layer_p, mlir.lower_fun(_run, multiple_results=False))
ad.primitive_jvps[_layer_p] = _differentiate
batching.primitive_batchers[_layer_p] = _fold
