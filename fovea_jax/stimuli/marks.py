"""A task as a noisy sensor is shown it: a black picture, with one white pixel at the target."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from fovea_jax.geometry import nearest
from fovea_jax.part import Part
from fovea_jax.stimuli.base import Display, Source


class Marks(Part):
    """Another source's trials, with each first target moved to the nearest of `places`.

    Under `jit` the other source's picture is never drawn, since nothing reads it.
    """

    source: Source
    places: Float[ArrayLike, "places 2"]
    target_side: float = struct.field(pytree_node=False)
    """An answer within half of this many pixels from the target names its place."""

    @property
    def pixels_read(self) -> int:
        """A batch is sized by this, rather than by the whole picture."""
        return len(jnp.asarray(self.places))

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Make one display."""
        display, places = self.source.draw(key, item), jnp.asarray(self.places)
        position = places[nearest(places, display.positions[0])]
        (height, width, _), (x, y) = display.image.shape, jnp.round(position)
        image = (jnp.arange(width) == x) & (jnp.arange(height)[:, None] == y)
        labels = jnp.zeros(1, jnp.int32)
        return Display(image[..., None].astype(jnp.float32), display.size, position[None], labels)
