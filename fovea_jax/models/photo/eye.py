"""The photo agent's sensor: a fovea that zooms, and a coarse periphery that the cue steers.

The picture does not change between looks, so the periphery is computed once, in `prepare`. A
glimpse's features are the columns of `Periphery`, for each class and each of `lattice.Cells`.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange
from flax import struct
from jaxtyping import Array, Float, Int

from fovea_jax.devices import varying_like
from fovea_jax.errors import FoveaError
from fovea_jax.geometry import pixel_grid
from fovea_jax.image import as_image
from fovea_jax.models.photo.lattice import MOST_TILES, tiles_for
from fovea_jax.models.photo.matching import Templates, thing_scores, unit
from fovea_jax.models.photo.where import CELL, CELLS, LAYOUT_STRIDE, TILE, TokenHead, read_tile
from fovea_jax.part import Part
from fovea_jax.pretrained.resnet import ResNet
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.pyramid import Scene, build_scene
from fovea_jax.sensors.windows import read_fovea

COLUMNS = 6
NO_EXAMPLES = (
    "This model seeks what is in an example, and has none. Add --example PATH, or in Python "
    "examples=[PATH]."
)


class Means(NamedTuple):
    """The mean features of many photographs."""

    token: Float[Array, " token"]
    layout: Float[Array, " layout"]
    """Of the ResNet's second stage."""


class Periphery(NamedTuple):
    """What Where says about each cell. `matching.py` defines the scores."""

    kind: Float[Array, "*classes cells"]
    thing: Float[Array, "*classes cells"]
    offsets: Float[Array, "*classes cells 2"]
    extents: Float[Array, "*classes cells 2"]
    """The box of the best thing, from the cell's middle, in Where's samples."""

    @classmethod
    def of(cls, features: Float[Array, "classes cells 6"]) -> "Periphery":
        """A glimpse's features, by name."""
        return cls(features[..., 0], features[..., 1], features[..., 2:4], features[..., 4:])


def _best_things(layout: Array, templates: Templates) -> Float[Array, "cells 5"]:
    """The score and the box of the best template, at the best of each cell's four features."""
    scores = rearrange(thing_scores(layout, templates), "t (r y) (k x) -> (r k) (t y x)", y=2, x=2)
    template, feature = jnp.divmod(scores.argmax(1), 4)
    from_middle = jnp.float32(LAYOUT_STRIDE * pixel_grid(2, 2).reshape(4, 2) - (CELL - 1) / 2)
    boxes = templates.boxes[template]
    return jnp.column_stack([scores.max(1), boxes[:, :2] + from_middle[feature], boxes[:, 2:]])


class Steering(NamedTuple):
    """What the periphery needs besides its own weights: the frozen ResNet, and the cues."""

    backbone: ResNet
    directions: Float[Array, "classes token"]
    templates: Templates


class PhotoEye(Part):
    """See the top of this file."""

    head: TokenHead
    means: Means
    fovea: int = struct.field(pytree_node=False)
    steering: Steering | None = None

    zooms: ClassVar[bool] = True
    fill: ClassVar[float] = 0.5
    least_canvas: ClassVar[int] = 1024
    """Padding costs little next to compiling, so pictures share a few square canvases."""

    def tile_scores(self, tile: Array) -> Float[Array, "classes cells 6"]:
        """The columns of `Periphery`, for one tile."""
        if (steering := self.steering) is None:
            raise FoveaError(NO_EXAMPLES)
        stages, layout = read_tile(steering.backbone, tile)
        kinds = jnp.einsum("rkw,cw->crk", self.head(stages), steering.directions)
        things = jax.vmap(_best_things, (None, 0))(
            unit(layout, self.means.layout), steering.templates
        )
        return jnp.concatenate([kinds.reshape(-1, CELLS**2, 1), things], -1)

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> tuple[Scene, Array]:
        """Build the pyramid, and score as many tiles as the picture needs."""
        image = as_image(image, strict=False)
        size = jnp.array(image.shape[1::-1]) if size is None else jnp.asarray(size)
        scene = build_scene(image, size, depth=1, fill=self.fill, zooms=True)
        tiles, spacings = tiles_for(size)

        def add_tile(number: Array, scores: Array) -> Array:
            tile = _square(scene, tiles.centres[number], spacings[number], TILE)
            return scores.at[:, number].set(self.tile_scores(tile))

        classes = 0 if self.steering is None else len(self.steering.directions)
        scores = jnp.zeros((classes, MOST_TILES, CELLS**2, COLUMNS), jnp.float32)
        scores = jax.lax.fori_loop(0, tiles.used, add_tile, varying_like(scores, (self, scene)))
        return scene, scores.reshape(classes, -1, COLUMNS)

    def look(
        self,
        scene: tuple[Scene, Array],
        gaze: Float[Array, "2"],
        zoom: Float[Array, ""] | None = None,
    ) -> Glimpse:
        """The fovea, centred exactly on the gaze, and the periphery's scores."""
        (pyramid, scores), gaze = scene, jnp.asarray(gaze, jnp.float32)
        spacing = jnp.float32(1) if zoom is None else zoom
        return Glimpse(gaze, _square(pyramid, gaze, spacing, self.fovea), scores, zoom)


def _square(scene: Scene, middle: Array, spacing: Array, side: int) -> Array:
    """An even number of samples each way. `read_fovea` would put one on the middle itself."""
    return read_fovea(scene, middle + spacing / 2, spacing, side=side).astype(jnp.float32)
