"""The belief agent: it remembers, avoids what it has seen, and knows when to stop."""

from collections.abc import Callable
from typing import Any, ClassVar

from flax import struct
from jaxtyping import Array, PRNGKeyArray

from fovea_jax.abilities import Abilities
from fovea_jax.models.belief.evidence import Evidence, Memory, Policy, StoppingRule
from fovea_jax.models.belief.networks import Reading
from fovea_jax.models.belief.stopping import Confident
from fovea_jax.models.belief.views import View
from fovea_jax.part import Part
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import Decision, Task


class BeliefAgent(Part):
    """Two pathways, a memory, a gaze policy and a stopping rule. Swap any with `replace`."""

    what: Callable[[Array], Reading]
    where: Callable[[Array], Array]
    view: View = struct.field(pytree_node=False)
    memory: Memory
    policy: Policy
    stopping: StoppingRule
    abilities: ClassVar = Abilities(cues=True, many=True)

    def with_confidence(self, confidence: float) -> "BeliefAgent":
        """The same agent, stopping at another confidence."""
        return self.replace(stopping=Confident(confidence))

    def init(self, key: PRNGKeyArray, task: Task) -> Any:
        """An empty memory."""
        return self.memory.init(task)

    def step(self, key: PRNGKeyArray, state: Any, glimpse: Glimpse) -> tuple[Any, Decision]:
        """Read, remember, and choose. The decision's extras are What's reading."""
        assert glimpse.fovea is not None
        reading = self.what(glimpse.fovea)
        evidence = Evidence(glimpse.gaze, reading, self.where(glimpse.features), self.view)
        state = self.memory.update(state, evidence)
        belief = self.memory.read(state)
        gaze, gaze_map = self.policy(key, belief)
        return state, Decision(
            gaze=gaze,
            probabilities=belief.probabilities,
            position=belief.position,
            stop=self.stopping(belief),
            presence=belief.presence,
            reports=belief.reports,
            extras=reading,
            maps={"belief": belief.map} | ({} if gaze_map is None else {"gaze": gaze_map}),
        )
