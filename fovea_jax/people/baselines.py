"""Maps to hold a model against: two that ignore the picture, and one made of other people."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Float

from fovea_jax.people.cells import ACROSS, CELLS, cell_of, cell_side, cells_inside, grid_size
from fovea_jax.people.scores import score_fixation

CENTRE_WIDTHS = np.array([10.7 / 32, 8 / 24])  # As shares of the picture's width and height.
SACCADE_SCALE = 5.0  # In cells.
PEOPLE_BLUR, PEOPLE_LAPSE = 1.0, 0.01  # In cells; and the share that is spread over the picture.
FIXATIONS_AT_ONCE = 16

_score_fixations = jax.jit(jax.vmap(score_fixation, (0, 0, None)))


def centre_and_distance(
    gazes: Float[np.ndarray, "fixations 2"], size: np.ndarray
) -> Float[np.ndarray, "fixations rows columns"]:
    """A Gaussian about the centre, times (1 + r² / 25)^-1.5, r cells from each present gaze."""
    counts = grid_size(size)
    off_centre = (CELLS - (counts - 1) / 2) / (CENTRE_WIDTHS * counts)
    squared_distances = ((CELLS - cell_of(gazes, size)[:, None, None]) ** 2).sum(-1)
    nearness = (1 + squared_distances / SACCADE_SCALE**2) ** -1.5
    return np.exp(-0.5 * (off_centre**2).sum(-1)) * nearness


def fixation_density(
    gazes: Float[np.ndarray, "fixations 2"], size: np.ndarray
) -> Float[np.ndarray, "rows columns"]:
    """The sum of a Gaussian about each fixation."""
    offsets = np.arange(ACROSS) + 0.5 - gazes.T[..., None] / cell_side(size)
    along_x, along_y = np.exp(-0.5 * (offsets / PEOPLE_BLUR) ** 2)
    return along_y.T @ along_x * cells_inside(size)


def other_peoples_maps(
    paths: Sequence[np.ndarray], subjects: Sequence[str], size: np.ndarray
) -> dict[str, np.ndarray]:
    """For each subject, the density of everyone else's fixations. It is empty if there is one."""
    own = dict.fromkeys(subjects, np.zeros((ACROSS, ACROSS)))
    for subject, path in zip(subjects, paths, strict=True):
        own[subject] = own[subject] + fixation_density(path, size)
    total, uniform = sum(own.values()), cells_inside(size) / cells_inside(size).sum()
    others = {subject: np.maximum(total - density, 0) for subject, density in own.items()}
    return {
        subject: (1 - PEOPLE_LAPSE) * density / density.sum() + PEOPLE_LAPSE * uniform
        for subject, density in others.items()
        if len(own) > 1
    }


def score_path(
    maps: Float[np.ndarray, "... rows columns"], path: np.ndarray, size: np.ndarray
) -> Float[np.ndarray, "3"]:
    """A path's mean bits, auc and nss, under one map or a map for each saccade."""
    cells, scores = cell_of(path[1:], size), []
    maps = np.broadcast_to(np.float32(maps), (len(cells), ACROSS, ACROSS))
    for first in range(0, len(cells), FIXATIONS_AT_ONCE):  # One shape, so one compilation.
        rows = np.arange(first, first + FIXATIONS_AT_ONCE) % len(cells)
        scores.append(np.array(_score_fixations(maps[rows], cells[rows], cells_inside(size))))
    return np.hstack(scores)[:, : len(cells)].mean(1)
