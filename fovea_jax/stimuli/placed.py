"""The second paper's inputs: pictures as they are, or moved, turned, scaled and cluttered."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from fovea_jax.config import PlacementConfig
from fovea_jax.data.datasets import Dataset
from fovea_jax.errors import FoveaError
from fovea_jax.stimuli.base import Display
from fovea_jax.stimuli.targets import pick, similarity, warp

FRAGMENT = 8
Range = tuple[Float[ArrayLike, ""], Float[ArrayLike, ""]]


def _add(canvas: Array, picture: Array, corner: Array) -> Array:
    start = (corner[1], corner[0], 0)
    behind = jax.lax.dynamic_slice(canvas, start, picture.shape)
    return jax.lax.dynamic_update_slice(canvas, behind + picture, start)


class PlacedPictures(struct.PyTreeNode):
    """A source of one picture on black. Overlapping ink adds, and is clipped at white."""

    data: Dataset
    config: PlacementConfig = struct.field(pytree_node=False, default_factory=PlacementConfig)
    angle: Range | None = None
    """Turn it anticlockwise by an angle drawn from this range, in degrees."""
    scale: Range | None = None
    """Enlarge it by a factor drawn from this range."""
    box: int = struct.field(pytree_node=False, default=0)
    """If not 0, the side kept of a translated picture, so that an enlarged one is not cut off."""
    flip: bool = struct.field(pytree_node=False, default=False)
    """Mirror half of the pictures."""
    resize: int = struct.field(pytree_node=False, default=0)
    """If not 0, resize the whole finished image to this side, bicubically."""

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Make one display."""
        keys, config = jax.random.split(key, 7), self.config
        pictures, labels = pick(keys[0], self.data, 1 + config.fragments, item)
        pictures = pictures[..., : self.data.channels]
        picture, own = pictures[0], pictures.shape[1]
        side = config.side or own
        if side < own:
            raise FoveaError(f"The pictures are {own} pixels wide: make the canvas no smaller.")
        if self.flip:
            picture = jnp.where(jax.random.bernoulli(keys[1]), picture[:, ::-1], picture)
        if self.angle is not None or self.scale is not None:
            angle = jax.random.uniform(keys[2], (), float, *(self.angle or (0, 0)))
            scale = jax.random.uniform(keys[3], (), float, *(self.scale or (1, 1)))
            matrix = similarity(jnp.radians(angle), scale)
            picture = warp(
                picture, matrix, side=min(self.box or own, side) if config.translate else side
            )
        room = side - len(picture)
        anywhere = jax.random.randint(keys[4], (2,), 0, room + 1)
        corner = anywhere if config.translate else jnp.full(2, room // 2)
        image = _add(jnp.zeros((side, side, picture.shape[-1])), picture, corner)
        cuts = jax.random.randint(keys[5], (config.fragments, 2), 0, own - FRAGMENT + 1)
        places = jax.random.randint(keys[6], (config.fragments, 2), 0, side - FRAGMENT + 1)
        for other, cut, place in zip(pictures[1:], cuts, places, strict=True):
            shape = (FRAGMENT, FRAGMENT, other.shape[-1])
            image = _add(image, jax.lax.dynamic_slice(other, (*cut, 0), shape), place)
        middle = corner + len(picture) / 2
        if self.resize:
            image = jax.image.resize(image, (self.resize, self.resize, image.shape[-1]), "cubic")
        position = middle * len(image) / side - 0.5
        return Display(jnp.clip(image, 0, 1), jnp.full(2, len(image)), position[None], labels[:1])
