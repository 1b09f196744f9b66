"""What passes between the belief agent's parts: evidence in, belief out."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fovea_jax.dense import interpolate
from fovea_jax.geometry import squared_distance
from fovea_jax.models.belief.networks import Reading
from fovea_jax.models.belief.sizes import BEST
from fovea_jax.models.belief.views import View
from fovea_jax.task import Map, Reports, Task


class Evidence(struct.PyTreeNode):
    """What the two pathways made of one look."""

    gaze: Float[Array, "2"]
    reading: Reading
    log_ratios: Float[Array, "rows columns"]
    """Where's log likelihood ratio of a target, for each place in the view."""
    view: View = struct.field(pytree_node=False)
    log_sizes: Float[Array, "rows columns"] | None = None
    """The relative size of what Where sees at each place, if it estimates sizes."""
    zoom: Float[Array, ""] | None = None
    """Of the look, if it was taken at a zoom."""

    @property
    def scale(self) -> Array | float:
        """The scene's pixels for each of the fovea's samples."""
        return 1.0 if self.zoom is None else self.zoom

    def _interpolated(self, values: Array, positions: Array) -> tuple[Array, Array]:
        row, column, visible = self.view.locate((positions - self.gaze) / self.scale)
        closed = jnp.concatenate([values, values[:, :1]], 1)  # A ring's last place is by its first.
        return interpolate(closed, column, row, outside="nearest"), visible

    def at(
        self, positions: Float[Array, "... 2"]
    ) -> tuple[Float[Array, "..."], Bool[Array, "..."]]:
        """Where's evidence about places in the scene, and whether they were in view."""
        return self._interpolated(self.log_ratios, positions)

    def sizes_at(self, positions: Float[Array, "... 2"]) -> Float[Array, "..."]:
        """Where's relative sizes at places in the scene. Without any, those that suit the look."""
        if self.log_sizes is None:
            return jnp.full(positions.shape[:-1], BEST)
        return self._interpolated(self.log_sizes, positions)[0]

    def near(self, position: Float[Array, "2"], deviation: float) -> Float[Array, ""]:
        """Where's log ratio for a target about a position, give or take `deviation` samples."""
        offsets, area = self.view.places()
        squared = squared_distance(offsets, (position - self.gaze) / self.scale)
        log_prior = jax.nn.log_softmax(jnp.log(area) - squared / (2 * deviation**2), (0, 1))
        return jax.nn.logsumexp(log_prior + self.log_ratios)


class Prospects(NamedTuple):
    """Places worth a look: the best of each part of the scene, and each place already read."""

    positions: Float[Array, "n 2"]
    probabilities: Float[Array, " n"]
    """That a target is within the fovea's reach of the place."""
    gains: Float[Array, " n"]
    """The doubt that a look there is expected to remove."""
    read: Bool[Array, " n"]
    """Whether the fovea has been there."""
    zooms: Float[Array, " n"] | None = None
    """The zoom at which to look there. A saccade takes that of the prospect at which it aims."""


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
    extent: Float[Array, "2"] | None = None
    """The target's width and height."""


class Memory(Protocol):
    """A pytree, or a hashable object, that accumulates evidence."""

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
