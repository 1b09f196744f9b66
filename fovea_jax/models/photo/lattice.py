"""Where to put squares so that they cover a picture: Where's tiles, and the scan's windows."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fovea_jax.geometry import pixel_grid
from fovea_jax.models.photo.where import CELL, CELLS, COARSENESS, TILE
from fovea_jax.task import LEAST_ZOOM

WHERE_SAMPLES = 896 * 672  # Where reads a larger picture at a lower resolution, for the same cost.
OVERLAP = 32  # Of neighbouring tiles, at least, in Where's samples.
MOST_ACROSS = 11
MOST_TILES = 2 * MOST_ACROSS + 1  # A long thin picture needs most. One more shows it whole.
WHOLE_SHARE = 0.2  # The prior chance that a target is so large as to need that one.


class Lattice(NamedTuple):
    """Squares in rows, spread evenly. Only the first `used` are real."""

    centres: Float[Array, "squares 2"]
    used: Int[Array, ""]
    lower: Float[Array, "squares 2"]
    upper: Float[Array, "squares 2"]
    """Between these corners lies the part of the picture that is nearest to each."""


class Cells(NamedTuple):
    """The places about which Where answers."""

    positions: Float[Array, "cells 2"]
    spacings: Float[Array, " cells"]
    """The pixels between Where's samples there."""
    zooms: Float[Array, " cells"]
    """That at which What should look there."""
    priors: Float[Array, " cells"]
    """They sum to 1, and are 0 outside the picture."""


def cover(size: Int[Array, "2"], side: Array, overlap: Array | int, most: int) -> Lattice:
    """As few squares as cover the picture with that overlap. All lengths are in pixels."""
    slack = jnp.maximum(size - side, 0)
    counts = 1 + jnp.ceil(slack / (side - overlap) - 1e-3).astype(int)
    down, across = jnp.divmod(jnp.arange(most), counts[0])
    index, step = jnp.stack([across, down], 1), slack / jnp.maximum(counts - 1, 1)
    centres = (size - 1) / 2 + step * (index - (counts - 1) / 2)
    lower = jnp.where(index == 0, -0.5, centres - step / 2)
    upper = jnp.where(index == counts - 1, size - 0.5, centres + step / 2)
    return Lattice(centres, jnp.minimum(counts.prod(), most), lower, upper)


def where_spacing(size: Int[Array, "2"]) -> Float[Array, ""]:
    """The pixels between Where's finest samples."""
    by_area = jnp.sqrt(size.astype(jnp.float32).prod() / WHERE_SAMPLES)
    by_length = size.max() / (MOST_ACROSS * (TILE - OVERLAP) + OVERLAP)
    return jnp.maximum(jnp.maximum(by_area, by_length), 1)


def look_zoom(spacing: Array, size: Int[Array, "2"], fovea: int) -> Array:
    """The zoom at which What reads what Where saw at that spacing. A tiny picture is enlarged."""
    return jnp.maximum(spacing / COARSENESS, jnp.clip(size.max() / fovea, LEAST_ZOOM, 1))


def tiles_for(size: Int[Array, "2"]) -> tuple[Lattice, Float[Array, " tiles"]]:
    """Where's tiles, and the spacing of each one's samples. The first holds the whole picture."""
    spacing, longest = where_spacing(size), size.max()
    whole = cover(size, longest, 0, 1)
    fine = cover(size, spacing * TILE, spacing * OVERLAP, MOST_TILES - 1)
    tiles = Lattice(
        jnp.concatenate([whole.centres, fine.centres]),
        whole.used + fine.used,
        jnp.concatenate([whole.lower, fine.lower]),
        jnp.concatenate([whole.upper, fine.upper]),
    )
    return tiles, jnp.full(MOST_TILES, spacing).at[0].set(longest / TILE)


def cells_for(size: Int[Array, "2"], fovea: int) -> Cells:
    """Every cell of every tile. Where tiles overlap, only the nearer one's cells count."""
    tiles, spacings = tiles_for(size)
    offsets = CELL * (pixel_grid(CELLS, CELLS).reshape(-1, 2) - (CELLS - 1) / 2).astype(np.float32)
    positions = tiles.centres[:, None] + spacings[:, None, None] * offsets  # (tiles, cells, 2)
    half = CELL * spacings[:, None, None] / 2
    upper = jnp.minimum(positions + half, tiles.upper[:, None])
    areas = jnp.maximum(upper - jnp.maximum(positions - half, tiles.lower[:, None]), 0).prod(-1)
    number = jnp.arange(MOST_TILES)
    shares = jnp.where(number < tiles.used, 1 - WHOLE_SHARE, 0).at[0].set(WHOLE_SHARE)
    priors = shares[:, None] * areas / size.astype(jnp.float32).prod()
    spacings = spacings.repeat(CELLS**2)
    positions = jnp.clip(positions.reshape(-1, 2), 0, size - 1)
    return Cells(positions, spacings, look_zoom(spacings, size, fovea), priors.ravel())
