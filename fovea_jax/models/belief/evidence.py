"""What passes between the belief agent's parts: evidence in, belief out."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fovea_jax.models.belief.networks import Reading
from fovea_jax.models.belief.views import View
from fovea_jax.task import Map, Reports, Task


class Evidence(struct.PyTreeNode):
    """What the two pathways made of one look."""

    gaze: Float[Array, "2"]
    reading: Reading
    log_ratios: Float[Array, "rows columns"]
    """Where's log likelihood ratio of a target, for each place in the view."""
    view: View = struct.field(pytree_node=False)

    def at(
        self, positions: Float[Array, "... 2"]
    ) -> tuple[Float[Array, "..."], Bool[Array, "..."]]:
        """Where's evidence about places in the scene, and whether they were in view."""
        row, column, visible = self.view.locate(positions - self.gaze)
        closed = jnp.concatenate([self.log_ratios, self.log_ratios[:, :1]], 1)
        return jax.scipy.ndimage.map_coordinates(closed, [row, column], 1, "nearest"), visible


class Prospects(NamedTuple):
    """Places worth a look: the best of each part of the scene, and each place already read."""

    positions: Float[Array, "n 2"]
    probabilities: Float[Array, " n"]
    """That a target is within the fovea's reach of the place."""
    gains: Float[Array, " n"]
    """The doubt that a look there is expected to remove."""
    read: Bool[Array, " n"]
    """Whether the fovea has been there."""


class Belief(NamedTuple):
    """What the agent holds to be so. Parts that nothing uses are never computed under `jit`."""

    task: Task
    looks: Int[Array, ""]
    seen: Float[Array, "recent 2"]
    """The latest gazes, newest first. The first gaze fills the rows not yet used."""
    probabilities: Float[Array, " classes"]
    presence: Float[Array, ""]
    position: Float[Array, "2"]
    reports: Reports
    doubt: Float[Array, ""]
    """The chance of an error that more looks could still remove."""
    prospects: Prospects
    map: Map
    """Where the target is, supposing that there is one."""
    gain_map: Map
    """Where there is doubt to remove."""


class Memory(Protocol):
    """A hashable object that accumulates evidence."""

    def init(self, task: Task) -> Any:
        """The state before the first look."""
        ...

    def update(self, state: Any, evidence: Evidence) -> Any:
        """Take in one look."""
        ...

    def read(self, state: Any) -> Belief:
        """Say what the evidence so far implies."""
        ...


Policy = Callable[[PRNGKeyArray, Belief], tuple[Float[Array, "2"], Map | None]]
"""Chooses the next gaze. If it works from a map, it also returns that distribution over gaze."""

StoppingRule = Callable[[Belief], Bool[Array, ""]]
