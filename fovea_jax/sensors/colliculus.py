"""The colliculus: a map seen through one Gaussian kernel at each of the retina's sites.

Site s has the kernel `K_s(p) = N(p; gaze + offset_s, deviation_s^2)` over positions p, and its
deviation grows in proportion to its eccentricity. A Gaussian is a product of one factor in x and
one in y, so no kernel is ever built whole.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from fovea_jax.config import RetinaConfig
from fovea_jax.errors import FoveaError
from fovea_jax.geometry import as_position, site_offsets
from fovea_jax.image import as_image

HALF_MAXIMUM = 0.28
"""The radius at which a kernel falls to half, as a share of its site's eccentricity."""
MIN_HALF_MAXIMUM = 1.7
"""The least such radius, in pixels."""
DEVIATIONS_TO_HALF_MAXIMUM = np.sqrt(2 * np.log(2))


def _log_kernel_factors(
    config: RetinaConfig, gaze: Float[ArrayLike, "2"], *, width: int, height: int
) -> tuple[Float[Array, "sites height"], Float[Array, "sites width"]]:
    """The logarithms of each kernel's factor in y, and of its factor in x."""
    gaze_x, gaze_y = as_position(gaze)
    site_x, site_y = site_offsets(config).reshape(-1, 2).T[..., None]
    radius = np.maximum(HALF_MAXIMUM * np.hypot(site_x, site_y), MIN_HALF_MAXIMUM)
    deviation = radius / DEVIATIONS_TO_HALF_MAXIMUM
    down = jax.scipy.stats.norm.logpdf(jnp.arange(height) - gaze_y, site_y, deviation)
    across = jax.scipy.stats.norm.logpdf(jnp.arange(width) - gaze_x, site_x, deviation)
    return down, across


def _as_map(values: Any) -> Float[Array, "height width"]:
    if hasattr(values, "dtype") and jnp.issubdtype(values.dtype, jnp.signedinteger):
        values = values.astype(np.float32)  # These are counts, not a picture's grey levels.
    image = as_image(values, strict=False)
    if image.shape[2] != 1:
        raise FoveaError(f"A map must be shaped (height, width), not {image.shape}.")
    return image[..., 0]


def to_colliculus(
    config: RetinaConfig,
    values: Float[ArrayLike, "height width"],
    gaze: Float[ArrayLike, "2"],
    *,
    floor: float = 0.0,
) -> Float[Array, " sites"]:
    """Each site's weighted mean of a map, which is `floor` beyond its borders.

    `activity_s = floor + sum_p K_s(p) * (values(p) - floor)`
    """
    above_floor = _as_map(values) - floor
    height, width = above_floor.shape
    down, across = map(jnp.exp, _log_kernel_factors(config, gaze, width=width, height=height))
    return floor + ((down @ above_floor) * across).sum(1)


def from_colliculus(
    config: RetinaConfig,
    activity: Float[Array, " sites"],
    gaze: Float[ArrayLike, "2"],
    *,
    size: tuple[int, int],
) -> Float[Array, "height width"]:
    """A map of (width, height) `size` in which each pixel averages the sites that cover it.

    `map(p) = sum_s activity_s * K_s(p) / sum_s K_s(p)`
    """
    down, across = _log_kernel_factors(config, gaze, width=size[0], height=size[1])

    def one_row(down_at_row: Float[Array, " sites"]) -> Float[Array, " width"]:
        return activity @ jax.nn.softmax(down_at_row[:, None] + across, axis=0)

    return jax.lax.map(one_row, down.T)
