"""Gaze policies: functions, or callable pytrees, from a key and a belief to the next gaze."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from fovea_jax.geometry import centre, pixel_grid, squared_distance
from fovea_jax.models.belief.evidence import Belief
from fovea_jax.part import Part
from fovea_jax.task import Map

SECOND_LOOK_JITTER = 2.0  # In the fovea's samples. The same samples would give the same reading.
RANDOM_TRIES = 128


def expected_gain(key: PRNGKeyArray, belief: Belief) -> tuple[Array, Map]:
    """Look where most doubt should be removed: at a likely new place, or again at an unsure one."""
    prospects = belief.prospects
    best = prospects.gains.argmax()
    jitter = jax.random.uniform(key, (2,), minval=-SECOND_LOOK_JITTER, maxval=SECOND_LOOK_JITTER)
    zoom = 1 if prospects.zooms is None else prospects.zooms[best]
    gaze = prospects.positions[best] + jnp.where(prospects.read[best], zoom * jitter, 0)
    return jnp.clip(gaze, 0, belief.task.size - 1), belief.gain_map


def most_probable(key: PRNGKeyArray, belief: Belief) -> tuple[Array, Map]:
    """Look where the target most probably is, even if the fovea is already there."""
    return belief.prospects.positions[belief.prospects.probabilities.argmax()], belief.map


def stay(key: PRNGKeyArray, belief: Belief) -> tuple[Array, None]:
    """Make no saccade."""
    return belief.seen[0], None


class _Blind(Part):
    spacing: float = 16.0
    """The distance kept between looks, in pixels."""
    radius: float = float("inf")
    """Look no further than this from the centre, for displays whose targets lie within it."""

    def _allowed(self, places: Array, belief: Belief) -> Array:
        size = belief.task.size
        inside = ((places >= 0) & (places <= size - 1)).all(-1)
        return inside & (squared_distance(places, centre(size)) <= self.radius**2)


class RandomGaze(_Blind):
    """Look anywhere that is not near a recent look."""

    def __call__(self, key: PRNGKeyArray, belief: Belief) -> tuple[Array, None]:
        half = jnp.minimum((belief.task.size - 1) / 2, self.radius)
        offsets = jax.random.uniform(key, (RANDOM_TRIES, 2), minval=-half, maxval=half)
        places = centre(belief.task.size) + offsets
        room = squared_distance(places[:, None], belief.seen).min(1).clip(max=self.spacing**2)
        return places[jnp.where(self._allowed(places, belief), room, -1).argmax()], None


class RasterGaze(_Blind):
    """Read a lattice through the centre row by row, and begin again at its end."""

    spacing: float = struct.field(pytree_node=False, default=16.0)
    """It is static, since it sets how many places the lattice has."""

    def __call__(self, key: PRNGKeyArray, belief: Belief) -> tuple[Array, None]:
        across, down = (int(n / 2 / self.spacing) for n in belief.task.canvas)
        lattice = pixel_grid(2 * across + 1, 2 * down + 1).reshape(-1, 2) - [across, down]
        places = centre(belief.task.size) + self.spacing * lattice
        # Number the places in turn, but for the centre, which had the first look.
        rank = jnp.cumsum(self._allowed(places, belief) & lattice.any(1))
        chosen = places[(rank > (belief.looks - 1) % jnp.maximum(rank[-1], 1)).argmax()]
        return jnp.where(rank[-1] > 0, chosen, belief.seen[0]), None
