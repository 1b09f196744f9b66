"""Any source's displays, enlarged or shrunk, so that its targets come in many sizes."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fovea_jax.resampling import resample, resampling_matrix
from fovea_jax.stimuli.base import NO_LABEL, Display, Source


class Rescaled(struct.PyTreeNode):
    """Displays magnified by 2 ** octaves. What outgrows the canvas is cut off, about a target."""

    source: Source
    octaves: Float[Array, " quantiles"]
    """Evenly spaced quantiles of the distribution from which the magnification is drawn."""
    frame: float = struct.field(pytree_node=False)
    """The size of the targets of a source that does not give theirs."""

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Make one display."""
        display_key, scale_key, corner_key = jax.random.split(key, 3)
        display, ranks = self.source.draw(display_key, item), jnp.linspace(0, 1, len(self.octaves))
        scale = 2 ** jnp.interp(jax.random.uniform(scale_key), ranks, self.octaves)
        height, width, _ = display.image.shape
        whole = jnp.maximum(scale * display.size, 1).astype(int)
        size = jnp.minimum(whole, jnp.array([width, height]))
        positions = scale * (display.positions + 0.5) - 0.5
        corner = positions[0] - size * jax.random.uniform(corner_key, (2,), minval=0.2, maxval=0.8)
        corner = jnp.clip(jnp.round(corner), 0, whole - size)

        def matrix(axis: int, length: int) -> Array:
            places = (jnp.arange(length) + corner[axis] + 0.5) / scale - 0.5
            weights = resampling_matrix(places, length, 1 / scale)
            weights = jnp.where(jnp.arange(length) < display.size[axis], weights, 0)
            return weights / jnp.maximum(weights.sum(1, keepdims=True), 0.1)

        image = jnp.clip(resample(display.image, matrix(1, height), matrix(0, width)), 0, 1)
        positions, count = positions - corner, len(display.labels)
        inside = ((positions >= -1) & (positions <= size)).all(1)
        frames = jnp.full(count, self.frame) if display.frames is None else display.frames
        extents = jnp.full((count, 2), self.frame) if display.extents is None else display.extents
        labels = jnp.where(inside, display.labels, NO_LABEL)
        return Display(image, size, positions, labels, scale * extents, scale * frames)
