"""What an agent is asked, and what it answers."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from fovea_jax.errors import FoveaError

NO_CUE = -1
TARGET_SIZES = (8, 16384)  # The least and the greatest that can be asked for, in pixels.
LEAST_ZOOM = 0.5  # Enlarging a picture further shows nothing more.
SIZES_IN_ONE_LOOK = 1.8  # The ratio of the largest target to the smallest that one zoom serves.


def checked_target_size(size: Any) -> tuple[float, float] | None:
    """One size, or the least and the greatest, as a pair. None stays None."""
    if size is None:
        return None
    sizes, (low, high) = np.ravel(size), TARGET_SIZES
    numbers = len(sizes) in (1, 2) and sizes.dtype.kind in "iuf"
    if not (numbers and low <= sizes[0] <= sizes[-1] <= high):
        raise FoveaError(
            f"A target size is one number of pixels from {low} to {high:,}, or two with the "
            f"smaller first, not {size!r}."
        )
    return float(sizes[0]), float(sizes[-1])


def known_value(value: Any) -> np.ndarray | None:
    """An array's value, so that it can be checked; or None while it is being traced."""
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))  # pyright: ignore[reportAttributeAccessIssue]
    return None if traced else np.asarray(value)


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
    target_size: tuple[float, float] | None = struct.field(pytree_node=False, default=None)
    """The least and the greatest size of a target, if known. An MNIST digit's size is 28."""
    start: Float[Array, "2"] | None = None
    """The first gaze, if it is not the scene's centre."""

    @classmethod
    def of(
        cls,
        image: Float[ArrayLike, "height width channels"],
        *,
        size: Int[ArrayLike, "2"] | None = None,
        cue: Int[ArrayLike, ""] = NO_CUE,
        many: Bool[ArrayLike, ""] = False,
        target_size: float | tuple[float, float] | None = None,
        start: Any = None,
    ) -> "Task":
        """The task of searching an image, of which only `size` counts if it was padded."""
        shape = np.shape(image)
        if len(shape) not in (2, 3) or not all(shape):
            raise FoveaError(f"An image is shaped (height, width, channels), not {shape}.")
        canvas = shape[1], shape[0]
        size = np.array(canvas) if size is None else size
        _check_size(known_value(size), canvas)
        _check_cue(known_value(cue))
        if start is not None:
            _check_start(known_value(start), canvas)
        return cls(
            jnp.asarray(size, jnp.int32),
            canvas,
            jnp.asarray(cue, jnp.int32),
            jnp.asarray(many, bool),
            target_size=checked_target_size(target_size),
            start=None if start is None else jnp.asarray(start, jnp.float32),
        )

    def first_zoom(self, fovea: int) -> float:
        """The zoom of the first look: 1, or the one that suits the smallest targets asked for."""
        if self.target_size is None:
            return 1.0
        least, greatest = self.target_size
        return max(min(greatest, SIZES_IN_ONE_LOOK * least) / fovea, LEAST_ZOOM)

    def needs_zoom(self, fovea: int) -> bool:
        """Whether targets may be of any size but the fovea's own."""
        return self.target_size != (fovea, fovea)


def _check_size(size: np.ndarray | None, canvas: tuple[int, int]) -> None:
    if size is None:
        return
    if (
        size.shape != (2,)
        or size.dtype.kind not in "iuf"
        or not ((size >= 1) & (size <= canvas)).all()
    ):
        raise FoveaError(f"size must be a (width, height) within {canvas}, not {size.tolist()}.")


def _check_start(start: np.ndarray | None, canvas: tuple[int, int]) -> None:
    if start is None:
        return
    is_pair = start.shape == (2,) and start.dtype.kind in "iuf"
    if not (is_pair and ((start >= -0.5) & (start < canvas)).all()):
        raise FoveaError(f"start must be an (x, y) within {canvas}, not {start.tolist()}.")


def _check_cue(cue: np.ndarray | None) -> None:
    if cue is not None and (cue.shape or cue.dtype.kind not in "iu" or cue < NO_CUE):
        raise FoveaError(
            f"A cue is the number of a class, or {NO_CUE} for any, not {cue.tolist()!r}. "
            "model.class_number(name) gives it."
        )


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
    extents: Float[Array, "*looks rows 2"] | None = None
    """The width and height of each target, from agents that estimate them."""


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
    zoom: Float[Array, "*looks"] | None = None
    """Of the next look. None keeps the zoom as it is."""
    extent: Float[Array, "*looks 2"] | None = None
    """The estimate of the target's width and height."""
