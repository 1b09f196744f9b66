"""What every source of displays offers."""

from typing import Any, NamedTuple, Protocol

from jaxtyping import Array, Float, Int, PRNGKeyArray

from fovea_jax.errors import FoveaError
from fovea_jax.task import known_value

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


def check_factor(
    name: str, level: Any, least: Any, greatest: Any, *, whole: bool = False, fix: str = ""
) -> None:
    """Refuse a level that is out of range. One that is being traced cannot be checked."""
    if (value := known_value(level)) is None:
        return
    is_number = value.dtype.kind in ("iu" if whole else "iuf")
    if not (is_number and ((value >= least) & (value <= greatest)).all()):
        wanted = f"a {'whole ' if whole else ''}number from {least:g} to {greatest:g}"
        raise FoveaError(f"{name} must be {wanted}, not {level}. {fix}".strip())
