"""The belief agent: it remembers, avoids what it has seen, and knows when to stop."""

from collections.abc import Callable
from typing import Any

from flax import struct
from jaxtyping import Array, PRNGKeyArray

from fovea_jax.abilities import Abilities
from fovea_jax.errors import FoveaError
from fovea_jax.models.belief.evidence import Evidence, Memory, Policy, StoppingRule
from fovea_jax.models.belief.networks import Reading, Sighting
from fovea_jax.models.belief.prospects import zoom_for
from fovea_jax.models.belief.stopping import Confident
from fovea_jax.models.belief.views import View
from fovea_jax.part import Part
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import Decision, Task


class BeliefAgent(Part):
    """Two pathways, a memory, a gaze policy and a stopping rule. Swap any with `replace`."""

    what: Callable[[Array], Reading]
    where: Callable[[Array], Array | Sighting]
    view: View = struct.field(pytree_node=False)
    memory: Memory
    policy: Policy
    stopping: StoppingRule

    @property
    def abilities(self) -> Abilities:
        """It seeks a cued class or every target, and at any size if its memory can hold that."""
        memory = getattr(self.memory, "memory", self.memory)
        return Abilities(cues=True, many=True, zooms=getattr(memory, "zooms", False))

    def with_confidence(self, confidence: float) -> "BeliefAgent":
        """The same agent, stopping at another confidence."""
        return self.replace(stopping=Confident(confidence))

    def init(self, key: PRNGKeyArray, task: Task) -> Any:
        """An empty memory."""
        return self.memory.init(task)

    def step(self, key: PRNGKeyArray, state: Any, glimpse: Glimpse) -> tuple[Any, Decision]:
        """Read, remember, and choose. The decision's extras are What's reading."""
        if glimpse.fovea is None:
            raise FoveaError("The belief agent needs a sensor that has a fovea.")
        if getattr(self.what, "channels", glimpse.fovea.shape[-1]) != glimpse.fovea.shape[-1]:
            own = self.what.channels  # pyright: ignore[reportFunctionMemberAccess]
            raise FoveaError(
                f"This agent reads {own} channel(s), but the image has {glimpse.fovea.shape[-1]}. "
                f"Convert it with as_image(image, channels={own})."
            )
        reading, seen = self.what(glimpse.fovea), self.where(glimpse.features)
        log_ratios, log_sizes = seen if isinstance(seen, Sighting) else (seen, None)
        evidence = Evidence(glimpse.gaze, reading, log_ratios, self.view, log_sizes, glimpse.zoom)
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
            zoom=zoom_for(gaze, belief.prospects),
            extent=belief.extent,
        )
