"""The octaves of target size that the memory keeps apart, and where each one's map lies.

Octave k is searched at zoom 2^k times the first. In its own units, pixels over that zoom, its map
is like any other: cells a seventh of the fovea wide, in blocks of 8 x 8.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from fovea_jax.models.belief.sizes import BEST, COMFORTABLE
from fovea_jax.packing import side_by_side
from fovea_jax.task import Task

CELLS_PER_FOVEA = 7
BLOCK = 8  # Cells along a block's side.
LEAST_INK = 0.4  # An octave's smallest target is about this tall, in sides of its fovea.
NARROWEST = 0.5  # A target may be this much narrower than it is tall.
LARGE = 0.25  # A target is large if its size is over this share of the scene's side.


def cell_side(fovea: int) -> float:
    """In an octave's own units."""
    return fovea / CELLS_PER_FOVEA


def magnified(positions: ArrayLike, factor: ArrayLike) -> Array:
    """Positions in a picture that has been resized. Its top-left corner, (-0.5, -0.5), stays."""
    return jnp.asarray(positions) * factor + (factor - 1) / 2


class Octaves(NamedTuple):
    """The layout of the maps, which is known when compiling. Places are counted in blocks."""

    zooms: Float[np.ndarray, " octaves"]
    corners: Int[np.ndarray, "octaves 2"]
    counts: Int[np.ndarray, "octaves 2"]
    """How many blocks each map has, across and down."""
    shape: tuple[int, int]
    """The rows and columns of the array that holds them all."""

    def nearest(self, zoom: Array | float) -> Int[Array, ""] | int:
        """The octave to which a look belongs."""
        if len(self.zooms) == 1:
            return 0
        return abs(jnp.log2(zoom) - np.log2(self.zooms)).argmin()

    def region(self, octave: int, scale: int = 1) -> tuple[slice, slice]:
        """The rows and columns of one map: in blocks, or with `scale=BLOCK` in cells."""
        (left, top), (across, down) = scale * self.corners[octave], scale * self.counts[octave]
        return slice(top, top + down), slice(left, left + across)

    def of_blocks(self) -> Int[np.ndarray, "rows columns"]:
        """Each block's octave. Those in the gaps, which hold no odds, count as the first's."""
        numbers = np.zeros(self.shape, np.int32)
        for octave in range(len(self.zooms)):
            numbers[self.region(octave)] = octave
        return numbers


def plan_octaves(task: Task, fovea: int, *, zooms: bool) -> Octaves:
    """Every octave that the task allows and the canvas could hold; without `zooms`, just one."""
    first, count = 1.0, 1
    if zooms:
        first = task.first_zoom(fovea)
        count += max(math.floor(math.log2(max(task.canvas) / (LEAST_INK * fovea * first))), 0)
    if zooms and task.target_size:
        beyond_first = math.log2(task.target_size[1] / (fovea * first)) - COMFORTABLE[1]
        count = min(count, 1 + max(math.ceil(beyond_first), 0))
    factors = first * 2.0 ** np.arange(count)
    counts = np.ceil(np.array(task.canvas) / factors[:, None] / cell_side(fovea) / BLOCK).astype(
        int
    )
    corners, (columns, rows) = side_by_side(counts, gap=1)
    return Octaves(factors, corners, counts, (rows, columns))


def octave_priors(octaves: Octaves, task: Task, fovea: int, large_prior: Array | float) -> Array:
    """The chance that the target is in each octave: none where it would not fit in the scene."""
    room = jnp.minimum(task.size.max(), task.size.min() / NARROWEST)
    numbers = np.arange(len(octaves.zooms))
    fits = (numbers == 0) | (LEAST_INK * fovea * octaves.zooms <= room)
    is_large = (numbers > 0) & (
        2**BEST * fovea * octaves.zooms > LARGE * jnp.sqrt(task.size.prod())
    )
    weights = jnp.where(fits, jnp.where(is_large, large_prior, 1.0), 0)
    return weights / weights.sum()
