"""The places that the fovea has read, each with What's evidence combined across looks."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fovea_jax.geometry import squared_distance
from fovea_jax.models.belief.evidence import Evidence
from fovea_jax.task import Task

FEWEST, MOST = 8, 2048
# Lengths, in sides of the fovea.
SAME_PLACE, CENTRING = 0.5, 0.18


class Candidates(NamedTuple):
    """Weighted means of readings. A row with no weight is free."""

    positions: Float[Array, "rows 2"]
    logits: Float[Array, "rows classes"]
    presence: Float[Array, " rows"]
    support: Float[Array, " rows"]
    """Where's evidence for the place."""
    weight: Float[Array, " rows"]
    """A look straight at the place adds one."""


def no_candidates(task: Task, classes: int, fovea: int) -> Candidates:
    """Room for as many targets as could fit in the scene."""
    rows = min(max(task.canvas[0] * task.canvas[1] // fovea**2, FEWEST), MOST)
    return Candidates(jnp.zeros((rows, 2)), jnp.zeros((rows, classes)), *jnp.zeros((3, rows)))


def reading_position(evidence: Evidence, task: Task) -> Float[Array, "2"]:
    """The place that a reading is about. Its offset means nothing if no target is there."""
    offset = evidence.reading.offset * jax.nn.sigmoid(evidence.reading.presence + 2)
    return jnp.clip(evidence.gaze + offset, 0, task.size - 1)


def add_reading(
    candidates: Candidates, evidence: Evidence, position: Array, support: Array, fovea: int
) -> Candidates:
    """Merge a reading into the candidate at its place, or else take the weakest row."""
    reading, used = evidence.reading, candidates.weight > 0
    distance = jnp.where(used, squared_distance(candidates.positions, position), jnp.inf)
    known = distance.min() < (SAME_PLACE * fovea) ** 2
    weakest = jnp.where(used, candidates.presence, -jnp.inf).argmin()
    row = jnp.where(known, distance.argmin(), weakest)
    old = jax.tree.map(lambda column: column[row], candidates)

    def nearness(a: Array, b: Array) -> Array:
        return jnp.exp(-squared_distance(a, b) / (2 * (CENTRING * fovea) ** 2)) + 1e-6

    # A reading moves the candidate, and counts about it, as far as it saw a target, well centred.
    old_pull = known * old.weight * (jax.nn.sigmoid(old.presence) + 1e-6)
    new_pull = nearness(evidence.gaze, position) * (jax.nn.sigmoid(reading.presence) + 1e-6)
    moved = old.positions + (position - old.positions) * new_pull / (old_pull + new_pull)
    kept, added = (
        known * old.weight * nearness(old.positions, moved),
        nearness(evidence.gaze, moved),
    )
    share = added / (kept + added)
    new = Candidates(
        moved,
        old.logits + share * (reading.logits - old.logits),
        old.presence + share * (reading.presence - old.presence),
        old.support + share * (support - old.support),
        kept + added,
    )
    return jax.tree.map(lambda column, value: column.at[row].set(value), candidates, new)
