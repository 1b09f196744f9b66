"""The map of places that the fovea has not read yet.

Look t gives a cell the log likelihood ratio L_t of a target, with the weight
w_t = exp(-eccentricity / falloff). Looks share their clutter, so the cell's log ratio lies between
their mean and their sum:

    L = (sum w_t L_t / sum w_t) x n^persistence,    where n = sum w_t / max w_t counts the looks.

The odds of an unread target in the cell, supposing that it is of this octave, are

    (the cell's area / the scene's area) x exp(where_gain x L - inhibition).

A look rewrites only the cells in view, and a summary of their blocks. Decisions read the
summaries alone, so no step touches the whole of a large map.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax.dense import EXACT, merge_windows
from fovea_jax.geometry import pixel_grid, squared_distance
from fovea_jax.models.belief.config import MemoryConfig
from fovea_jax.models.belief.evidence import Evidence
from fovea_jax.models.belief.octaves import BLOCK, CELLS_PER_FOVEA, Octaves, cell_side, magnified
from fovea_jax.models.belief.sizes import BEST
from fovea_jax.task import Task

LIMIT = 30.0  # On log ratios, so that sums of their exponentials stay finite.
TINY = 1e-9  # A weight that counts as none.
# Lengths, in sides of the fovea.
FOVEAL_REACH = 0.16  # The deviation of the Gaussian over which one reading gathers the odds.
READ_RADIUS, TARGET_RADIUS = 0.3, 0.55  # What a look inhibits: about the gaze, and a target seen.
EXTENT_MARGIN = 0.08  # Around a target whose width and height are known.
# Inhibitions. Strong evidence can outweigh the first, but nothing outweighs the second.
READ_INHIBITION, TARGET_INHIBITION = 0.4 * LIMIT, 2 * LIMIT
SCATTERS: dict[Callable, Callable] = {
    jnp.add: jax.lax.scatter_add,
    jnp.maximum: jax.lax.scatter_max,
}


class Cells(NamedTuple):
    """Where's evidence about each cell, summed over looks with weights that fall with distance."""

    total: Float[Array, "rows columns"]
    weight: Float[Array, "rows columns"]
    best_weight: Float[Array, "rows columns"]
    inhibition: Float[Array, "rows columns"]
    """Taken from the log ratio wherever the fovea has been."""
    size_total: Float[Array, "rows columns"] | None
    """Of the log sizes, relative to the octave, where there are several octaves."""


class Blocks(NamedTuple):
    """The odds of a target in each block, and within the fovea's reach of its best place."""

    odds: Float[Array, "rows columns"]
    best_odds: Float[Array, "rows columns"]
    best_place: Float[Array, "rows columns 2"]
    """In the scene's pixels."""
    best_size: Float[Array, "rows columns"]
    """The log size of what seems to be there, relative to the octave."""
    unseen: Float[Array, "rows columns"]
    """The share of the block that no look has had in view."""


class Places(NamedTuple):
    """The fine maps of every octave, and their summary."""

    cells: Cells
    blocks: Blocks


def cell_positions(shape: tuple[int, ...], fovea: int, corner: Array | int = 0) -> Array:
    """The centres of a rectangle of cells, given its top-left cell's (column, row)."""
    return (jnp.asarray(pixel_grid(shape[1], shape[0])) + corner + 0.5) * cell_side(fovea) - 0.5


def log_ratio(cells: Cells, config: MemoryConfig) -> Array:
    """L, as at the head of this file."""
    looks = jnp.maximum(cells.weight / jnp.maximum(cells.best_weight, TINY), 1)
    mean = cells.total / jnp.maximum(cells.weight, TINY)
    return jnp.clip(mean * jnp.exp(config.persistence * jnp.log(looks)), -LIMIT, LIMIT)


def cell_odds(
    cells: Cells, positions: Array, size: Array, config: MemoryConfig, fovea: int
) -> Array:
    """The odds in each cell of a scene of this `size`. Before any look they sum to about one."""
    side = cell_side(fovea)
    inside = ((positions > -0.5) & (positions - side / 2 < jnp.maximum(size - 1, 0))).all(-1)
    exponent = jnp.clip(
        config.where_gain * log_ratio(cells, config) - cells.inhibition, -LIMIT, LIMIT
    )
    return jnp.where(inside, jnp.exp(exponent) * side**2 / size.prod(), 0)


