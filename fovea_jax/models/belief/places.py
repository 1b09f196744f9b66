"""The map of places that the fovea has not read yet.

A look rewrites only the cells in view, and a summary of their blocks. Decisions read the
summaries alone, so no step touches the whole of a large map.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax.geometry import pixel_grid, squared_distance
from fovea_jax.models.belief.config import MemoryConfig
from fovea_jax.models.belief.evidence import Evidence
from fovea_jax.task import Task

CELLS_PER_FOVEA = 7
BLOCK = 8  # Cells along a block's side.
LIMIT = 30.0  # On log ratios, so that sums of their exponentials stay finite.
# Lengths, in sides of the fovea.
FOVEAL_REACH, READ_RADIUS, TARGET_RADIUS = 0.16, 0.3, 0.55


class Cells(NamedTuple):
    """Where's evidence about each cell, summed over looks with weights that fall with distance."""

    total: Float[Array, "rows columns"]
    weight: Float[Array, "rows columns"]
    best_weight: Float[Array, "rows columns"]
    inhibition: Float[Array, "rows columns"]
    """Taken from the log ratio wherever the fovea has been."""


class Blocks(NamedTuple):
    """The odds of a target in each block, and within the fovea's reach of its best place."""

    odds: Float[Array, "rows columns"]
    best_odds: Float[Array, "rows columns"]
    best_place: Float[Array, "rows columns 2"]
    unseen: Float[Array, "rows columns"]
    """The share of the block that no look has had in view."""


class Places(NamedTuple):
    """The fine map and its summary."""

    cells: Cells
    blocks: Blocks


def cell_positions(shape: tuple[int, ...], fovea: int, corner: Array | int = 0) -> Array:
    """The centres of a rectangle of cells, given its top-left cell's (column, row)."""
    return (jnp.asarray(pixel_grid(shape[1], shape[0])) + corner + 0.5) * cell_side(fovea) - 0.5


def cell_side(fovea: int) -> float:
    """In pixels."""
    return fovea / CELLS_PER_FOVEA


def log_ratio(cells: Cells, config: MemoryConfig) -> Array:
    """Between the weighted mean of the looks and their sum, since they share their clutter."""
    count = jnp.maximum(cells.weight / jnp.maximum(cells.best_weight, 1e-9), 1)
    mean = cells.total / jnp.maximum(cells.weight, 1e-9)
    return jnp.clip(mean * count**config.persistence, -LIMIT, LIMIT)


def cell_odds(
    cells: Cells, positions: Array, task: Task, config: MemoryConfig, fovea: int
) -> Array:
    """The odds of an unread target in each cell. Before any look they sum to about one."""
    inside = (positions - cell_side(fovea) / 2 < task.size - 1).all(-1)
    exponent = jnp.maximum(config.where_gain * log_ratio(cells, config) - cells.inhibition, -LIMIT)
    return inside * jnp.exp(jnp.minimum(exponent, LIMIT)) * cell_side(fovea) ** 2 / task.size.prod()


def _summarise(odds: Array, unseen: Array, positions: Array, fovea: int) -> Blocks:
    def nearness(length: int) -> Array:
        lag = (np.arange(length) - np.arange(length)[:, None]) / (FOVEAL_REACH * CELLS_PER_FOVEA)
        return jnp.asarray(np.exp(-0.5 * lag**2) * (abs(lag) < 3), odds.dtype)

    def by_block(x: Array) -> Array:
        rows, columns = x.shape[-2] // BLOCK, x.shape[-1] // BLOCK
        x = x.reshape(*x.shape[:-2], rows, BLOCK, columns, BLOCK).swapaxes(-3, -2)
        return x.reshape(*x.shape[:-2], -1)

    moments = jnp.stack([odds, odds * positions[..., 0], odds * positions[..., 1]])
    moments = by_block(nearness(odds.shape[0]) @ moments @ nearness(odds.shape[1]))
    best = jnp.take_along_axis(moments, moments[0].argmax(-1)[None, ..., None], -1)[..., 0]
    centroid = jnp.moveaxis(best[1:] / jnp.maximum(best[0], 1e-30), 0, -1)
    total = by_block(odds).sum(-1)
    return Blocks(total, best[0] * (total > 0), centroid, by_block(unseen & (odds > 0)).mean(-1))


def empty_places(task: Task, config: MemoryConfig, fovea: int) -> Places:
    """The map before any look."""
    shape = tuple(BLOCK * math.ceil(n / cell_side(fovea) / BLOCK) for n in task.canvas[::-1])
    cells = Cells(*jnp.zeros((4, *shape)))
    side = BLOCK * cell_side(fovea)
    corners = jnp.asarray(pixel_grid(shape[1] // BLOCK, shape[0] // BLOCK)) * side
    extent = jnp.clip(task.size - corners, 0, side)
    odds = extent.prod(-1) / task.size.prod()
    share = 2 * np.pi * (FOVEAL_REACH * fovea / side) ** 2
    return Places(
        cells, Blocks(odds, odds * share, corners + extent / 2 - 0.5, extent.prod(-1) / side**2)
    )


def update_places(
    places: Places, evidence: Evidence, task: Task, config: MemoryConfig, fovea: int
) -> Places:
    """Add Where's evidence, and inhibit what the fovea has just read."""
    side, counts = BLOCK * cell_side(fovea), np.array(places.blocks.odds.shape[::-1])
    reach = max(evidence.view.reach, fovea)
    span = np.minimum(math.ceil(2 * reach / side) + 1, counts)
    corner = jnp.clip(((evidence.gaze + 0.5 - reach) // side).astype(int), 0, counts - span)
    start, shape = BLOCK * corner[::-1], tuple(BLOCK * span[::-1])

    positions = cell_positions(shape, fovea, BLOCK * corner)
    ratio, visible = evidence.at(positions)
    distance = squared_distance(positions, evidence.gaze)
    weight = visible * jnp.exp(-jnp.sqrt(distance) / config.falloff)
    from_target = squared_distance(positions, evidence.gaze + evidence.reading.offset)
    read = 0.4 * jnp.exp(-((distance / (READ_RADIUS * fovea) ** 2) ** 2))
    recognised = jnp.exp(-((from_target / (TARGET_RADIUS * fovea) ** 2) ** 2))
    inhibition = LIMIT * (read + 2 * (evidence.reading.presence > 0) * recognised)
    # Written before it is read: reading the old window first makes XLA copy the whole map.
    window = jax.lax.ScatterDimensionNumbers((0, 1), (), (0, 1))
    merges = (jax.lax.scatter_add, jax.lax.scatter_add, jax.lax.scatter_max, jax.lax.scatter_max)
    changes = zip(merges, places.cells, (weight * ratio, weight, weight, inhibition), strict=True)
    cells = Cells(*(merge(layer, start, new, window, mode="clip") for merge, layer, new in changes))
    near = Cells(*(jax.lax.dynamic_slice(layer, start, shape) for layer in cells))
    summary = _summarise(
        cell_odds(near, positions, task, config, fovea), near.weight == 0, positions, fovea
    )

    def write(whole: Array, part: Array) -> Array:
        return jax.lax.dynamic_update_slice(whole, part, (corner[1], corner[0], 0)[: whole.ndim])

    return Places(cells, jax.tree.map(write, places.blocks, summary))


def support_at(places: Places, position: Array, config: MemoryConfig, fovea: int) -> Array:
    """Where's accumulated log ratio in the cell at a position."""
    column, row = jnp.maximum((position + 0.5) // cell_side(fovea), 0).astype(int)
    return log_ratio(Cells(*(layer[row, column] for layer in places.cells)), config)
