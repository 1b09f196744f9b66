"""Controls: the belief agent with one part taken away."""

from dataclasses import replace

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from fovea_jax.errors import FoveaError
from fovea_jax.models.belief.agent import BeliefAgent
from fovea_jax.models.belief.config import BeliefConfig
from fovea_jax.models.belief.memory import Forgetful, MapMemory
from fovea_jax.models.belief.policies import RandomGaze, RasterGaze, most_probable, stay
from fovea_jax.models.belief.views import LogPolarView
from fovea_jax.models.recipe import Spec

SALIENCY_GAIN = 2.0


class Saliency(struct.PyTreeNode):
    """An untrained Where: each site's contrast energy, next to that of the rest of its ring."""

    inner: int = struct.field(pytree_node=False)

    def __call__(
        self, features: Float[Array, "rings azimuths ..."]
    ) -> Float[Array, "rows columns"]:
        energy = jnp.sqrt((features**2).sum((2, 3, 4)))[self.inner - 1 :]
        score = (energy - energy.mean(1, keepdims=True)) / (energy.std(1, keepdims=True) + 1e-9)
        return SALIENCY_GAIN * score.repeat(3, 0).repeat(3, 1)


def controlled(name: str, agent: BeliefAgent, spec: Spec[BeliefConfig]) -> BeliefAgent | None:
    """The agent with the same What, and that control in charge of its gaze."""
    config = spec.config
    if name == "saliency":
        if not isinstance(agent.view, LogPolarView):
            raise FoveaError("The saliency control needs the log-polar retina.")
        memory = MapMemory(
            replace(config.memory, support=0), len(spec.classes), config.fovea, config.zoom
        )
        return agent.replace(where=Saliency(agent.view.inner), memory=memory)
    spacing = config.fovea * 4 / 7
    in_disc = config.display.disc and not (config.backgrounds or config.has_table)
    radius = config.display.max_offset if in_disc else float("inf")
    parts = {
        "no-saccade": {"policy": stay},
        "random": {"policy": RandomGaze(spacing, radius)},
        "raster": {"policy": RasterGaze(spacing, radius)},
        "no-memory": {"policy": most_probable, "memory": Forgetful(agent.memory)},
    }
    return agent.replace(**parts[name]) if name in parts else None
