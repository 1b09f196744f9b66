"""The colliculus: a map seen through one Gaussian kernel at each of the retina's sites."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax.config import RetinaConfig
from fovea_jax.geometry import site_offsets

HALF_MAXIMUM = 0.28  # A kernel's radius, as a share of its site's eccentricity.
MIN_HALF_MAXIMUM = 1.7  # In pixels.


def _kernels(config: RetinaConfig, shape: tuple[int, ...], gaze: Array) -> tuple[Array, Array]:
    """The logarithms of the kernels' two factors: (sites, height) and (sites, width)."""
    sites = site_offsets(config).reshape(-1, 2)
    radius = np.maximum(HALF_MAXIMUM * np.hypot(*sites.T), MIN_HALF_MAXIMUM)
    deviation = radius[:, None] / np.sqrt(2 * np.log(2))
    down, across = (
        jax.scipy.stats.norm.logpdf(jnp.arange(length) - gaze[axis], sites[:, [axis]], deviation)
        for length, axis in zip(shape, (1, 0), strict=True)
    )
    return down, across


def to_colliculus(
    config: RetinaConfig,
    values: Float[Array, "height width"],
    gaze: Float[Array, "2"],
    *,
    floor: float = 0.0,
) -> Float[Array, " sites"]:
    """Each site's weighted mean of a map, which is `floor` beyond its borders."""
    down, across = map(jnp.exp, _kernels(config, values.shape, gaze))
    return floor + ((down @ (values - floor)) * across).sum(1)


def from_colliculus(
    config: RetinaConfig,
    activity: Float[Array, " sites"],
    gaze: Float[Array, "2"],
    *,
    size: tuple[int, int],
) -> Float[Array, "height width"]:
    """A map of (width, height) `size` in which each pixel averages the sites that cover it."""
    down, across = _kernels(config, size[::-1], gaze)
    return jax.lax.map(lambda row: activity @ jax.nn.softmax(row[:, None] + across, 0), down.T)
