"""RetinotopicNet as an agent."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fovea_jax.abilities import Abilities
from fovea_jax.config import LogPolarConfig
from fovea_jax.geometry import log_polar_offsets, log_polar_zoom
from fovea_jax.models.retinotopic.networks import EARLY_SIDE, RetinotopicNet
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import Decision, Map, Task

SHARPNESS = 2.0  # Keeps the expected position near the highest peak, not between two peaks.


class RetinotopicState(NamedTuple):
    """What the agent keeps."""

    size: Int[Array, "2"]
    looks: Int[Array, ""]
    hidden: Float[Array, "turns hidden"]


class Logits(NamedTuple):
    """The extras in this agent's decisions."""

    greedy: Float[Array, "*looks turns classes"]
    """From this look alone."""
    aggregate: Float[Array, "*looks turns classes"]
    """From the RNN."""


class RetinotopicAgent(struct.PyTreeNode):
    """Classifies a log-polar patch, and saccades to the localiser's expected position.

    The RNN gathers the looks that follow a saccade. Before any, the answer is the greedy one.
    """

    network: RetinotopicNet
    grid: LogPolarConfig = struct.field(pytree_node=False)
    upright: float = struct.field(pytree_node=False, default=0.0)
    """The prior's share for an upright picture. The rest is spread over all turns."""
    half_turns: bool = struct.field(pytree_node=False, default=False)
    """Also try the turns halfway between the network's own. Training does without them."""
    saccades: int = struct.field(pytree_node=False, default=4)
    """How many it was trained to make."""

    @property
    def abilities(self) -> Abilities:
        """It never stops by itself."""
        return Abilities(saccades=self.saccades)

    @property
    def turns(self) -> int:
        """How many turns of the picture it considers."""
        return self.network.turns * (1 + self.half_turns)

    def init(self, key: PRNGKeyArray, task: Task) -> RetinotopicState:
        """An empty memory."""
        hidden = jnp.zeros((self.turns, len(self.network.recurrent)))
        return RetinotopicState(task.size, jnp.int32(0), hidden)

    def aim(self, early: Array, gaze: Array, size: Array) -> tuple[Float[Array, "2"], Map]:
        """The spatial soft-argmax, and the softmax beneath it.

        It averages Cartesian offsets: a mean of angles would be wrong across the seam.
        """
        blocks = (EARLY_SIDE, self.grid.angles // EARLY_SIDE, EARLY_SIDE, -1, 2)
        offsets = log_polar_offsets(self.grid).reshape(blocks).mean((1, 3))
        places = gaze + log_polar_zoom(self.grid, size) * offsets
        logits = self.network.localise(early)
        expected = (jax.nn.softmax(SHARPNESS * logits, None)[..., None] * places).sum((0, 1))
        return jnp.clip(expected, 0, size - 1), Map(places, jax.nn.log_softmax(logits, None))

    def step(
        self, key: PRNGKeyArray, state: RetinotopicState, glimpse: Glimpse
    ) -> tuple[RetinotopicState, Decision]:
        """It never says stop: the caller sets the number of saccades."""
        network = self.network
        early = network.early(glimpse.features)
        gaze, gaze_map = self.aim(early, glimpse.gaze, state.size)
        views = [early, jnp.roll(early, -1, 0)][: 1 + self.half_turns]
        description = jax.vmap(network.describe, out_axes=1)(jnp.stack(views))
        description = description.reshape(self.turns, -1)
        hidden = network.remember(state.hidden, description)
        logits = Logits(network.classify(jax.nn.relu(description)), network.classify(hidden))
        prior = (1 - self.upright) / self.turns + self.upright * jnp.eye(self.turns, 1)
        return RetinotopicState(state.size, state.looks + 1, hidden * (state.looks > 0)), Decision(
            gaze=gaze,
            probabilities=jax.nn.softmax(logits.aggregate + jnp.log(prior), None).sum(0),
            position=gaze,
            stop=jnp.bool_(False),
            extras=logits,
            maps={"gaze": gaze_map},
        )