def _by_block(x: Float[Array, "... height width"]) -> Float[Array, "... rows columns cells"]:
    *leading, height, width = x.shape
    x = x.reshape(*leading, height // BLOCK, BLOCK, width // BLOCK, BLOCK).swapaxes(-3, -2)
    return x.reshape(*leading, height // BLOCK, width // BLOCK, BLOCK**2)


def _within_reach(length: int) -> np.ndarray:
    """The Gaussian weights with which a reading at each cell of a row gathers the others' odds."""
    lag = (np.arange(length) - np.arange(length)[:, None]) / (FOVEAL_REACH * CELLS_PER_FOVEA)
    return np.where(abs(lag) < 3, np.exp(-0.5 * lag**2), 0).astype(np.float32)


def _summarise(cells: Cells, odds: Array, fovea: int) -> Blocks:
    """The blocks of a window. Places are from its own corner, which keeps the moments small."""
    x, y = jnp.moveaxis(cell_positions(odds.shape, fovea), -1, 0)
    moments = [odds, odds * x, odds * y]
    if cells.size_total is not None:
        moments.append(odds * (cells.size_total + TINY * BEST) / (cells.weight + TINY))
    down, across = (jnp.asarray(_within_reach(length)) for length in odds.shape)
    # These products carry coordinates, which an accelerator's default precision would round.
    gathered = jnp.matmul(down, jnp.stack(moments), precision=EXACT)
    gathered = _by_block(jnp.matmul(gathered, across, precision=EXACT))
    best = jnp.take_along_axis(gathered, gathered[0].argmax(-1)[None, ..., None], -1)[..., 0]
    # The best place is a choice, and has no useful gradient.
    means = jax.lax.stop_gradient(best[1:] / jnp.maximum(best[0], 1e-30))
    total = _by_block(odds).sum(-1)
    return Blocks(
        odds=total,
        best_odds=jnp.where(total > 0, best[0], 0),
        best_place=jnp.moveaxis(means[:2], 0, -1),
        best_size=jnp.zeros_like(total) if cells.size_total is None else means[2],
        unseen=_by_block((cells.weight == 0) & (odds > 0)).mean(-1),
    )


def empty_places(task: Task, octaves: Octaves, fovea: int) -> Places:
    """The maps before any look."""
    zeros, numbers = (
        jnp.zeros((BLOCK * octaves.shape[0], BLOCK * octaves.shape[1])),
        octaves.of_blocks(),
    )
    cells = Cells(zeros, zeros, zeros, zeros, zeros if len(octaves.zooms) > 1 else None)
    side, zooms = BLOCK * cell_side(fovea), octaves.zooms[numbers][..., None].astype(np.float32)
    corners = side * (pixel_grid(*octaves.shape[::-1]) - octaves.corners[numbers]).astype(
        np.float32
    )
    size = task.size / zooms
    extent = jnp.clip(size - corners, 0, side)
    odds = extent.prod(-1) / size.prod(-1)
    share_in_reach = 2 * np.pi * (FOVEAL_REACH * fovea / side) ** 2
    middles = magnified(corners + extent / 2 - 0.5, zooms)
    sizes, unseen = jnp.full(octaves.shape, BEST, odds.dtype), extent.prod(-1) / side**2
    return Places(cells, Blocks(odds, odds * share_in_reach, middles, sizes, unseen))


def flat_topped_bump(offsets: Float[Array, "... 2"], radius: Array | float) -> Array:
    """exp(-(distance / radius)^4): near 1 within the radius, and near 0 beyond it."""
    return jnp.exp(-(squared_distance(offsets / radius, jnp.zeros(2)) ** 2))


def _inhibition(offsets: Float[Array, "... 2"], evidence: Evidence, fovea: int) -> Array:
    """Of places at these offsets from the gaze, in the fovea's samples."""
    reading, read_radius, target_radius = evidence.reading, READ_RADIUS, TARGET_RADIUS
    saw_target = reading.presence > 0
    if reading.log_extent is not None:  # Spare the next digit of a number.
        target_radius = jnp.minimum(2**reading.log_extent / 2, TARGET_RADIUS) + EXTENT_MARGIN
        read_radius = jnp.where(saw_target, jnp.minimum(target_radius, READ_RADIUS), READ_RADIUS)
    read = READ_INHIBITION * flat_topped_bump(offsets, read_radius * fovea)
    target = TARGET_INHIBITION * flat_topped_bump(offsets - reading.offset, target_radius * fovea)
    return read + jnp.where(saw_target, target, 0)


def _scatter(merge: Callable, layer: Array, part: Array, start: Array) -> Array:
    """Merge without reading the old window first, which would make XLA copy the map on a CPU."""
    scatter = SCATTERS[merge]
    window = jax.lax.ScatterDimensionNumbers((0, 1), (), (0, 1))
    return scatter(layer, start, part.astype(layer.dtype), window, unique_indices=True, mode="clip")


def _merged(cells: Cells, start: Array, new: Cells) -> Cells:
    """The maps with a window of new evidence added in, at (row, column) `start`."""
    merges: Any = jax.tree.map(lambda _: jnp.add, cells)
    merges = merges._replace(best_weight=jnp.maximum)
    # With several octaves, looks at a whole small scene repeat Where's evidence, which would
    # outgrow one inhibition. So only a single map keeps the greatest, and not the sum.
    if new.size_total is None:
        merges = merges._replace(inhibition=jnp.maximum)
    return merge_windows(merges, cells, new, start, in_place=_scatter)


def update_places(
    places: Places,
    evidence: Evidence,
    task: Task,
    octaves: Octaves,
    config: MemoryConfig,
    fovea: int,
) -> Places:
    """Add Where's evidence to the look's own octave, and inhibit what the fovea has just read."""
    octave = octaves.nearest(evidence.scale)
    zoom, origin, counts = (jnp.asarray(column)[octave] for column in octaves[:3])

    # The window of whole blocks that holds the view. Its corner is counted in the shared array.
    side, reach = BLOCK * cell_side(fovea), max(evidence.view.reach, fovea)
    span = np.minimum(math.ceil(2 * reach / side) + 1, octaves.counts[0])
    first = ((magnified(evidence.gaze, 1 / zoom) + 0.5 - reach) // side).astype(int)
    corner = origin + jnp.clip(first, 0, jnp.maximum(counts - span, 0))
    corner = jnp.minimum(corner, np.array(octaves.shape[::-1]) - span)
    start, shape = BLOCK * corner[::-1], (BLOCK * int(span[1]), BLOCK * int(span[0]))
    own_blocks = pixel_grid(*span) + corner - origin
    own_blocks = ((own_blocks >= 0) & (own_blocks < counts)).all(-1)
    own_cells = own_blocks.repeat(BLOCK, 0).repeat(BLOCK, 1)

    positions = cell_positions(shape, fovea, BLOCK * (corner - origin))
    in_scene = magnified(positions, zoom)
    offsets = (in_scene - evidence.gaze) / evidence.scale
    ratio, visible = evidence.at(in_scene)
    eccentricity = jnp.sqrt(squared_distance(offsets, jnp.zeros(2)) + TINY)
    weight = jnp.where(visible & own_cells, jnp.exp(-eccentricity / config.falloff), 0)
    inhibition = jnp.where(own_cells, _inhibition(offsets, evidence, fovea), 0)
    size_total = None
    if places.cells.size_total is not None:
        size_total = weight * (evidence.sizes_at(in_scene) + jnp.log2(evidence.scale / zoom))
    cells = _merged(
        places.cells, start, Cells(weight * ratio, weight, weight, inhibition, size_total)
    )

    near = jax.tree.map(lambda layer: jax.lax.dynamic_slice(layer, start, shape), cells)
    summary = _summarise(near, cell_odds(near, positions, task.size / zoom, config, fovea), fovea)
    summary = summary._replace(
        best_place=magnified(summary.best_place + side * (corner - origin), zoom)
    )

    def own_part(whole: Array, part: Array) -> Array:
        """The window may overlap another octave's map, whose blocks stay as they are."""
        old = jax.lax.dynamic_slice(whole, (corner[1], corner[0], 0)[: whole.ndim], part.shape)
        return jnp.where(jnp.expand_dims(own_blocks, range(2, whole.ndim)), part, old)

    if len(octaves.zooms) > 1:
        summary = jax.tree.map(own_part, places.blocks, summary)
    return Places(cells, merge_windows(lambda _, new: new, places.blocks, summary, corner[::-1]))


def support_at(places: Places, position: Array, config: MemoryConfig, fovea: int) -> Array:
    """Where's accumulated log ratio in the cell at a position, in a map at zoom 1."""
    column, row = jnp.maximum((position + 0.5) // cell_side(fovea), 0).astype(int)
    return log_ratio(jax.tree.map(lambda layer: layer[row, column], places.cells), config)
