"""The photo agent: the belief agent, with other pathways and a limit on its looks."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from fovea_jax.errors import FoveaError
from fovea_jax.models.belief.agent import BeliefAgent
from fovea_jax.models.photo.eye import NO_EXAMPLES
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import Decision, Task

LOOKS_PER_REPORT = 2


def periphery_scores(features: Array) -> Array:
    """Where's scores are the glimpse's features, since `PhotoEye` computes them once a picture."""
    return features


class PhotoAgent(BeliefAgent):
    """Its `what` is None until it is given examples. A decision's extras are What's scores."""

    most_looks: int

    def init(self, key: PRNGKeyArray, task: Task) -> Any:
        """An empty memory, and a count of looks that even a forgetful memory cannot lose."""
        if self.what is None:
            raise FoveaError(NO_EXAMPLES)
        return task.many, jnp.int32(0), super().init(key, task)

    def step(self, key: PRNGKeyArray, state: Any, glimpse: Glimpse) -> tuple[Any, Decision]:
        """The belief agent's step. It also stops once its looks are spent."""
        many, looks, memory = state
        memory, decision = super().step(key, memory, glimpse)
        assert decision.reports is not None
        earned = jnp.where(many, LOOKS_PER_REPORT * (decision.reports.labels >= 0).sum(), 0)
        is_spent = looks + 1 >= self.most_looks + earned
        return (many, looks + 1, memory), decision._replace(stop=decision.stop | is_spent)
