"""The human agent: it predicts with the map that `terms.py` defines, and draws its gazes."""

from typing import ClassVar, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from fovea_jax.abilities import Abilities
from fovea_jax.geometry import ASSUMED_DEGREES
from fovea_jax.models.human.config import Term
from fovea_jax.models.human.eye import FINE_THING, MATCH_GAIN
from fovea_jax.models.human.terms import REMEMBERED, History, Terms, term_values
from fovea_jax.part import Part
from fovea_jax.people.cells import ACROSS, cell_middles, cell_side, cells_inside
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import Decision, Map, Task

TERMS: tuple[str, ...] = get_args(Term)
OUTSIDE = -1e4  # The log probability of a cell beyond the picture.
MOST_SACCADES = 12  # After these it gives up, as the people of Interiors had to.
RECOGNISED, REACH = 0.45, 1.5
"""It reports the target once it looks within REACH cells of a thing score above RECOGNISED."""


class HumanAgent(Part):
    """A decision's maps are `gaze`, and each term by itself."""

    search: Terms
    """Used once the sensor has been shown a target."""
    viewing: Terms
    kept: Bool[ArrayLike, " terms"]
    """Whether each of `TERMS` counts."""
    pixels_per_degree: Float[ArrayLike, ""]
    """0 if they are not known."""
    search_gains: Float[ArrayLike, " terms"]
    """The weight of each term in drawing a search's saccades."""

    constants: ClassVar[tuple[str, ...]] = ("pixels_per_degree", "search_gains")
    abilities: ClassVar[Abilities] = Abilities(predicts_fixations=True)

    def init(self, key: PRNGKeyArray, task: Task) -> History:
        """No fixation yet."""
        return History(task.size, jnp.int32(0), jnp.zeros((REMEMBERED, 2), jnp.float32))

    def step(self, key: PRNGKeyArray, state: History, glimpse: Glimpse) -> tuple[History, Decision]:
        """Remember this fixation, and draw the next: a cell, then any point in it."""
        size, gazes = state.size, jnp.concatenate([glimpse.gaze[None], state.gazes[:-1]])
        history, token = History(size, state.fixations + 1, gazes), self.search.object_maps.shape[1]
        known = jnp.asarray(self.pixels_per_degree)
        degrees_per_pixel = 1 / jnp.where(known > 0, known, size.max() / ASSUMED_DEGREES)
        has_target = len(glimpse.features) > token
        terms = self.search if has_target else self.viewing
        values = term_values(terms, history, glimpse.features, degrees_per_pixel)
        values = {name: jnp.asarray(self.kept)[TERMS.index(name)] * v for name, v in values.items()}
        gains = jnp.asarray(self.search_gains) if has_target else jnp.ones(len(TERMS))
        wishes = sum(gains[TERMS.index(name)] * value for name, value in values.items())
        values["gaze"] = jnp.stack([*values.values()]).sum(0)

        # A cell that the picture's edge cuts is the part of it that is inside.
        half, inside = cell_side(size) / 2, cells_inside(size)
        lower = (cell_middles(size) - half).clip(0, size - 1)
        upper = (cell_middles(size) + half).clip(0, size - 1)
        maps = {
            name: Map((lower + upper) / 2, _normalised(value.reshape(ACROSS, ACROSS), inside))
            for name, value in values.items()
        }
        cell_key, point_key = jax.random.split(key)
        cell = jax.random.categorical(cell_key, jnp.where(inside.ravel(), wishes, OUTSIDE))
        corners = lower.reshape(-1, 2)[cell], upper.reshape(-1, 2)[cell]
        gaze = jax.random.uniform(point_key, (2,), jnp.float32, *corners)

        presence, position = jnp.float32(0), glimpse.gaze
        if has_target:
            presence, position = _recognition(glimpse.features[token + FINE_THING], glimpse, size)
        stop = (presence > 0.5) | (history.fixations > MOST_SACCADES)
        return history, Decision(gaze, jnp.ones(1), position, stop, presence, maps=maps)


def _normalised(values: Array, inside: Array) -> Array:
    return jax.nn.log_softmax(jnp.where(inside, values, OUTSIDE), (0, 1))


def _recognition(things: Array, glimpse: Glimpse, size: Array) -> tuple[Array, Array]:
    """How sure the agent is that the target is by its gaze, and where. No fit reads this."""
    middles = cell_middles(size).reshape(-1, 2)
    is_near = (abs(middles - glimpse.gaze) <= REACH * cell_side(size)).all(1)
    scores = jnp.where(is_near & cells_inside(size).ravel(), things.astype(jnp.float32), -1)
    return jax.nn.sigmoid(MATCH_GAIN * (scores.max() - RECOGNISED)), middles[scores.argmax()]
