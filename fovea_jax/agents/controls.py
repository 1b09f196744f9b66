"""Controls: the belief agent with one part taken away, or with the truth."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from fovea_jax.agents.belief import BeliefAgent
from fovea_jax.agents.model import Model
from fovea_jax.config import CONTROLS, BeliefConfig
from fovea_jax.control.memory import Forgetful, MapMemory
from fovea_jax.control.policies import RandomGaze, RasterGaze, most_probable, stay
from fovea_jax.control.views import LogPolarView
from fovea_jax.errors import FoveaError
from fovea_jax.loop import Agent
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import Decision, Task

SALIENCY_GAIN = 2.0


class Oracle(struct.PyTreeNode):
    """Any agent, with every saccade sent to the target. The inner agent is not told why."""

    agent: Agent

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


def wants_truth(agent: Agent | None) -> bool:
    """Whether this is the oracle, or wraps it as its `agent`."""
    return isinstance(agent, Oracle) or (
        agent is not None and wants_truth(getattr(agent, "agent", None))
    )


class Undirected(struct.PyTreeNode):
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


class Saliency(struct.PyTreeNode):
    """An untrained Where: each site's contrast energy, next to that of the rest of its ring."""

    inner: int = struct.field(pytree_node=False)

    def __call__(
        self, features: Float[Array, "rings azimuths ..."]
    ) -> Float[Array, "rows columns"]:
        energy = jnp.sqrt((features**2).sum((2, 3, 4)))[self.inner - 1 :]
        score = (energy - energy.mean(1, keepdims=True)) / (energy.std(1, keepdims=True) + 1e-9)
        return SALIENCY_GAIN * score.repeat(3, 0).repeat(3, 1)


def with_control(model: Model, name: str) -> Model:
    """A model with the same What, and one of `CONTROLS` in charge of its gaze."""
    agent, config = model.agent, model.config
    if name not in CONTROLS:
        raise FoveaError(f"There is no control {name!r}. Use one of: {', '.join(CONTROLS)}.")
    if name == "oracle":
        return model.replace(agent=Oracle(agent))
    if not (isinstance(agent, BeliefAgent) and isinstance(config, BeliefConfig)):
        if name in ("random", "no-saccade"):
            return model.replace(agent=Undirected(agent, move=name == "random"))
        raise FoveaError(f"The {name} control needs a belief model.")
    if name == "saliency":
        if not isinstance(agent.view, LogPolarView):
            raise FoveaError("The saliency control needs the log-polar retina.")
        memory = MapMemory(replace(config.memory, support=0), len(model.classes), config.fovea)
        return model.replace(agent=agent.replace(where=Saliency(agent.view.inner), memory=memory))
    spacing = config.fovea * 4 / 7
    radius = (
        config.display.max_offset if config.display.disc and config.fill != "mean" else float("inf")
    )
    parts = {
        "no-saccade": {"policy": stay},
        "random": {"policy": RandomGaze(spacing, radius)},
        "raster": {"policy": RasterGaze(spacing, radius)},
        "no-memory": {"policy": most_probable, "memory": Forgetful(agent.memory)},
    }
    return model.replace(agent=agent.replace(**parts[name]))
