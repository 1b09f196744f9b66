"""Keeping XLA from fusing an operation into its readers, on a CPU.

Fused into a gather or a filter, a value is computed anew for each read, and often one number at a
time. XLA drops `optimization_barrier` before it fuses, but it never fuses across a conditional.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp


def computed_once[T](function: Callable[..., T], *arrays: Any) -> T:
    """`function(*arrays)`, stored in memory before anything reads it."""

    def never(*arrays: Any) -> T:
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *arrays))

    # The barrier hides that the condition is a constant, until it is too late to make use of that.
    # An accelerator would wait for the host at each conditional, so there XLA is left to remove it.
    hidden = partial(jax.lax.optimization_barrier, True)
    always = jax.lax.platform_dependent(cpu=hidden, default=lambda: True)
    return jax.lax.cond(always, function, never, *arrays)
