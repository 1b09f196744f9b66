"""Controls: any agent, with something else in charge of its gaze."""

from typing import Any, get_args

import jax
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from fovea_jax.abilities import Abilities, abilities_of
from fovea_jax.config import Control
from fovea_jax.errors import FoveaError
from fovea_jax.loop import Agent
from fovea_jax.models.model import Model
from fovea_jax.part import Part, with_field
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import Decision, Task


class Oracle(Part):
    """Any agent, with every saccade sent to the target. The inner agent is not told why."""

    agent: Agent

    @property
    def abilities(self) -> Abilities:
        """The inner agent's, and a need for the truth."""
        return abilities_of(self.agent)._replace(needs_truth=True)

    def init(self, key: PRNGKeyArray, task: Task) -> tuple[Array, Any]:
        """Keep the truth apart from the inner agent's state."""
        if task.truth is None:
            raise FoveaError("Oracle gaze needs the target's position in `task.truth`.")
        return task.truth, self.agent.init(key, task.replace(truth=None))

    def step(self, key: PRNGKeyArray, state: Any, glimpse: Glimpse) -> tuple[Any, Decision]:
        """The inner agent's decision, with another gaze."""
        truth, inner = state
        inner, decision = self.agent.step(key, inner, glimpse)
        return (truth, inner), decision._replace(gaze=truth)


class Undirected(Part):
    """Any agent, with its saccades sent anywhere in the scene, or not made at all."""

    agent: Agent
    move: bool = struct.field(pytree_node=False)

    def init(self, key: PRNGKeyArray, task: Task) -> tuple[Array, Any]:
        """Keep the scene's size beside the inner agent's state."""
        return task.size, self.agent.init(key, task)

    def step(self, key: PRNGKeyArray, state: Any, glimpse: Glimpse) -> tuple[Any, Decision]:
        """The inner agent's decision, with another gaze."""
        (size, inner), (key, gaze_key) = state, jax.random.split(key)
        inner, decision = self.agent.step(key, inner, glimpse)
        gaze = jax.random.uniform(gaze_key, (2,)) * (size - 1) if self.move else glimpse.gaze
        return (size, inner), decision._replace(gaze=gaze)


def with_control(model: Model, name: str) -> Model:
    """A model with the same What, and a `Control` in charge of its gaze.

    The control goes beneath motor noise, and any other wrapper that sets `acts_after_controls`, so
    the order in which they are added does not matter. It replaces a control that wraps the agent.
    """
    if name not in (names := get_args(Control)):
        raise FoveaError(f"There is no control {name!r}. Use one of: {', '.join(names)}.")

    def controlled(agent: Any) -> Agent:
        if isinstance(agent, Oracle | Undirected):
            return controlled(agent.agent)
        if getattr(agent, "acts_after_controls", False):
            return with_field(agent, "agent", controlled(agent.agent))
        if name == "oracle":
            return Oracle(agent)
        if (own_form := model.recipe.control(name, agent, model.spec)) is not None:
            return own_form
        if name in ("random", "no-saccade"):
            return Undirected(agent, move=name == "random")
        other = "photo" if name == "scan" else "belief"
        raise FoveaError(f"This agent has no {name} control. Use a model with one, like {other}.")

    return model.replace(agent=controlled(model.agent))
