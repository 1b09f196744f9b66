"""RetinotopicNet as an agent.

Its next gaze is the mean of the early layer's places, weighted by `softmax(SHARPNESS * logits)`.
Its answer sums over the turns that the picture may have:

    P(class) is proportional to the sum over turns of prior(turn) * exp(logit[turn, class]).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange, reduce
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fovea_jax.abilities import Abilities
from fovea_jax.config import LogPolarConfig
from fovea_jax.geometry import log_polar_offsets, log_polar_zoom
from fovea_jax.models.retinotopic.networks import EARLY_SIDE, RetinotopicNet
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import Decision, Map, Task

SHARPNESS = 2.0
"""Keeps the expected position near the highest peak, and not between two peaks."""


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
        return 2 * self.network.turns if self.half_turns else self.network.turns

    def init(self, key: PRNGKeyArray, task: Task) -> RetinotopicState:
        """An empty memory."""
        hidden = jnp.zeros((self.turns, len(self.network.recurrent)))
        return RetinotopicState(task.size, jnp.int32(0), hidden)

    def aim(self, early: Array, gaze: Array, size: Array) -> tuple[Float[Array, "2"], Map]:
        """The spatial soft-argmax, and the softmax beneath it.

        It averages Cartesian offsets: a mean of angles would be wrong across the seam.
        """
        # A cell of the early layer lies at the mean of the samples that it covers.
        pattern = "(angle a) (radius r) xy -> angle radius xy"
        samples = log_polar_offsets(self.grid)
        offsets = reduce(samples, pattern, "mean", angle=EARLY_SIDE, radius=EARLY_SIDE)
        places = gaze + log_polar_zoom(self.grid, size) * offsets
        logits = self.network.localise(early)
        weights = jax.nn.softmax(SHARPNESS * logits, axis=None)
        expected = (weights[..., None] * places).sum((0, 1))
        return jnp.clip(expected, 0, size - 1), Map(places, jax.nn.log_softmax(logits, axis=None))

    def _describe(self, early: Array) -> Float[Array, "turns hidden"]:
        """The network's turns lie two early rows apart. A shift of one row gives those between."""
        views = [early, jnp.roll(early, -1, axis=0)] if self.half_turns else [early]
        descriptions = jax.vmap(self.network.describe, out_axes=1)(jnp.stack(views))
        return rearrange(descriptions, "turn view hidden -> (turn view) hidden")

    def _class_probabilities(self, logits: Float[Array, "turns classes"]) -> Array:
        is_upright = jnp.eye(self.turns, 1)  # A column that is 1 at the first turn.
        prior = (1 - self.upright) / self.turns + self.upright * is_upright
        return jax.nn.softmax(logits + jnp.log(prior), axis=None).sum(0)

    def step(
        self, key: PRNGKeyArray, state: RetinotopicState, glimpse: Glimpse
    ) -> tuple[RetinotopicState, Decision]:
        """It never says stop: the caller sets the number of saccades."""
        network = self.network
        early = network.early(glimpse.features)
        gaze, gaze_map = self.aim(early, glimpse.gaze, state.size)
        description = self._describe(early)
        hidden = network.remember(state.hidden, description)
        logits = Logits(
            greedy=network.classify(jax.nn.relu(description)), aggregate=network.classify(hidden)
        )
        # The first look was not aimed at anything, so the RNN forgets it.
        remembered = jnp.where(state.looks > 0, hidden, 0)
        return RetinotopicState(state.size, state.looks + 1, remembered), Decision(
            gaze=gaze,
            probabilities=self._class_probabilities(logits.aggregate),
            position=gaze,
            stop=jnp.bool_(False),
            extras=logits,
            maps={"gaze": gaze_map},
        )
