"""The human agent's sensor: what lies in each cell of the picture, and how like the target it is.

It reads the picture once, with the photo model's networks and its two scores, which
`photo/matching.py` defines. How evidence fades away from the gaze is not built in here: each term
of the agent is told a cell's distance, and learns the fading from people.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange, reduce
from jaxtyping import Array, Float, Int

from fovea_jax.geometry import pixel_grid
from fovea_jax.image import as_image
from fovea_jax.models.photo.eye import Means
from fovea_jax.models.photo.matching import Templates, thing_scores, unit
from fovea_jax.models.photo.where import LAYOUT_STRIDE
from fovea_jax.part import Part
from fovea_jax.people.cells import ACROSS, cells_inside
from fovea_jax.pretrained.dinov2 import DINOv2
from fovea_jax.pretrained.resnet import ResNet
from fovea_jax.sensors.base import Glimpse

GREY = 0.5
FEATURES_PER_CELL = (2, 4)  # The ResNet reads the picture at two resolutions.
KIND_BLUR, MATCH_BLURS = 1.5, (0.7, 1.5, 4.0)  # In cells.
MATCH_GAIN = 30.0  # Odds of being the target are exp(this x the thing score), as in photo's Where.
LIKENESSES = 3 + len(FEATURES_PER_CELL) * (1 + len(MATCH_BLURS))
FINE_THING = LIKENESSES - 1 - len(MATCH_BLURS)  # Which of them is the finer thing score.

Cells = Float[Array, "rows columns"]


class Cue(NamedTuple):
    """The target's picture, as the photo model encodes it."""

    direction: Float[Array, " token"]
    templates: Templates


def _resized(image: Array, size: Array, side: int) -> Float[Array, "side side channels"]:
    """The picture, scaled until its longer side fills a grey square, at the top left."""
    is_picture = (pixel_grid(*image.shape[1::-1]) < size).all(-1, keepdims=True)
    scale, shape = jnp.full(2, side / size.max()), (side, side, image.shape[2])
    change = jnp.where(is_picture, image - GREY, 0)
    return GREY + jax.image.scale_and_translate(change, shape, (0, 1), scale, 0 * scale, "cubic")


def _gaussian(places: np.ndarray, blur: float) -> Float[np.ndarray, "cells places"]:
    """From places along one axis, in cells, to the middle of each cell."""
    return np.exp(-0.5 * ((np.arange(ACROSS)[:, None] + 0.5 - places) / blur) ** 2).astype("f")


def _kind_maps(tokens: Array, direction: Array, inside: Array) -> list[Cells]:
    """The kind score, its ratio to the picture's best, and its mean nearby."""
    kind, near = inside * (tokens @ direction), _gaussian(np.arange(ACROSS) + 0.5, KIND_BLUR)
    nearby = near @ kind @ near.T / jnp.maximum(near @ inside @ near.T, 1e-6)
    return [kind, kind / jnp.maximum(kind.max(), 0.05), jnp.asarray(nearby)]


def _thing_maps(layout: Array, templates: Templates, inside: Array) -> list[Cells]:
    """Each cell's thing score at the size that matches best; and the chance that the match is near.

    That chance is the softmax of the scores over the picture, blurred by each of `MATCH_BLURS`.
    """
    each = len(layout) // ACROSS
    is_inside = inside.repeat(each, 0).repeat(each, 1)
    scores = jnp.where(is_inside, thing_scores(layout, templates), -1)
    scores = scores[scores.max((1, 2)).argmax()]
    chance = jax.nn.softmax(MATCH_GAIN * scores, (0, 1))
    blurs = [_gaussian(np.arange(len(layout)) / each, blur) for blur in MATCH_BLURS]
    best = reduce(scores, "(r y) (k x) -> r k", "max", y=each, x=each)
    return [inside * best, *(jnp.asarray(blur) @ chance @ blur.T for blur in blurs)]


class HumanEye(Part):
    """A glimpse's features are each cell's unit token and, with a cue, its `LIKENESSES` scores."""

    what: DINOv2
    backbone: ResNet
    means: Means
    cue: Cue | None = None

    least_canvas: ClassVar[int] = 1024

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> Float[Array, "features cells"]:
        """Read the picture. A token's patch is exactly one cell."""
        image = as_image(image, strict=False)
        size = jnp.array(image.shape[1::-1]) if size is None else jnp.asarray(size)
        patches = self.what(_resized(image, size, ACROSS * self.what.patch)).patches
        tokens, inside, likenesses = unit(patches, self.means.token), cells_inside(size), []
        if self.cue is not None:
            likenesses += _kind_maps(tokens, self.cue.direction, inside)
            for each in FEATURES_PER_CELL:
                second_stage = self.backbone(_resized(image, size, ACROSS * each * LAYOUT_STRIDE))[
                    1
                ]
                layout = unit(second_stage, self.means.layout)
                likenesses += _thing_maps(layout, self.cue.templates, inside)
        features = jnp.concatenate([tokens, *(one[..., None] for one in likenesses)], -1)
        return rearrange(features, "rows columns f -> f (rows columns)").astype(jnp.float16)

    def look(self, scene: Float[Array, "features cells"], gaze: Float[Array, "2"]) -> Glimpse:
        """The cells' features, with the gaze from which they are seen."""
        return Glimpse(jnp.asarray(gaze, jnp.float32), None, scene)
