"""Picking targets from a data set, and warping them."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from fovea_jax.data.datasets import Dataset
from fovea_jax.dense import interpolate
from fovea_jax.geometry import pixel_grid


def pick(
    key: PRNGKeyArray, data: Dataset, count: int, first: Int[Array, ""] | None = None
) -> tuple[Float[Array, "count height width _"], Int[Array, " count"]]:
    """Random pictures, in [0, 1], and their labels. `first` chooses the first of them.

    A picture with a mask is multiplied by it, and has it as a last channel.
    """
    items = jax.random.randint(key, (count,), 0, len(data.labels))
    if first is not None:
        items = items.at[0].set(first % len(data.labels))
    pictures = jnp.asarray(data.images)[items] / 255
    if data.masks is not None:
        masks = jnp.asarray(data.masks)[items] / 255
        pictures = jnp.concatenate([pictures * masks, masks], -1)
    return pictures, jnp.asarray(data.labels)[items]


def warp(
    picture: Float[Array, "height width channels"], matrix: Float[Array, "2 2"], *, side: int
) -> Float[Array, "side side channels"]:
    """Resample bilinearly on black. `matrix` takes offsets from the new middle to the old."""
    height, width, _ = picture.shape
    dx, dy = (pixel_grid(side, side) - (side - 1) / 2).transpose(2, 0, 1)
    x = matrix[0, 0] * dx + matrix[0, 1] * dy + (width - 1) / 2
    y = matrix[1, 0] * dx + matrix[1, 1] * dy + (height - 1) / 2
    return jax.vmap(lambda plane: interpolate(plane, x, y, outside="constant"), -1, -1)(picture)


def similarity(angle: Float[ArrayLike, ""], scale: Float[ArrayLike, ""]) -> Float[Array, "2 2"]:
    """The matrix for `warp` that turns a picture anticlockwise, in radians, and enlarges it."""
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    return jnp.array([[cos, -sin], [sin, cos]]) / scale


def distort(
    key: PRNGKeyArray, picture: Float[Array, "side side channels"], *, amount: float
) -> Float[Array, "side side channels"]:
    """A random slight turn, shear and stretch."""
    matrix = jnp.eye(2) + amount * jax.random.normal(key, (2, 2))
    return warp(picture, matrix, side=len(picture))


def ink_box(picture: Float[Array, "height width"]) -> tuple[Float[Array, "2"], Float[Array, "2"]]:
    """The centre and the (width, height) of the pixels that reach a third of the brightest."""
    inked = picture >= picture.max() / 3
    columns, rows = inked.any(0), inked.any(1)
    first = jnp.stack([columns.argmax(), rows.argmax()])
    last = jnp.stack([len(line) - 1 - line[::-1].argmax() for line in (columns, rows)])
    return (first + last) / 2, last - first + 1.0
