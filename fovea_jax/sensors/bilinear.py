"""Bilinear interpolation in images that are stored end to end in one array.

With `f` and `g` the fractional parts of x and y, and zeros outside the image,

    value(x, y) = (1 - g) * ((1 - f) * top_left + f * top_right)
                      + g * ((1 - f) * bottom_left + f * bottom_right).

`plain_bilinear` says this in one library call. `bilinear` is the fast form, which can also read
each point from another image. A test holds it, and its gradients, to the plain one.
"""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


class Region(NamedTuple):
    """Where an image lies in the array, row after row. Each field broadcasts with the points."""

    first: Any
    width: Any
    height: Any


def plain_bilinear(
    image: Float[Array, "height width channels"], x: Float[Array, "..."], y: Float[Array, "..."]
) -> Float[Array, "... channels"]:
    """Interpolate in one image, with zeros outside it."""

    def one_channel(plane: Array) -> Array:
        return jax.scipy.ndimage.map_coordinates(plane, [y, x], order=1, mode="constant")

    return jax.vmap(one_channel, in_axes=-1, out_axes=-1)(image)


def _sum_of_corners(
    samples: Array, x: Array, y: Array, region: Region, *, slope: Literal["x", "y"] | None = None
) -> Array:
    """The interpolated value, or with `slope` its derivative in x or in y."""
    left, top = jnp.floor(x), jnp.floor(y)
    across = (-1, 1) if slope == "x" else (1 - (x - left), x - left)
    down = (-1, 1) if slope == "y" else (1 - (y - top), y - top)
    # A corner outside the image still reads some sample, and gives it no weight. The value and
    # the two slopes each read their own, because XLA does not vectorise a gather that is shared.
    unused = min((None, "x", "y").index(slope), len(samples) - 1)
    total = jnp.zeros(())
    for i, j in np.ndindex(2, 2):
        row, column = top + i, left + j
        inside = (column >= 0) & (column < region.width) & (row >= 0) & (row < region.height)
        index = region.first + row.astype(int) * region.width + column.astype(int)
        index = jnp.where(inside, index, unused)
        value = samples.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
        total += jnp.where(inside, down[i] * across[j], 0)[..., None] * value
    return total


@jax.custom_jvp
def bilinear(
    samples: Float[Array, "samples channels"],
    x: Float[Array, "..."],
    y: Float[Array, "..."],
    region: Region,
) -> Float[Array, "... channels"]:
    """Interpolate in the image that fills `region` of `samples`, with zeros outside it."""
    return _sum_of_corners(samples, x, y, region)


@bilinear.defjvp
def _bilinear_change(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """`d value = slope_x * dx + slope_y * dy + value(d samples)`"""
    _, x, y, region = primals
    d_samples, dx, dy, _ = tangents
    from_x = dx[..., None] * _sum_of_corners(*primals, slope="x")
    from_y = dy[..., None] * _sum_of_corners(*primals, slope="y")
    from_moving = from_x + from_y
    return bilinear(*primals), from_moving + _sum_of_corners(d_samples, x, y, region)
