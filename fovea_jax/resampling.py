"""Lanczos resampling along one axis, as a matrix. Two such matrices resize or shift a picture."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

LOBES = 4


def lanczos(distance: np.ndarray, lobes: int) -> np.ndarray:
    """The interpolation kernel, before it is scaled to sum to one."""
    return np.sinc(distance) * np.sinc(distance / lobes) * (abs(distance) < lobes)


def _fitted_kernel() -> np.ndarray:
    """The kernel as a polynomial in 2 (d / LOBES)² - 1. It is within 1e-5, and needs no sines."""
    distance = LOBES * np.sin(np.linspace(0, np.pi / 2, 200))
    return np.polyfit(2 * (distance / LOBES) ** 2 - 1, lanczos(distance, LOBES), 12)


COEFFICIENTS = _fitted_kernel().tolist()


def resampling_matrix(
    places: Float[Array, " outputs"], inputs: int, spacing: Float[ArrayLike, ""]
) -> Float[Array, "outputs inputs"]:
    """The weights that interpolate `inputs` samples at `places`, which lie `spacing` apart.

    Where the places are sparser than the samples, the kernel widens, so that nothing aliases.
    Samples beyond either end count as zero.
    """
    width = jnp.maximum(spacing, 1)
    squared = ((places[:, None] - jnp.arange(inputs)) / (width * LOBES)) ** 2
    variable, kernel = 2 * jnp.minimum(squared, 1) - 1, 0.0
    for coefficient in COEFFICIENTS:
        kernel = kernel * variable + coefficient
    return jnp.where(squared < 1, kernel, 0) / width


def resample(
    picture: Float[Array, "height width channels"],
    down: Float[Array, "rows height"],
    across: Float[Array, "columns width"],
) -> Float[Array, "rows columns channels"]:
    """Apply one matrix to each axis."""
    return jnp.moveaxis(down @ jnp.moveaxis(picture, -1, 0) @ across.T, 0, -1)
