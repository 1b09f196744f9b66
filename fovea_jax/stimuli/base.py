"""What every source of displays offers."""

from typing import NamedTuple, Protocol

from jaxtyping import Array, Float, Int, PRNGKeyArray

NO_LABEL = -1


class Display(NamedTuple):
    """An image and the truth about it."""

    image: Float[Array, "height width channels"]
    size: Int[Array, "2"]
    """The true (width, height). Pixels beyond it are padding."""
    positions: Float[Array, "targets 2"]
    """Each target's centre."""
    labels: Int[Array, " targets"]
    """Each target's class, or -1 where there is no target."""
    extents: Float[Array, "targets 2"] | None = None
    """The width and height of each target's ink, if the source knows them."""
    frames: Float[Array, " targets"] | None = None
    """Each target's size: the side of the square picture that holds it, as 28 is for MNIST."""


class Source(Protocol):
    """A pytree that makes displays as a pure function of a key."""

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Make one display. `item` picks its first target from the data; by default, at random."""
        ...
