"""The log-polar sampler, its inverse, and the sensor made of it.

A patch has angle on its rows and log radius on its columns:

    patch[i, j] = image(centre + zoom * radius_j * (cos angle_i, sin angle_i)),
    angle_i = 2 pi i / angles,
    radius_j = min_radius * (max_radius / min_radius) ** (j / (radii - 1)).

The angle turns from the x axis towards the y axis, which is clockwise on the screen. So turning
the image about the centre shifts the patch's rows, and scaling it shifts the columns.

Far from the centre, samples lie many pixels apart, and fine detail would alias. So each ring reads
the image's pyramid at level `log2(footprint)`, where its footprint is the gap between its samples.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from fovea_jax.config import Fill, LogPolarConfig
from fovea_jax.dense import MOST_CELLS, bilinear_by_products
from fovea_jax.errors import FoveaError
from fovea_jax.geometry import as_position, log_polar_offsets, log_polar_zoom, pixel_grid
from fovea_jax.image import as_image
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.bilinear import Region, bilinear
from fovea_jax.sensors.pyramid import build_scene, margin


class FlatScene(struct.PyTreeNode):
    """A pyramid in one array, so that each ring's level can depend on a traced size."""

    samples: Float[Array, "samples channels"]
    fill: Float[Array, " channels"]
    zoom: Float[Array, ""]
    layout: tuple[tuple[int, int, int, int], ...] = struct.field(pytree_node=False)
    """Each level's first sample, width, height and margin."""


@jax.jit  # So that the looks of an unrolled search share a trace.
def _by_gathers(scene: FlatScene, x: Array, y: Array, levels: Float[Array, " radii"]) -> Array:
    """Each ring blends the two levels on either side of its own, which need not be whole."""

    def read(level: Any) -> Array:
        first, width, height, border = jnp.array(scene.layout)[level].T
        scale, region = 0.5**level, Region(first, width, height)
        return bilinear(scene.samples, x * scale + border, y * scale + border, region)

    if len(scene.layout) == 1:
        return read(0)
    finer = jnp.minimum(levels.astype(int), len(scene.layout) - 2)
    coarser_share = (levels - finer)[:, None]
    return (1 - coarser_share) * read(finer) + coarser_share * read(finer + 1)


@jax.jit
def _by_products(scene: FlatScene, x: Array, y: Array, levels: Float[Array, " radii"]) -> Array:
    """The same for a TPU: every ring reads every level, and gives all but two no weight."""
    blend = jnp.zeros(())
    for level, (first, width, height, border) in enumerate(scene.layout):
        planes = scene.samples[first : first + height * width].T.reshape(-1, height, width)
        values = bilinear_by_products(planes, x / 2**level + border, y / 2**level + border)
        blend += jnp.maximum(1 - abs(levels - level), 0)[:, None] * values
    return blend


def _footprints(config: LogPolarConfig) -> Float[np.ndarray, " radii"]:
    """The greater of the two gaps between a ring's samples and their neighbours, in pixels."""
    radii = log_polar_offsets(config)[0, :, 0]  # At angle 0, x is the radius.
    angle_step = 2 * math.pi / config.angles
    log_radius_step = math.log(config.max_radius / config.min_radius) / (config.radii - 1)
    return radii * max(angle_step, log_radius_step)


class LogPolarSensor(struct.PyTreeNode):
    """A sensor whose features are a log-polar patch. It is differentiable in image and gaze."""

    config: LogPolarConfig = struct.field(pytree_node=False, default_factory=LogPolarConfig)
    fill: Fill = struct.field(pytree_node=False, default=0.0)

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> FlatScene:
        """Build as many levels as the outermost ring needs."""
        image = as_image(image, strict=False)
        config, (height, width, channels) = self.config, image.shape
        zoom = max(width, height) / config.image_side if config.image_side else 1
        widest = max(_footprints(config)[-1] * zoom, 1) if config.antialias else 1
        levels, fill, _ = build_scene(
            image, size, depth=math.ceil(math.log2(widest)) + 1, fill=self.fill
        )
        layout, first = [], 0
        for number, level in enumerate(levels):
            _, level_height, level_width = level.shape
            layout.append((first, level_width, level_height, margin(number)))
            first += level_height * level_width
        # From (channels, height, width) to (height * width, channels), one level after another.
        samples = jnp.concatenate([level.reshape(channels, -1).T for level in levels])
        size = jnp.array([width, height]) if size is None else size
        return FlatScene(samples, fill, log_polar_zoom(config, size), tuple(layout))

    def look(self, scene: FlatScene, gaze: Float[Array, "2"]) -> Glimpse:
        """Sample about `gaze`, each ring blending the two levels nearest to its footprint."""
        gaze = as_position(gaze)
        offsets = scene.zoom * log_polar_offsets(self.config)
        x, y = gaze[0] + offsets[..., 0], gaze[1] + offsets[..., 1]
        footprints = scene.zoom * _footprints(self.config)
        levels = jnp.clip(jnp.log2(footprints), 0, len(scene.layout) - 1)
        if len(scene.samples) > MOST_CELLS:
            patch = _by_gathers(scene, x, y, levels)
        else:
            forms = {"tpu": _by_products, "default": _by_gathers}
            patch = jax.lax.platform_dependent(scene, x, y, levels, **forms)
        return Glimpse(gaze, None, patch + scene.fill)


def log_polar(
    image: Float[Array, "height width channels"],
    centre: Float[ArrayLike, "2"],
    config: LogPolarConfig,
    *,
    fill: Fill = 0.0,
) -> Float[Array, "angles radii channels"]:
    """Sample an image about `centre`. Outside it, the value is `fill`: a number, or its "mean".

    The image is anything that `as_image` takes, but may have any channels and any float values.
    """
    sensor = LogPolarSensor(config, fill)
    return sensor.look(sensor.prepare(image), as_position(centre)).features


def inverse_log_polar(
    patch: Float[Array, "angles radii channels"],
    centre: Float[ArrayLike, "2"],
    config: LogPolarConfig,
    *,
    size: tuple[int, int],
    fill: float = 0.0,
) -> Float[Array, "height width channels"]:
    """Spread a patch over an image of (width, height) `size`.

    Within the first ring the image takes that ring's values; beyond the last, `fill`.
    """
    patch = as_image(patch, strict=False)
    if patch.shape[:2] != (config.angles, config.radii):
        raise FoveaError(
            f"The patch is shaped {patch.shape}, but the config has {config.angles} angles and "
            f"{config.radii} radii. Pass the config that made it."
        )
    offsets = (pixel_grid(*size) - as_position(centre)) / log_polar_zoom(config, jnp.array(size))
    # At radius zero the angle is arbitrary, and its gradient would be NaN.
    x = jnp.where((offsets == 0).all(-1), config.min_radius, offsets[..., 0])
    y = offsets[..., 1]
    radius = jnp.maximum(jnp.sqrt(x**2 + y**2), config.min_radius)
    log_span = math.log(config.max_radius / config.min_radius)
    column = jnp.log(radius / config.min_radius) / log_span * (config.radii - 1)
    row = jnp.arctan2(y, x) * config.angles / (2 * np.pi) % config.angles
    # Repeating the first row closes the circle, for the angles between it and the last.
    closed = jnp.concatenate([patch, patch[:1]]).reshape(-1, patch.shape[-1])
    image = bilinear(closed, column, row, Region(0, config.radii, config.angles + 1))
    return jnp.where((radius <= config.max_radius)[..., None], image, fill)
