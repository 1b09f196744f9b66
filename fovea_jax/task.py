"""What an agent is asked, and what it answers."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

NO_CUE = -1


class Task(struct.PyTreeNode):
    """All that an agent is told before it looks."""

    size: Int[Array, "2"]
    """The scene's true (width, height)."""
    canvas: tuple[int, int] = struct.field(pytree_node=False)
    """A bound on `size` that is known when compiling, for memories to be shaped by."""
    cue: Int[Array, ""]
    """The class to seek, or -1 for any."""
    many: Bool[Array, ""]
    """Whether to find every target, rather than the one."""
    truth: Float[Array, "2"] | None = None
    """The target's position. Only the oracle control is handed it."""

    @classmethod
    def of(
        cls,
        image: Float[ArrayLike, "height width channels"],
        *,
        size: Int[ArrayLike, "2"] | None = None,
        cue: Int[ArrayLike, ""] = NO_CUE,
        many: Bool[ArrayLike, ""] = False,
    ) -> "Task":
        """The task of searching an image, of which only `size` counts if it was padded."""
        height, width, _ = jnp.shape(image)
        size = jnp.asarray((width, height) if size is None else size, jnp.int32)
        return cls(size, (width, height), jnp.asarray(cue, jnp.int32), jnp.asarray(many, bool))


class Map(NamedTuple):
    """A probability distribution over places."""

    positions: Float[Array, "... 2"]
    log_probabilities: Float[Array, "..."]


class Reports(NamedTuple):
    """The targets found so far, in a fixed number of rows."""

    labels: Int[Array, "*looks rows"]
    """-1 in unused rows."""
    positions: Float[Array, "*looks rows 2"]
    confidences: Float[Array, "*looks rows"]


class Decision(NamedTuple):
    """An agent's answer so far, and where it wants to look next."""

    gaze: Float[Array, "*looks 2"]
    probabilities: Float[Array, "*looks classes"]
    """Of each class, supposing that there is a target."""
    position: Float[Array, "*looks 2"]
    """The estimate of the target's centre."""
    stop: Bool[Array, "*looks"]
    presence: Float[ArrayLike, "*looks"] = 1.0
    """The probability that there is a target."""
    reports: Reports | None = None
    """From agents that can find several targets."""
    extras: Any = None
    """The agent's own arrays, of a size that does not grow with the scene."""
    maps: dict[str, Map] | None = None
    """`gaze`, from a policy that works from a map; `belief`, from an agent that keeps one."""
