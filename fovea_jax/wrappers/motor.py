"""Motor noise: a function from agent to agent."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from fovea_jax.errors import FoveaError
from fovea_jax.loop import Agent
from fovea_jax.part import Part
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import Decision, Task, known_value


class Imprecise(Part):
    """Any agent, whose saccades miss. Its next glimpse tells it where they landed."""

    agent: Agent
    share: Float[ArrayLike, ""]
    floor: Float[ArrayLike, ""]
    acts_after_controls: ClassVar = True

    def init(self, key: PRNGKeyArray, task: Task) -> tuple[Array, Any]:
        """Keep the scene's size beside the inner agent's state."""
        return task.size, self.agent.init(key, task)

    def step(self, key: PRNGKeyArray, state: Any, glimpse: Glimpse) -> tuple[Any, Decision]:
        """The inner agent's decision, with the gaze where the saccade lands."""
        size, inner = state
        # The inner agent keeps its key, so no noise means the very same search.
        inner, decision = self.agent.step(key, inner, glimpse)
        deviation = self.floor + self.share * jnp.linalg.norm(decision.gaze - glimpse.gaze)
        miss = deviation * jax.random.normal(jax.random.fold_in(key, 2**31 - 1), (2,))
        return (size, inner), decision._replace(gaze=jnp.clip(decision.gaze + miss, 0, size - 1))


def with_motor_noise(agent: Agent, *, share: float = 0.1, floor: float = 0.0) -> Imprecise:
    """Add Gaussian scatter along each axis: `floor` pixels, plus `share` of the amplitude."""
    values = known_value([share, floor])
    if values is not None and not all(0 <= value < jnp.inf for value in values):
        raise FoveaError(f"Motor noise must be 0 or more, not share={share}, floor={floor}.")
    return Imprecise(agent, jnp.float32(share), jnp.float32(floor))
