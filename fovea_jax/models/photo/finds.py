"""The things that the fovea has found, each with What's scores combined across looks.

A look proposes a box about each peak of What's kind scores, and those of Where's best things that
are in view. A box joins the find of its sort at its place, or else becomes a new one. Then every
find in view is scored again, so a second look can also refute it. Boxes and kind scores are means
over looks, weighted by how well each look shows the find:

    quality = exp(-log2(its size in the fovea / BEST_SIZE)² / (2 SIZE_TOLERANCE²))

That is multiplied by CUT_SHORT if the box reaches the fovea's edge.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fovea_jax.geometry import pixel_grid
from fovea_jax.task import LEAST_ZOOM

ROWS = 128
KIND_PEAKS, THING_PEAKS = 8, 4  # For each class, in one look.
OF_PEAK = 0.6  # A box holds the patches, joined to a peak, that have this share of its kind score.
BEST_SIZE, SIZE_TOLERANCE = 64.0, 1.0  # In the fovea's samples, and in octaves.
MARGIN = 0.5  # In patches. A box that reaches the fovea's edge may be a part of something larger.
CUT_SHORT = 0.1  # What such a look counts for.
FLOOR = 1e-4


class Window(NamedTuple):
    """The fovea, in the picture's pixels."""

    gaze: Float[Array, "2"]
    zoom: Float[Array, ""]
    side: int
    """In samples."""
    size: Int[Array, "2"]
    """The picture's."""

    def patches(self, count: int) -> tuple[Float[Array, "count count 2"], Array]:
        """The middle of each patch, and the side of one."""
        side = self.zoom * self.side / count
        return self.gaze + side * np.float32(pixel_grid(count, count) - (count - 1) / 2), side


class Finds(NamedTuple):
    """Boxes and their scores. A row with no weight is free."""

    labels: Int[Array, "*rows"]
    positions: Float[Array, "*rows 2"]
    extents: Float[Array, "*rows 2"]
    box_weight: Float[Array, "*rows"]
    kind: Float[Array, "*rows"]
    thing: Float[Array, "*rows"]
    """0 in a find of the kind."""
    weight: Float[Array, "*rows"]
    visits: Float[Array, "*rows"]
    """How many looks were aimed at it."""


class Boxes(NamedTuple):
    """Proposals. One that is not real has a kind score of minus infinity."""

    positions: Float[Array, "*boxes 2"]
    extents: Float[Array, "*boxes 2"]
    kind: Float[Array, "*boxes"]
    thing: Float[Array, "*boxes"]


def no_finds() -> Finds:
    """Free rows."""
    pairs, zeros = jnp.zeros((ROWS, 2), jnp.float32), jnp.zeros(ROWS, jnp.float32)
    return Finds(jnp.zeros(ROWS, jnp.int32), pairs, pairs + 1, zeros, zeros, zeros, zeros, zeros)


def best_zoom(extents: Float[Array, "... 2"], fovea: int) -> Array:
    """The zoom that gives a box the best size, or else fits a long one into the fovea."""
    by_size, by_length = jnp.sqrt(extents.prod(-1)) / BEST_SIZE, extents.max(-1) / (0.8 * fovea)
    return jnp.maximum(jnp.maximum(by_size, by_length), LEAST_ZOOM)


def _quality(positions: Array, extents: Array, window: Window, patch: Array) -> Array:
    """Of this look at each box. It is 0 for a box whose middle is out of view."""
    half = window.zoom * window.side / 2
    lower = jnp.maximum(positions - extents / 2 - MARGIN * patch, 0)
    upper = jnp.minimum(positions + extents / 2 + MARGIN * patch, window.size - 1)
    is_whole = ((lower >= window.gaze - half) & (upper <= window.gaze + half)).all(-1)
    octaves = jnp.log2(best_zoom(extents, window.side) / window.zoom)
    quality = jnp.where(is_whole, 1, CUT_SHORT) * jnp.exp(-0.5 * (octaves / SIZE_TOLERANCE) ** 2)
    return jnp.where((abs(positions - window.gaze) <= half).all(-1), quality + FLOOR, 0)


def _joined(seed: Bool[Array, "rows columns"], allowed: Bool[Array, "rows columns"]) -> Array:
    """The allowed patches that can be reached from the seed by steps to a side."""

    def spread(_: int, region: Array) -> Array:
        padded = jnp.pad(region, 1)
        beside = padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]
        return region | (beside & allowed)

    return jax.lax.fori_loop(0, len(seed), spread, seed)


def _in_picture(middles: Array, extents: Array, size: Array) -> tuple[Array, Array]:
    lower = jnp.clip(middles - extents / 2, -0.5, size - 1.5)
    upper = jnp.clip(middles + extents / 2, 0.5, size - 0.5)
    return (lower + upper) / 2, jnp.maximum(upper - lower, 1)


def _best_within(positions: Array, extents: Array, scores: Array, window: Window) -> Array:
    """The best kind score in each box. `scores` is one map, or a map for each box."""
    places, patch = window.patches(scores.shape[-1])
    reach = jnp.maximum(extents, patch)[:, None, None] / 2 + FLOOR
    within = (abs(places - positions[:, None, None]) <= reach).all(-1)
    return jnp.where(within, scores, 0).max((1, 2))


