"""Coordinates and log-polar grids.

Positions are `(x, y)` in pixels: x right, y down, the top-left pixel's centre at (0, 0).
Sizes are `(width, height)`. Azimuth turns from straight down towards the right.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Shaped

from fovea_jax.config import LogPolarConfig, RetinaConfig
from fovea_jax.errors import FoveaError

ASSUMED_DEGREES = 32.0  # Along a picture's longer side, if the pixels in a degree are not given.


def centre(size: Shaped[ArrayLike, "2"]) -> Float[Array, "2"]:
    """The first gaze: `(width // 2, height // 2)`."""
    return (jnp.asarray(size) // 2).astype(jnp.float32)


def as_position(position: Float[ArrayLike, "2"]) -> Float[Array, "2"]:
    """An `(x, y)` of any numeric type, in floats that are wide enough to name every pixel."""
    position = jnp.asarray(position)
    if position.shape != (2,):
        raise FoveaError(f"A position must be one (x, y), but its shape is {position.shape}.")
    return position.astype(jnp.promote_types(position.dtype, jnp.float32))


def pixel_grid(width: int, height: int) -> Float[np.ndarray, "height width 2"]:
    """The position of every pixel."""
    return np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1).astype(np.float32)


def triangular_lattice(radius: float) -> Float[np.ndarray, "places 2"]:
    """The points within `radius` of the origin, on a lattice whose neighbours lie 1 apart."""
    reach = int(2 * radius) + 1
    along, up = (pixel_grid(2 * reach + 1, 2 * reach + 1).reshape(-1, 2) - reach).T
    points = np.stack([along + up / 2, up * 0.75**0.5], 1)
    return points[np.hypot(*points.T) <= radius]


def polar_grid(
    radius: Float[np.ndarray, "..."], azimuth: Float[np.ndarray, "..."]
) -> Float[np.ndarray, "... 2"]:
    """Offsets `(x, y)` for radii and azimuths that broadcast together."""
    return np.stack([radius * np.sin(azimuth), radius * np.cos(azimuth)], -1)


def ring_radii(config: RetinaConfig) -> Float[np.ndarray, " rings"]:
    """Each ring's distance from the gaze: `inner_radius * ratio ** ring`."""
    return config.inner_radius * config.ratio ** np.arange(config.rings)


def site_azimuths(config: RetinaConfig) -> Float[np.ndarray, "rings azimuths"]:
    """Each site's azimuth in radians. Odd rings are turned by half a step."""
    is_odd_ring = np.arange(config.rings)[:, None] % 2 == 1
    steps = np.arange(config.azimuths) + np.where(is_odd_ring, 0.5, 0.0)
    return steps * 2 * np.pi / config.azimuths


def site_offsets(config: RetinaConfig) -> Float[np.ndarray, "rings azimuths 2"]:
    """Each site's offset from the gaze."""
    return polar_grid(ring_radii(config)[:, None], site_azimuths(config))


def squared_distance(a: Float[ArrayLike, "... 2"], b: Float[ArrayLike, "... 2"]) -> Array:
    """The squared Euclidean distance between positions that broadcast together."""
    a, b = jnp.asarray(a), jnp.asarray(b)
    return (a[..., 0] - b[..., 0]) ** 2 + (a[..., 1] - b[..., 1]) ** 2


def first_greatest(values: Float[Array, " n"]) -> Array:
    """`values.argmax()`, as two plain reductions, which a CPU takes in vectors."""
    numbers = jnp.arange(len(values), dtype=jnp.float32)
    return jnp.where(values == values.max(), numbers, len(values)).min().astype(int)


def nearest(places: Float[ArrayLike, "n 2"], position: Float[ArrayLike, "2"]) -> Array:
    """The number of the place that is nearest to a position."""
    return first_greatest(-squared_distance(places, position))


def length_unit(pixels_per_degree: float | None) -> tuple[float, str]:
    """The pixels in a unit of length, and its name: degrees if their size is given."""
    if pixels_per_degree is None:
        return 1.0, "pixels"
    if not 0 < pixels_per_degree < np.inf:
        raise FoveaError(f"Pixels per degree must be positive, not {pixels_per_degree}.")
    return float(pixels_per_degree), "degrees"


def log_polar_offsets(config: LogPolarConfig) -> Float[np.ndarray, "angles radii 2"]:
    """Each sample's offset from a log-polar patch's centre, before any zoom."""
    radii = np.geomspace(config.min_radius, config.max_radius, config.radii)
    angles = np.arange(config.angles)[:, None] * 2 * np.pi / config.angles
    return polar_grid(radii, np.pi / 2 - angles).astype(np.float32)


def log_polar_zoom(config: LogPolarConfig, size: Shaped[Array, "2"]) -> Float[Array, ""]:
    """The factor by which a log-polar grid grows with an image of this size."""
    return size.max() / config.image_side if config.image_side else jnp.ones(())
