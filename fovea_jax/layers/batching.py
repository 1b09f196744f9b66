"""Letting a layer for one example see the whole batch that `vmap` has made of it.

`vmap` puts the batch first, where a CPU often wants it last or next to last. JAX's own
`custom_vmap` would do, but it cannot be differentiated in reverse.

So this is a JAX primitive that holds a stack of examples, which starts as a stack of one. Each
`vmap` folds its own axis into that stack. Only when the program is compiled or differentiated is
the layer run, on the whole stack. Nothing here changes a value: no model needs to edit this file.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

Layer = Callable[[Any, Array], Array]
"""`layer(weights, x)`, where `weights` is any pytree of floats."""

LEAST = 16
"""The smallest stack that goes through `many`. Fewer do not repay transforming a kernel."""

_layer_p = Primitive("whole_batch")


def whole_batch(one: Layer, many: Layer, weights: Any, x: Array) -> Array:
    """`one(weights, x)`. On a CPU, a batch that is large enough goes through `many` as one stack.

    A program lowered for an accelerator keeps `one`: its own convolutions are quick, and its low
    precision would magnify the rounding of ours. So does any type but float32, or an explicit mesh.
    """
    leaves, structure = jax.tree.flatten(weights)
    all_float32 = all(array.dtype == jnp.float32 for array in (x, *leaves))
    if not all_float32 or jax.typeof(x).sharding.mesh.explicit_axes:
        return one(weights, x)

    def layer(stack: Array, *leaves: Array) -> Array:
        large = isinstance(stack.shape[0], int) and len(stack) >= LEAST  # It may be symbolic.
        weights, each = jax.tree.unflatten(structure, leaves), jax.vmap(one, (None, 0))
        if not large:
            return each(weights, stack)
        on_cpu = jax.named_call(many, name="stacked_for_cpu")  # As profiles and tests see it.
        return jax.lax.platform_dependent(weights, stack, cpu=on_cpu, default=each)

    one_output = jax.eval_shape(one, weights, x)
    return _layer_p.bind(x[None], *leaves, layer=layer, one_output=one_output)[0]


def _run(*arrays: Array, layer: Callable, one_output: Any) -> Array:
    return layer(*arrays)


def _describe(stack: Any, *weights: Any, layer: Callable, one_output: Any) -> Any:
    """The shape and type of the result."""
    shape = stack.shape[0], *one_output.shape
    return stack.update(shape=shape, dtype=one_output.dtype, weak_type=False)


def _differentiate(
    arrays: Sequence[Array], tangents: Sequence, *, layer: Callable, one_output: Any
) -> Any:
    return jax.jvp(layer, tuple(arrays), tuple(map(ad.instantiate_zeros, tangents)))


def _fold_into_stack(
    arrays: Sequence[Array], axes: Sequence, *, layer: Callable, one_output: Any
) -> tuple[Array, int]:
    """The rule for `vmap`. `arrays` are the stack, and then the weights."""
    if any(axis is not None for axis in axes[1:]):  # Each stack has weights of its own.
        return jax.vmap(layer, tuple(axes))(*arrays), 0
    stacks = jnp.moveaxis(arrays[0], axes[0], 0)
    one_stack = jax.lax.collapse(stacks, 0, 2)  # From (stacks, examples, ...) to (all, ...).
    y = _layer_p.bind(one_stack, *arrays[1:], layer=layer, one_output=one_output)
    return y.reshape(*stacks.shape[:2], *one_output.shape), 0


_layer_p.def_impl(_run)
_layer_p.def_abstract_eval(_describe)
mlir.register_lowering(_layer_p, mlir.lower_fun(_run, multiple_results=False))
ad.primitive_jvps[_layer_p] = _differentiate
batching.primitive_batchers[_layer_p] = _fold_into_stack
