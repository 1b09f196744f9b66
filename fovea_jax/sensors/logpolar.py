"""The log-polar sampler, its inverse, and the sensor made of it.

A patch has angle on its rows and log radius on its columns. Row i lies at `2 pi i / angles` from
the x axis towards the y axis, which is clockwise on the screen.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from fovea_jax.config import Fill, LogPolarConfig
from fovea_jax.geometry import log_polar_offsets, log_polar_zoom, pixel_grid
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.pyramid import build_scene, margin


class FlatScene(NamedTuple):
    """A pyramid in one array, so that each ring's level can depend on a traced size."""

    samples: Float[Array, "samples channels"]
    layout: Int[Array, "levels 4"]
    """Each level's first sample, width, height and margin."""
    fill: Float[Array, " channels"]
    zoom: Float[Array, ""]


def _weighed(samples: Array, x: Array, y: Array, layout: tuple, *, slope: int = 0) -> Array:
    """The sum of the four nearest samples. A `slope` of 1 or 2 is its derivative in x or y."""
    (first, width, height), left, top = layout, jnp.floor(x), jnp.floor(y)
    across = (-1, 1) if slope == 1 else (1 - (x - left), x - left)
    down = (-1, 1) if slope == 2 else (1 - (y - top), y - top)
    total = jnp.zeros(())
    for i, j in np.ndindex(2, 2):
        row, column = top + i, left + j
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        # Each slope reads its own unused sample: XLA does not vectorise a gather that is shared.
        unused = min(slope, len(samples) - 1)
        index = jnp.where(inside, first + row.astype(int) * width + column.astype(int), unused)
        value = samples.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
        total += jnp.where(inside, down[i] * across[j], 0)[..., None] * value
    return total


@jax.custom_jvp
def _bilinear(samples: Array, x: Array, y: Array, layout: tuple) -> Array:
    """Interpolate in an image, with zeros outside it. `layout` is its first row, width, height."""
    return _weighed(samples, x, y, layout)


@_bilinear.defjvp
def _bilinear_change(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    samples, dx, dy, _ = tangents
    moved = dx[..., None] * _weighed(*primals, slope=1) + dy[..., None] * _weighed(
        *primals, slope=2
    )
    return _bilinear(*primals), moved + _weighed(samples, *primals[1:])


def _footprints(config: LogPolarConfig) -> Float[np.ndarray, " radii"]:
    """The greater of the two gaps between a ring's samples and their neighbours, in pixels."""
    growth = math.log(config.max_radius / config.min_radius) / (config.radii - 1)
    return log_polar_offsets(config)[0, :, 0] * max(2 * math.pi / config.angles, growth)


class LogPolarSensor(struct.PyTreeNode):
    """A sensor whose features are a log-polar patch. It is differentiable in image and gaze."""

    config: LogPolarConfig = struct.field(pytree_node=False, default_factory=LogPolarConfig)
    fill: Fill = struct.field(pytree_node=False, default=0.0)

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> FlatScene:
        """Build as many levels as the outermost ring needs."""
        config, (height, width, channels) = self.config, image.shape
        zoom = max(width, height) / config.image_side if config.image_side else 1
        widest = max(_footprints(config)[-1] * zoom, 1) if config.antialias else 1
        levels, fill = build_scene(
            image, size, depth=math.ceil(math.log2(widest)) + 1, fill=self.fill
        )
        firsts = np.cumsum([0, *(level[0].size for level in levels)])
        layout = [(firsts[i], *level.shape[:0:-1], margin(i)) for i, level in enumerate(levels)]
        samples = jnp.concatenate([level.reshape(channels, -1).T for level in levels])
        size = jnp.array([width, height]) if size is None else size
        return FlatScene(samples, jnp.array(layout), fill, log_polar_zoom(config, size))

    def look(self, scene: FlatScene, gaze: Float[Array, "2"]) -> Glimpse:
        """Sample about `gaze`, each ring blending the two levels nearest to its footprint."""
        offsets = scene.zoom * log_polar_offsets(self.config)
        x, y = gaze[0] + offsets[..., 0], gaze[1] + offsets[..., 1]

        def read(level: Any) -> Array:
            first, width, height, border = scene.layout[level].T
            step = 0.5**level
            layout = first, width, height
            return _bilinear(scene.samples, x * step + border, y * step + border, layout)

        last = len(scene.layout) - 1
        if not last:
            return Glimpse(gaze, None, read(0) + scene.fill)
        level = jnp.clip(jnp.log2(scene.zoom * _footprints(self.config)), 0, last)
        finer = jnp.minimum(level.astype(int), last - 1)
        share = (level - finer)[:, None]
        return Glimpse(gaze, None, (1 - share) * read(finer) + share * read(finer + 1) + scene.fill)


def log_polar(
    image: Float[Array, "height width channels"],
    centre: Float[ArrayLike, "2"],
    config: LogPolarConfig,
    *,
    fill: Fill = 0.0,
) -> Float[Array, "angles radii channels"]:
    """Sample an image about `centre`. Outside it, the value is `fill`: a number, or its "mean"."""
    sensor = LogPolarSensor(config, fill)
    return sensor.look(sensor.prepare(image), jnp.asarray(centre, image.dtype)).features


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
    offsets = (pixel_grid(*size) - jnp.asarray(centre)) / log_polar_zoom(config, jnp.array(size))
    # At radius zero the angle is arbitrary, and its gradient would be NaN.
    x = jnp.where((offsets == 0).all(-1), config.min_radius, offsets[..., 0])
    y = offsets[..., 1]
    radius = jnp.maximum(jnp.sqrt(x**2 + y**2), config.min_radius)
    span = math.log(config.max_radius / config.min_radius)
    column = jnp.log(radius / config.min_radius) / span * (config.radii - 1)
    row = jnp.arctan2(y, x) * config.angles / (2 * np.pi) % config.angles
    closed = (jnp.concatenate([patch, patch[:1]]) * 1.0).reshape(-1, patch.shape[-1])
    image = _bilinear(closed, column, row, (0, config.radii, config.angles + 1))
    return jnp.where((radius <= config.max_radius)[..., None], image, fill)
