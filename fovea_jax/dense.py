"""Reading and writing parts of arrays by matrix products, for accelerators.

Under `vmap`, a read at each example's own places becomes a gather, and a write becomes a scatter.
A CPU is quick at both. A TPU makes them one index at a time, while its matrix unit waits. Let S be
the matrix whose row i is 1 at `places[i]`, and 0 elsewhere. Then

    S @ x  reads x at those places,    and    S.T @ y  writes y there, into zeros.

`jax.lax.platform_dependent` chooses a form when the program is lowered, so a program that is
exported on one machine suits the one that it is meant for. The products are made at the highest
precision, which only moves a finite value and does not round it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fovea_jax.fusion import computed_once

EXACT = jax.lax.Precision.HIGHEST
MOST_CELLS = 512 * 512
"""A dense form touches the whole array. A larger one comes in batches so small that it is quicker
to visit each example in turn. This is an estimate, which no accelerator has been timed to check."""


def selection(places: Array, length: int, dtype: Any = jnp.float32) -> Float[Array, "... length"]:
    """S, as at the head of this file. A place beyond either end has a row of zeros."""
    return (places[..., None] == np.arange(length)).astype(dtype)


@partial(jax.jit, static_argnames="shape")  # So that arrays of one shape share a trace.
def _spread(
    window: Float[Array, "rows columns ..."], start: Int[Array, "2"], shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """The window on zeros of this (height, width), and whether it covers each cell."""
    selections, covered = [], []
    for axis, length in enumerate(shape):
        side = window.shape[axis]
        # As in `dynamic_slice`, a negative start counts from the end, and the window stays inside.
        first = jnp.clip(start[axis] + length * (start[axis] < 0), 0, length - side)
        selections.append(selection(first + np.arange(side), length, window.dtype))
        covered.append(selections[-1].any(0))
    down, across = selections
    spread = jnp.einsum("rh,rc...,cw->hw...", down, window, across, precision=EXACT)
    return spread, jnp.expand_dims(covered[0][:, None] & covered[1], range(2, window.ndim))


def _merge_in_place(merge: Callable, array: Array, window: Array, start: Array) -> Array:
    corner = (start[0], start[1], *[0] * (array.ndim - 2))
    behind = jax.lax.dynamic_slice(array, corner, (*window.shape[:2], *array.shape[2:]))
    return jax.lax.dynamic_update_slice(array, merge(behind, window).astype(array.dtype), corner)


def _merge_everywhere(merge: Callable, array: Array, window: Array, start: Array) -> Array:
    spread, covered = _spread(window, start, array.shape[:2])
    return jnp.where(covered, merge(array, spread).astype(array.dtype), array)


def merge_windows[T](
    merges: Any,
    arrays: T,
    windows: T,
    start: Int[Array, "2"],
    *,
    in_place: Callable[[Callable, Array, Array, Array], Array] = _merge_in_place,
) -> T:
    """Each array, with `merge(behind, window)` over the part that lies behind its window.

    Args:
        merges: a function, or a pytree with one for each array. Its result at a cell must not
            change if the window is padded with zeros.
        arrays: an array or a pytree of them, shaped (height, width, ...).
        windows: the same, shaped (rows, columns, ...).
        start: the (row, column) of the windows' first cell.
        in_place: a CPU's form, `in_place(merge, array, window, start)`, if the caller has a better.
    """
    if callable(merges):
        merges = jax.tree.map(lambda _: merges, arrays)

    def of_each(form: Callable) -> Callable[[T, T, Array], T]:
        return lambda arrays, windows, start: jax.tree.map(
            partial(form, start=start), merges, arrays, windows
        )

    height, width = jax.tree.leaves(arrays)[0].shape[:2]
    if height * width > MOST_CELLS:
        return of_each(in_place)(arrays, windows, start)
    return jax.lax.platform_dependent(
        arrays, windows, start, cpu=of_each(in_place), default=of_each(_merge_everywhere)
    )


def sum_in_cells(
    values: Float[Array, " n"], rows: Int[Array, " n"], columns: Int[Array, " n"], side: int
) -> Float[Array, "side side"]:
    """A square grid, in which each cell holds the sum of the values that name it."""

    def in_place(values: Array, rows: Array, columns: Array) -> Array:
        return jnp.zeros((side, side), values.dtype).at[rows, columns].add(values)

    def by_products(values: Array, rows: Array, columns: Array) -> Array:
        down, across = selection(rows, side, values.dtype), selection(columns, side, values.dtype)
        return jnp.matmul(down.T, values[:, None] * across, precision=EXACT)

    return jax.lax.platform_dependent(values, rows, columns, cpu=in_place, default=by_products)


def _linear_weights(places: Array, length: int) -> Float[Array, "... length"]:
    """Each place's weights on the two samples that it lies between."""
    below = jnp.floor(places)
    share = (places - below)[..., None]
    return (1 - share) * selection(below, length) + share * selection(below + 1, length)


def bilinear_by_products(
    planes: Float[Array, "channels height width"], x: Float[Array, "..."], y: Float[Array, "..."]
) -> Float[Array, "... channels"]:
    """Bilinear interpolation, with zeros outside: `weights(y) @ plane @ weights(x)` at each point.

    It is for TPUs alone. A GPU gathers four neighbours sooner than it could write these weights.
    """
    _, height, width = planes.shape
    rows = jnp.einsum("...h,chw->...cw", _linear_weights(y, height), planes, precision=EXACT)
    return (rows * _linear_weights(x, width)[..., None, :]).sum(-1)


def interpolate(
    plane: Float[Array, "height width"],
    x: Float[Array, "..."],
    y: Float[Array, "..."],
    *,
    outside: Literal["constant", "nearest"],
) -> Float[Array, "..."]:
    """Bilinear interpolation in a small plane. Beyond it lie zeros, or its nearest values."""

    def by_gathers(plane: Array, x: Array, y: Array) -> Array:
        sample = partial(jax.scipy.ndimage.map_coordinates, order=1, mode=outside)
        return computed_once(sample, plane, [y, x])

    def by_products(plane: Array, x: Array, y: Array) -> Array:
        if outside == "nearest":
            x, y = jnp.clip(x, 0, plane.shape[1] - 1), jnp.clip(y, 0, len(plane) - 1)
        return bilinear_by_products(plane[None], x, y)[..., 0].astype(plane.dtype)

    return jax.lax.platform_dependent(plane, x, y, tpu=by_products, default=by_gathers)
