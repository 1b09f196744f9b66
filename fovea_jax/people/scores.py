"""How well a map predicts a fixation, and how an agent's map becomes one over the cells."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from fovea_jax.dense import sum_in_cells
from fovea_jax.errors import FoveaError
from fovea_jax.people.cells import ACROSS, cell_of, cells_inside, grid_size
from fovea_jax.task import Decision, Map, known_value

SMALLEST = 1e-30  # Keeps a logarithm finite.
NO_SPREAD, SMALLEST_SUM = 1e-3, 1e-6


class FixationScores(NamedTuple):
    """The field's three scores of one fixation under one map."""

    bits: Float[Array, "..."]
    """log2 of the fixated cell's probability over a uniform guess's."""
    auc: Float[Array, "..."]
    """The share of cells that are less probable than the fixated one. Ties count half."""
    nss: Float[Array, "..."]
    """The fixated cell's z-score among the cells, or 0 if that is negative."""


def score_fixation(
    weights: Float[ArrayLike, "rows columns"],
    cell: Int[ArrayLike, "2"],
    inside: Bool[ArrayLike, "rows columns"] | None = None,
) -> FixationScores:
    """Score one fixation. Use `jax.vmap` for many.

    Args:
        weights: a map that is proportional to each cell's probability.
        cell: the fixated (column, row).
        inside: which cells count; by default all.
    """
    _check(known_value(weights), known_value(cell))
    counts = jnp.ones(np.shape(weights), bool) if inside is None else jnp.asarray(inside)
    weights, (column, row) = jnp.where(counts, weights, 0), jnp.asarray(cell)
    ratios = weights / weights.mean(where=counts)  # To a uniform guess, so their mean is 1.
    is_fixated = (np.arange(len(ratios)) == row)[:, None] & (np.arange(ratios.shape[1]) == column)
    fixated, deviation = ratios.sum(where=is_fixated), ratios.std(where=counts)
    rank = ((ratios < fixated) + 0.5 * (ratios == fixated)).mean(where=counts)
    is_flat = ratios.max() == ratios.min(where=counts, initial=jnp.inf)
    z_score = jnp.where(is_flat, 0, (fixated - 1) / jnp.maximum(deviation, SMALLEST))
    return FixationScores(jnp.log2(jnp.maximum(fixated, SMALLEST)), rank, jnp.maximum(z_score, 0))


def _check(weights: np.ndarray | None, cell: np.ndarray | None) -> None:
    if weights is None or cell is None:
        return
    if weights.ndim != 2 or not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise FoveaError(
            "A map is shaped (rows, columns), and holds probabilities, not their logs."
        )
    if cell.shape != (2,) or not ((cell >= 0) & (cell < weights.shape[::-1])).all():
        raise FoveaError(f"The cell must be a (column, row) of the map, not {cell.tolist()}.")


def gaze_map_of(decision: Decision) -> Map:
    """The map from which an agent chooses its next gaze."""
    if not decision.maps or "gaze" not in decision.maps:
        raise FoveaError("This agent's gaze policy has no map to score fixations under.")
    return decision.maps["gaze"]


class Link(NamedTuple):
    """From a map over any places to the probability of each cell:

        (1 - lapse) * sum_k w_k N(cell; cell of place k, spread) + lapse / cells,

    where `w` is the map raised to `1 / temperature` and normalised, and each Gaussian is cut to the
    picture. The defaults leave a map as it is.
    """

    temperature: Any = 1.0
    spread: Any = NO_SPREAD
    """In cells."""
    lapse: Any = 0.0

    def __call__(self, gaze_map: Map, size: Int[Array, "2"]) -> Float[Array, "rows columns"]:
        weights = jax.nn.softmax(gaze_map.log_probabilities.ravel() / self.temperature)
        columns, rows = cell_of(gaze_map.positions.reshape(-1, 2), size).T
        aimed = sum_in_cells(weights, rows, columns, ACROSS)
        # A Gaussian is a product over x and y. Each factor is shaped (aimed at, landed in).
        index = np.arange(ACROSS)
        gaussian = jnp.exp(-0.5 * ((index[:, None] - index) / self.spread) ** 2)
        cut = jnp.where(index < grid_size(size)[:, None, None], gaussian, 0)
        along_x, along_y = cut / jnp.maximum(cut.sum(-1, keepdims=True), SMALLEST_SUM)
        inside = cells_inside(size)
        landed = along_y.T @ aimed @ along_x
        return (1 - self.lapse) * landed + self.lapse * inside / inside.sum()
