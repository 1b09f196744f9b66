"""A scene is an image's Lanczos pyramid, built once; glimpses read small windows of it.

Sample i of level L lies at pixel 2^L x (i - margin(L)).
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fovea_jax.config import Fill
from fovea_jax.packing import side_by_side
from fovea_jax.resampling import lanczos

MARGIN = 6  # Lobes of the halving kernel, and so the samples that spill past each border.
BLOCK = 128  # Halving by a matrix is fastest, and doing it by blocks keeps the cost linear.
SMALLEST_VIEW = 8  # At the greatest zoom, the whole image spans this many of the fovea's pixels.


class Atlas(NamedTuple):
    """Every level in one array, so that a look can choose its level while it runs."""

    planes: Float[Array, "channels height width"]
    corners: Int[Array, "levels 2"]
    """The (x, y) at which each level begins."""
    sizes: Int[Array, "levels 2"]


class Scene(NamedTuple):
    """An image less its fill, at halving resolutions, channels first."""

    levels: tuple[Float[Array, "channels _ _"], ...]
    fill: Float[Array, " channels"]
    atlas: Atlas | None = None
    """For looks at a zoom. Under `jit`, whichever of the two forms goes unused is never built."""


def margin(level: int) -> int:
    """The index, in a level, of the sample at position zero."""
    return MARGIN if level else 0


def _halve(array: Array, level: int, axis: int) -> Array:
    """Blur and decimate one of the last two axes of `level`, by a product with Lanczos weights.

    A long axis is cut into overlapping blocks that share one matrix. In the layouts, c is the
    channel, h and w the axes, b the block, and k the samples that are kept.
    """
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
    zooms: bool = False,
) -> Scene:
    """Build `depth` levels. Pixels beyond `size`, the true (width, height), count as outside.

    With `zooms`, the atlas also holds the further levels that the greatest zoom needs.
    """
    height, width, channels = image.shape
    planes = jnp.moveaxis(image, -1, 0)
    size = jnp.array([width, height]) if size is None else size
    inside = (jnp.arange(width) < size[0]) & (jnp.arange(height)[:, None] < size[1])
    if fill == "mean":
        outside = jnp.where(inside, planes, 0).sum((1, 2)) / size.prod()
    else:
        outside = jnp.full(channels, fill, image.dtype)
    levels = [jnp.where(inside, planes - outside[:, None, None], 0)]
    octaves = max(math.ceil(math.log2(max(width, height) / SMALLEST_VIEW)), 0) if zooms else 0
    for level in range(depth + octaves - 1):
        levels.append(_halve(_halve(levels[-1], level, 2), level, 1))
    return Scene(tuple(levels[:depth]), outside, _atlas(levels) if zooms else None)


def _atlas(levels: list[Array]) -> Atlas:
    sizes = np.array([(level.shape[2], level.shape[1]) for level in levels])
    corners, (width, height) = side_by_side(sizes)
    planes = jnp.zeros((len(levels[0]), height, width), levels[0].dtype)
    for level, (x, y) in zip(levels, corners, strict=True):
        planes = jax.lax.dynamic_update_slice(planes, level, (0, int(y), int(x)))
    return Atlas(planes, jnp.asarray(corners), jnp.asarray(sizes))
