"""The second paper's inputs: pictures as they are, or moved, turned, scaled and cluttered."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from fovea_jax.config import PlacementConfig
from fovea_jax.data.datasets import Dataset
from fovea_jax.dense import merge_windows
from fovea_jax.errors import FoveaError
from fovea_jax.stimuli.base import Display
from fovea_jax.stimuli.targets import pick, similarity, warp

FRAGMENT = 8
"""The side of each piece of clutter, which is cut from another picture."""
Range = tuple[Float[ArrayLike, ""], Float[ArrayLike, ""]]


@jax.jit  # So that the fragments share a trace.
def _add(canvas: Array, picture: Array, corner: Array) -> Array:
    """Add a picture to a canvas, with its top left at the (x, y) `corner`."""
    return merge_windows(jnp.add, canvas, picture, corner[::-1])


def _add_fragments(
    cut_key: PRNGKeyArray,
    place_key: PRNGKeyArray,
    canvas: Array,
    others: Float[Array, "fragments side side channels"],
) -> Array:
    """Cut a square from anywhere in each of `others`, and add it anywhere on the canvas."""
    count, other_side, _, channels = others.shape
    cuts = jax.random.randint(cut_key, (count, 2), 0, other_side - FRAGMENT + 1)
    places = jax.random.randint(place_key, (count, 2), 0, len(canvas) - FRAGMENT + 1)
    for other, cut, place in zip(others, cuts, places, strict=True):
        fragment = jax.lax.dynamic_slice(other, (*cut, 0), (FRAGMENT, FRAGMENT, channels))
        canvas = _add(canvas, fragment, place)
    return canvas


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

    def _warped(self, angle_key: PRNGKeyArray, scale_key: PRNGKeyArray, picture: Array) -> Array:
        """The picture turned and scaled, on a square that holds as much of it as is to be kept."""
        angle = jax.random.uniform(angle_key, (), float, *(self.angle or (0, 0)))
        scale = jax.random.uniform(scale_key, (), float, *(self.scale or (1, 1)))
        side = self.config.side or len(picture)
        if self.config.translate:
            side = min(self.box or len(picture), side)
        return warp(picture, similarity(jnp.radians(angle), scale), side=side)

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Make one display."""
        config, channels = self.config, self.data.channels
        pick_key, flip_key, angle_key, scale_key, corner_key, cut_key, place_key = jax.random.split(
            key, 7
        )
        pictures, labels = pick(pick_key, self.data, 1 + config.fragments, item)
        pictures = pictures[..., :channels]  # Any mask is left out.
        picture = pictures[0]
        side = config.side or len(picture)
        if side < len(picture):
            raise FoveaError(
                f"The pictures are {len(picture)} pixels wide: make the canvas no smaller."
            )
        if self.flip:
            picture = jnp.where(jax.random.bernoulli(flip_key), picture[:, ::-1], picture)
        if self.angle is not None or self.scale is not None:
            picture = self._warped(angle_key, scale_key, picture)

        room = side - len(picture)
        if config.translate:
            corner = jax.random.randint(corner_key, (2,), 0, room + 1)
        else:
            corner = jnp.full(2, room // 2)
        image = _add(jnp.zeros((side, side, channels)), picture, corner)
        image = _add_fragments(cut_key, place_key, image, pictures[1:])

        # Resizing scales distances from the canvas's edge, which lies half a pixel before 0.
        middle_from_edge = corner + len(picture) / 2
        if self.resize:
            image = jax.image.resize(image, (self.resize, self.resize, channels), "cubic")
        position = middle_from_edge * len(image) / side - 0.5
        return Display(jnp.clip(image, 0, 1), jnp.full(2, len(image)), position[None], labels[:1])