def kind_boxes(scores: Float[Array, "rows columns"], window: Window) -> Boxes:
    """About each peak, the rectangle that has the mean and the variance of its patches."""
    places, patch = window.patches(len(scores))

    def next_peak(left: Array, _: None) -> tuple[Array, Boxes]:
        remaining = jnp.where(left, scores, -jnp.inf)
        seed = jnp.arange(left.size).reshape(left.shape) == remaining.argmax()
        region = _joined(seed, left & (scores >= OF_PEAK * remaining.max()))
        weights = jnp.where(region, jnp.maximum(scores, FLOOR), 0)[..., None]
        middle = (weights * places).sum((0, 1)) / weights.sum()
        variance = (weights * (places - middle) ** 2).sum((0, 1)) / weights.sum()
        extent = jnp.sqrt(12 * variance + patch**2)  # A uniform spread of width w has w² / 12.
        used = region | (abs(places - middle) <= extent / 2 + patch / 2).all(-1)
        box = Boxes(*_in_picture(middle, extent, window.size), remaining.max(), jnp.float32(0))
        return left & ~used, box

    shows_picture = ((places > -patch / 2) & (places < window.size + patch / 2)).all(-1)
    return jax.lax.scan(next_peak, shows_picture, length=KIND_PEAKS)[1]


def thing_boxes(
    things: Array, middles: Array, extents: Array, scores: Array, window: Window
) -> Boxes:
    """Of Where's cells, those in view with the best thing scores, one for each place."""

    def next_peak(left: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        remaining = jnp.where(left, things, 0)
        best = remaining.argmax()
        return left & (abs(middles - middles[best]) > extents[best] / 2).any(-1), (
            best,
            remaining[best],
        )

    in_view = (abs(middles - window.gaze) <= window.zoom * window.side / 2).all(-1)
    best, thing = jax.lax.scan(next_peak, in_view, length=THING_PEAKS)[1]
    box = _in_picture(middles[best], extents[best], window.size)
    return Boxes(*box, jnp.where(thing > 0, _best_within(*box, scores, window), -jnp.inf), thing)


def holds_middle(finds: Finds, position: Array, extent: Array) -> Bool[Array, "... rows"]:
    """Whether a box holds each find's middle, or the find holds the box's."""
    apart = abs(finds.positions - position)
    return (apart <= finds.extents / 2).all(-1) | (apart <= extent / 2).all(-1)


def add_boxes(
    finds: Finds,
    strength: Array,
    proposals: tuple[Array, Boxes, Array],
    window: Window,
    patch: Array,
) -> tuple[Finds, Float[Array, " rows"]]:
    """Take in proposals: their labels, boxes and log odds.

    `strength` is the log odds of each row. A new box takes the place of the weakest, if it is
    stronger. A find takes at most one box from a look. Also returns the kind score of the box that
    each row took, or minus infinity.
    """

    def add(carry: tuple[Finds, Array, Array], proposal: tuple) -> tuple[tuple, None]:
        (finds, strength, taken), (label, (position, extent, kind, thing), log_odds) = (
            carry,
            proposal,
        )
        same = (finds.box_weight > 0) & (finds.labels == label) & ((finds.thing > 0) == (thing > 0))
        same &= holds_middle(finds, position, extent)
        is_known, free = same.any(), same & (taken == -jnp.inf)
        row = jnp.where(is_known, jnp.where(free, strength, -jnp.inf).argmax(), strength.argmin())
        is_kept = jnp.where(is_known, free.any() & (log_odds > -jnp.inf), log_odds > strength[row])
        old = jax.tree.map(lambda column: jnp.where(is_known, column[row], 0), finds)
        quality = _quality(position, extent, window, patch) + FLOOR
        # A thing's box does not depend on the look, so it keeps the one that matched best.
        share = jnp.where(thing > 0, thing > old.thing, quality / (old.box_weight + quality))
        new = old._replace(
            labels=label,
            thing=jnp.maximum(old.thing, thing),
            positions=old.positions + share * (position - old.positions),
            extents=old.extents + share * (extent - old.extents),
            box_weight=old.box_weight + quality,
        )
        row = jnp.where(is_kept, row, ROWS)  # A write past the end is dropped.
        finds = jax.tree.map(lambda column, cell: column.at[row].set(cell, mode="drop"), finds, new)
        strength = strength.at[row].max(log_odds, mode="drop")
        return (finds, strength, taken.at[row].set(kind, mode="drop")), None

    first = finds, strength, jnp.full_like(strength, -jnp.inf)
    (finds, _, taken), _ = jax.lax.scan(add, first, proposals)
    return finds, taken


def score_again(
    finds: Finds, taken: Array, scores: Float[Array, "classes rows columns"], window: Window
) -> Finds:
    """Add this look's kind score to each find in view.

    It is that of the box that the find took, or else the best in the middle half of its own.
    """
    _, patch = window.patches(scores.shape[-1])
    in_middle = _best_within(finds.positions, finds.extents / 2, scores[finds.labels], window)
    kind = jnp.where(taken > -jnp.inf, taken, in_middle)
    quality = _quality(finds.positions, finds.extents, window, patch)
    quality = jnp.where(finds.box_weight > 0, quality, 0)
    share = quality / jnp.maximum(finds.weight + quality, FLOOR)
    is_aimed_at = (abs(finds.positions - window.gaze) <= patch).all(-1)
    return finds._replace(
        kind=finds.kind + share * (kind - finds.kind),
        weight=finds.weight + quality,
        visits=finds.visits + is_aimed_at,
    )
