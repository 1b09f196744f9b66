"""What every sensor offers, and what an agent gets from it."""

from typing import Any, NamedTuple, Protocol

from jaxtyping import Array, Float, Int


class Glimpse(NamedTuple):
    """Everything that an agent sees in one look."""

    gaze: Float[Array, "2"]
    """Where the look was really taken."""
    fovea: Float[Array, "side side channels"] | None
    """Full-resolution pixels about the gaze, if the sensor has a fovea."""
    features: Float[Array, "..."]
    """The wide, coarse view."""
    zoom: Float[Array, ""] | None = None
    """The scene's pixels for each of the fovea's, if the look was taken at a zoom."""
    extras: Any = None
    """The sensor's own arrays, for an agent that knows it."""


class Sensor(Protocol):
    """A pytree that prepares an image once, then gives a glimpse for any gaze.

    One that can zoom has a true attribute `zooms`, the side of its fovea as `fovea`, and a third
    argument to `look`. A look at zoom 2 is like a plain look at a picture of half the size.
    A noisy one has a true attribute `noisy`, and its `look` is given a fresh `key`.
    """

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> Any:
        """Build the scene. `size` is the true (width, height) of an image that was padded."""
        ...

    def look(self, scene: Any, gaze: Float[Array, "2"]) -> Glimpse:
        """Take one glimpse."""
        ...
