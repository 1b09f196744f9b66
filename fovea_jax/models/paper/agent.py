"""The What/Where agent of Daucé, Albiges and Perrinet (2020).

At each look, What gives each class a probability from the fovea. From the retina, Where predicts
the accuracy that What would have after a saccade to each collicular site. The agent saccades to the
site with the best prediction, and it stops once the expected gain in information is negative:

    gain = ln(best predicted accuracy) - ln(What's greatest probability).
"""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fovea_jax.geometry import centre
from fovea_jax.part import Part
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import Decision, Map, Task


class Prediction(NamedTuple):
    """The extras in this agent's decisions."""

    accuracy: Float[Array, "*looks sites"]
    """Where's prediction of What's accuracy after a saccade to each collicular site."""
    information_gain: Float[Array, "*looks"]
    """Equation 1: the log of the best predicted accuracy over What's top probability."""


class WhatWhere(Part):
    """Reads the fovea, and saccades to where it expects to read best. It has no memory."""

    what: Callable[[Array], Array]
    where: Callable[[Array], Array]
    accuracy_map: Float[Array, "shifts shifts"]
    """What's measured accuracy for each offset of the target from the gaze; Where's teacher."""
    sites: Float[Array, "sites 2"]
    """Each collicular site's offset from the gaze."""
    answers_before_planning: ClassVar = True
    constants: ClassVar = ("accuracy_map", "sites")

    def init(self, key: PRNGKeyArray, task: Task) -> Task:
        """The task is all that it keeps."""
        return task

    def step(self, key: PRNGKeyArray, state: Task, glimpse: Glimpse) -> tuple[Task, Decision]:
        """Stop when no saccade is expected to gain information."""
        assert glimpse.fovea is not None
        probabilities = jax.nn.softmax(self.what(glimpse.fovea))
        accuracy = jax.nn.sigmoid(self.where(glimpse.features))
        gain = jnp.log(accuracy.max() / probabilities.max())
        # A saccade stops short where the fovea would leave the scene.
        middle = centre(state.size)
        reach = jnp.maximum(middle - len(glimpse.fovea) // 2, 0)
        landings = jnp.clip(glimpse.gaze + self.sites, middle - reach, middle + reach)
        return state, Decision(
            gaze=landings[accuracy.argmax()],
            probabilities=probabilities,
            position=glimpse.gaze,
            stop=gain < 0,
            extras=Prediction(accuracy, gain),
            maps={"gaze": Map(landings, jnp.log(accuracy / accuracy.sum()))},
        )
