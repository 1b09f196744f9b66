"""The grid of cells on which eye movements are scored, as the ViSioNS benchmark scores them.

Cells are squares, 32 of them along a picture's longer side, so they are 32 pixels in a picture of
1,024 x 768. Every map is 32 x 32, and the cells beyond the picture do not count.
"""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from fovea_jax.geometry import pixel_grid

ACROSS = 32
CELLS = pixel_grid(ACROSS, ACROSS).astype(np.float32)
"""The (column, row) of each cell."""


def cell_side(size: Any) -> Any:
    """In pixels, for a picture of this (width, height). NumPy and JAX arrays both serve."""
    return size.max() / ACROSS


def grid_size(size: Any) -> Any:
    """How many columns and rows the picture reaches into."""
    return -(-size * ACROSS // size.max())


def cells_inside(size: Any) -> Any:
    """Whether each cell holds some of the picture, shaped (rows, columns)."""
    return (grid_size(size) > CELLS).all(-1)


def cell_middles(size: Any) -> Any:
    """The (x, y) of the middle of each cell, shaped (rows, columns, 2)."""
    return cell_side(size) * (CELLS + 0.5)


def cell_of(positions: Any, size: Any) -> Any:
    """The (column, row) of each position. One off the picture gets the nearest cell."""
    return (positions // cell_side(size)).clip(0, grid_size(size) - 1).astype(np.int32)


def touches_box(
    gazes: Float[np.ndarray, "fixations 2"], box: tuple[float, ...], size: Int[np.ndarray, "2"]
) -> Bool[np.ndarray, " fixations"]:
    """Whether each fixation is in a cell that the box (left, top, width, height) touches."""
    first, last = cell_of(np.array([box[:2], np.add(box[:2], box[2:])]), size)
    cells = cell_of(gazes, size)
    return ((cells >= first) & (cells <= last)).all(1)


def saccades_to_box(gazes: np.ndarray, box: tuple[float, ...], size: np.ndarray) -> float:
    """How many saccades first reach a cell of the box; infinity if none does."""
    touches = touches_box(gazes, box, size)
    return float(touches.argmax()) if touches.any() else np.inf


def scored_part(
    gazes: Float[np.ndarray, "fixations 2"], box: tuple[float, ...] | None, size: np.ndarray
) -> Float[np.ndarray, "fewer 2"]:
    """A path, up to its first cell of the box, with one fixation for each stay in a cell.

    That is the stay's last fixation, from which the next saccade left.
    """
    if box is not None and np.isfinite(saccades := saccades_to_box(gazes, box, size)):
        gazes = gazes[: int(saccades) + 1]
    leaves_cell = np.diff(cell_of(gazes, size), axis=0).any(1)
    return gazes[np.append(leaves_cell, True)]
