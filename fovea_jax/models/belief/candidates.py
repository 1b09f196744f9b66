"""The places that the fovea has read, each with What's evidence combined across looks.

A reading joins the candidate at its place and of its size, or else becomes a new one. With
g(d) = exp(-d² / (2 CENTRING²)) for a distance d from the gaze, and m for how well the zoom
suits the target:

- a candidate's position and size are means of its readings', weighted by g x m x P(target);
- its logits and its presence are means of theirs, weighted by g x m.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from fovea_jax.geometry import squared_distance
from fovea_jax.models.belief.evidence import Evidence
from fovea_jax.models.belief.sizes import BEST, COMFORTABLE
from fovea_jax.task import LEAST_ZOOM, Task

FEWEST, MOST = 8, 2048  # Rows.
NO_RIVAL = -1
FLOOR = 1e-6  # Added to weights, so that their sums can be divided by.
DOUBTFUL = -2.0  # Below this presence, a reading's offset and size soon mean nothing.
CENTRING = 0.18  # In sides of the fovea.
MISMATCH = (
    0.3  # m is a Gaussian, of this deviation, of the octaves by which a size is uncomfortable.
)
CONFIRMED = 0.4  # A candidate is trusted in full if this share of its visits have read it.
UNCONFIRMED = 0.1  # Visits of less weight than this say little either way.
SAME_SIZE = 0.65  # In octaves.
# Two readings are of one place within this share of a target's size. Where sizes are known, the
# share must be small enough to keep the digits of a number apart.
SAME_PLACE, SAME_SIZED_PLACE = 0.5, 0.24


class Candidates(NamedTuple):
    """Weighted means of readings. A row with no weight is free."""

    positions: Float[Array, "rows 2"]
    log_sizes: Float[Array, " rows"]
    """log2(size / the fovea's side), with the size in the scene's pixels."""
    log_extents: Float[Array, "rows 2"]
    logits: Float[Array, "rows classes"]
    presence: Float[Array, " rows"]
    support: Float[Array, " rows"]
    """Where's evidence for the place."""
    weight: Float[Array, " rows"]
    """A look straight at the place adds one."""
    match: Float[Array, " rows"]
    """The best m of its readings."""
    visits: Float[Array, " rows"]
    """Like `weight`, but it also counts the looks at it that read something else."""
    rival: Int[Array, " rows"]
    """The row of the strongest other candidate that claims the same ink."""


def no_candidates(task: Task, classes: int, fovea: float) -> Candidates:
    """Room for as many targets as could fit in the scene."""
    rows = min(max(int(task.canvas[0] * task.canvas[1] // fovea**2), FEWEST), MOST)
    pairs, zeros = jnp.zeros((rows, 2)), jnp.zeros(rows)
    logits, rival = jnp.zeros((rows, classes)), jnp.full(rows, NO_RIVAL, jnp.int32)
    return Candidates(pairs, zeros, pairs, logits, zeros, zeros, zeros, zeros, zeros, rival)


def _seen(evidence: Evidence) -> Array:
    return jax.nn.sigmoid(evidence.reading.presence - DOUBTFUL)


def reading_position(evidence: Evidence, task: Task) -> Float[Array, "2"]:
    """The place that a reading is about. Its offset means nothing if no target is there."""
    offset = evidence.scale * evidence.reading.offset * _seen(evidence)
    return jnp.clip(evidence.gaze + offset, 0, task.size - 1)


def _as_candidate(evidence: Evidence, position: Array, support: Array) -> Candidates:
    """One row, for this reading alone. Its weight is yet to be set."""
    reading, log_zoom, zero = evidence.reading, jnp.log2(evidence.scale), jnp.zeros(())
    log_size, log_extent, match = zero, jnp.zeros(2), zero + 1
    if reading.log_size is not None and reading.log_extent is not None:
        log_size = BEST + _seen(evidence) * (reading.log_size - BEST)
        log_extent = reading.log_extent
        match = jnp.exp(-0.5 * ((log_size - jnp.clip(log_size, *COMFORTABLE)) / MISMATCH) ** 2)
    return Candidates(
        position,
        log_size + log_zoom,
        log_extent + log_zoom,
        reading.logits,
        reading.presence,
        support,
        weight=zero,
        match=match,
        visits=zero,
        rival=jnp.int32(NO_RIVAL),
    )


def _row_for(
    candidates: Candidates, new: Candidates, radius: Array | float
) -> tuple[Int[Array, ""], Bool[Array, ""]]:
    """The row of the nearest candidate that is the same thing, or else the weakest; and which."""
    used = candidates.weight > 0
    alike = used & (abs(candidates.log_sizes - new.log_sizes) < SAME_SIZE)
    squared = jnp.where(alike, squared_distance(candidates.positions, new.positions), jnp.inf)
    known = squared.min() < radius**2
    weakest = jnp.where(used, candidates.presence, -jnp.inf).argmin()
    return jnp.where(known, squared.argmin(), weakest), known


def _centring(a: Array, b: Array, side: Array | float) -> Array:
    """g, for a fovea that spans `side` pixels."""
    return jnp.exp(-squared_distance(a, b) / (2 * (CENTRING * side) ** 2)) + FLOOR


def _combined(old: Candidates, new: Candidates, gaze: Array, side: Array | float) -> Candidates:
    """One row, from a candidate and a reading of it by a fovea that spans `side` pixels."""
    match = new.match + FLOOR**2
    old_pull = old.weight * (jax.nn.sigmoid(old.presence) + FLOOR)
    new_pull = _centring(gaze, new.positions, side) * match * (jax.nn.sigmoid(new.presence) + FLOOR)
    pull = new_pull / (old_pull + new_pull)
    position = old.positions + pull * (new.positions - old.positions)
    # The old readings count for less if the candidate has moved away from where they were.
    kept = old.weight * _centring(old.positions, position, side)
    added = _centring(gaze, position, side) * match
    share = added / (kept + added)
    return old._replace(
        positions=position,
        log_sizes=old.log_sizes + pull * (new.log_sizes - old.log_sizes),
        log_extents=old.log_extents + pull * (new.log_extents - old.log_extents),
        logits=old.logits + share * (new.logits - old.logits),
        presence=old.presence + share * (new.presence - old.presence),
        support=old.support + share * (new.support - old.support),
        weight=kept + added,
        match=jnp.maximum(old.match, new.match),
    )


def trust(candidates: Candidates) -> Float[Array, " rows"]:
    """How far to believe each one: less if no zoom suited it, or its visits read other things."""
    confirmed = (candidates.weight + UNCONFIRMED) / (CONFIRMED * candidates.visits + UNCONFIRMED)
    return candidates.match * jnp.minimum(confirmed, 1)


def _with_row(column: Array, row: Array, value: Array) -> Array:
    """`column.at[row].set(value)`, without the scatter that `vmap` would make of that."""
    is_row = jnp.expand_dims(jnp.arange(len(column)) == row, range(1, column.ndim))
    return jnp.where(is_row, value, column).astype(column.dtype)


def _with_rivals(candidates: Candidates, row: Array, fovea: int) -> Candidates:
    """Two candidates are rivals if either's centre lies within the other's ink."""
    positions, rival = candidates.positions, candidates.rival
    presence = jnp.minimum(candidates.presence, trust(candidates) * candidates.presence)
    half = fovea * 2 ** jnp.maximum(candidates.log_extents, candidates.log_extents[row]) / 2
    others = (candidates.weight > 0) & (jnp.arange(len(rival)) != row)
    overlaps = others & (abs(positions - positions[row]) < half).all(1)
    rival = jnp.where(rival == row, NO_RIVAL, rival)
    stronger = (rival == NO_RIVAL) | (presence[row] > presence[rival])
    strongest = jnp.where(
        overlaps.any(), jnp.where(overlaps, presence, -jnp.inf).argmax(), NO_RIVAL
    )
    rival = _with_row(jnp.where(overlaps & stronger, row, rival), row, strongest)
    return candidates._replace(rival=rival.astype(jnp.int32))


def add_reading(
    candidates: Candidates, evidence: Evidence, position: Array, support: Array, fovea: int
) -> Candidates:
    """Merge a reading into the candidate at its place, or else take the weakest row."""
    new, side = _as_candidate(evidence, position, support), fovea * evidence.scale
    sized = evidence.reading.log_size is not None
    radius = SAME_SIZED_PLACE * fovea * 2**new.log_sizes if sized else SAME_PLACE * side
    row, known = _row_for(candidates, new, radius)
    old = jax.tree.map(lambda column, own: jnp.where(known, column[row], own), candidates, new)
    combined = _combined(old, new, evidence.gaze, side)
    candidates = jax.tree.map(lambda column, own: _with_row(column, row, own), candidates, combined)
    if not sized:
        return candidates._replace(visits=candidates.weight)
    # A target too small to be magnified enough has still had its visit.
    suited = jnp.maximum(candidates.log_sizes - BEST, jnp.log2(LEAST_ZOOM)) - jnp.log2(
        evidence.scale
    )
    visit = _centring(evidence.gaze, candidates.positions, side) * jnp.exp(
        -0.5 * (suited / SAME_SIZE) ** 2
    )
    return _with_rivals(candidates._replace(visits=candidates.visits + visit), row, fovea)
