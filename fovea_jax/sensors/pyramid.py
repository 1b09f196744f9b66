"""A scene is an image's Lanczos pyramid, built once; glimpses read small windows of it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fovea_jax.config import Fill

LOBES = 4  # Of the kernel that shifts a window by part of a sample.
MAX_PHASES = 32  # Very coarse levels shift in steps of 1/32 of a sample.
MARGIN = 6  # Lobes of the halving kernel, and so the samples that spill past each border.
BLOCK = 128  # Halving by a matrix is fastest, and doing it by blocks keeps the cost linear.


class Scene(NamedTuple):
    """An image less its fill, at halving resolutions, channels first."""

    levels: tuple[Float[Array, "channels _ _"], ...]
    fill: Float[Array, " channels"]


def margin(level: int) -> int:
    """The index, in a level, of the sample at position zero."""
    return MARGIN if level else 0


def lanczos(distance: np.ndarray, lobes: int) -> np.ndarray:
    """The interpolation kernel, before it is scaled to sum to one."""
    return np.sinc(distance) * np.sinc(distance / lobes) * (abs(distance) < lobes)


def _halve(array: Array, level: int, axis: int) -> Array:
    """Blur and decimate one of the last two axes of `level`."""
    length = array.shape[axis]
    kept = (length - 2 * margin(level) + 1) // 2 + 2 * MARGIN
    first = margin(level) - 2 * MARGIN
    if length <= 2 * BLOCK:
        distance = np.arange(length)[:, None] - first - 2 * np.arange(kept)
        blocks, layout = array, "chw,wk->chk" if axis == 2 else "chw,hk->ckw"
    else:
        reach = np.arange(-2 * MARGIN, BLOCK + 2 * MARGIN)
        distance = reach[:, None] - 2 * np.arange(BLOCK // 2)
        places = np.arange(0, 2 * kept, BLOCK)[:, None] + first + reach
        places = np.where(places < 0, length, places)
        blocks = jnp.take(array, places, axis, mode="fill", fill_value=0)
        layout = "chbw,wk->chbk" if axis == 2 else "cbhw,hk->cbkw"
    total = lanczos(np.arange(-2 * MARGIN, 2 * MARGIN) / 2, MARGIN).sum()
    weights = (lanczos(distance / 2, MARGIN) / total).round(8).astype(np.float32)
    shape = (*array.shape[:axis], -1, *array.shape[axis + 1 :])
    halved = jnp.einsum(layout, blocks, weights).reshape(shape)
    return jax.lax.slice_in_dim(halved, 0, kept, axis=axis)


def build_scene(
    image: Float[Array, "height width channels"],
    size: Int[Array, "2"] | None = None,
    *,
    depth: int,
    fill: Fill,
) -> Scene:
    """Build `depth` levels. Pixels beyond `size`, the true (width, height), count as outside."""
    height, width, channels = image.shape
    planes = jnp.moveaxis(image, -1, 0)
    size = jnp.array([width, height]) if size is None else size
    inside = (jnp.arange(width) < size[0]) & (jnp.arange(height)[:, None] < size[1])
    if fill == "mean":
        outside = jnp.where(inside, planes, 0).sum((1, 2)) / size.prod()
    else:
        outside = jnp.full(channels, fill, image.dtype)
    levels = [jnp.where(inside, planes - outside[:, None, None], 0)]
    for level in range(depth - 1):
        levels.append(_halve(_halve(levels[-1], level, 2), level, 1))
    return Scene(tuple(levels), outside)


@functools.cache
def _shifts(side: int, span: int, phases: int) -> Float[np.ndarray, "phases lags span"]:
    """For each sub-sample phase, the rows that interpolate at every place in or near a cut."""
    lag = np.arange(span) - np.arange(-side - LOBES, span + side + LOBES)[:, None]
    phase = np.arange(phases)[:, None, None] / phases
    total = lanczos(np.arange(-LOBES, LOBES + 1) - phase, LOBES).sum(-1, keepdims=True)
    return (lanczos(lag - phase, LOBES) / total).round(7).astype(np.float32)


def _resampler(gaze: Array, level: int, side: int, length: int) -> tuple[Array, Array]:
    """Where to cut one axis, and the matrix that takes the cut to `side` samples about the gaze.

    The matrix also supplies the zeros beyond a border, so levels need no padding.
    """
    phases = min(2**level, MAX_PHASES)
    whole, phase = divmod(jnp.round(gaze * (phases / 2**level)).astype(int), phases)
    first = whole + MARGIN - side // 2
    span = min(side + 2 * LOBES, length)
    start = jnp.clip(first - LOBES, 0, length - span)
    row = jnp.maximum(first - start + side + LOBES, 0)
    table = _shifts(side, span, phases)
    return start, jax.lax.dynamic_slice(table, (phase, row, 0), (1, side, span))[0]


def _pixels(planes: Array, gaze: Array, side: int) -> Float[Array, "channels side side"]:
    """The finest level needs no resampling, only zeros beyond its borders."""
    channels, height, width = planes.shape
    x, y = jnp.round(gaze).astype(int)[:, None] + np.arange(side) - side // 2
    inside = ((y >= 0) & (y < height))[:, None] & (x >= 0) & (x < width)
    places = y.clip(0, height - 1)[:, None] * width + x.clip(0, width - 1)
    places += height * width * np.arange(channels)[:, None, None]
    pixels = planes.ravel().at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jnp.where(inside, pixels, 0)


def read_window(
    scene: Scene,
    gaze: Float[Array, "2"],
    *,
    level: int,
    side: int,
    mix: Callable[[Any], Array] = lambda rows: rows,
) -> Float[Array, "channels _ _"]:
    """A square of one level, less the fill, with sample `side // 2` on a whole-pixel gaze.

    `mix` is a linear map of the rows. It is applied to the columns too, at almost no cost.
    """
    planes = scene.levels[level]
    if not level:
        mixed = _pixels(planes, gaze, side) @ mix(np.eye(side, dtype=planes.dtype)).T
        return mix(mixed.swapaxes(0, 1)).swapaxes(0, 1)
    left, across = _resampler(gaze[0], level, side, planes.shape[2])
    top, down = _resampler(gaze[1], level, side, planes.shape[1])
    cut = jax.lax.dynamic_slice(
        planes, (0, top, left), (len(planes), down.shape[1], across.shape[1])
    )
    # `einsum` would choose an order that needs a transposed copy.
    return jnp.tensordot(mix(down), jnp.tensordot(cut, mix(across), (2, 1)), (1, 1)).swapaxes(0, 1)


def read_fovea(
    scene: Scene, gaze: Float[Array, "2"], *, side: int
) -> Float[Array, "side side channels"]:
    """The pixels about a whole-pixel gaze."""
    return jnp.moveaxis(_pixels(scene.levels[0], gaze, side), 0, -1) + scene.fill
