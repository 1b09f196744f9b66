"""Band-pass Gaussian clutter."""

import functools
import math
import statistics

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from fovea_jax.config import DisplayConfig

LONGEST_BY_MATRIX = 384  # Up to this side, matrix products beat the FFT.


def _envelope(config: DisplayConfig) -> Array:
    """`exp(-0.5 * (ln(f / f0) / ln((f0 + B) / f0))**2) / f`, and zero at f = 0."""
    f = jnp.hypot(jnp.fft.fftfreq(config.height)[:, None], jnp.fft.fftfreq(config.width))
    f = f.at[0, 0].set(1)
    spread = np.log1p(config.bandwidth / config.frequency)
    return (jnp.exp(-0.5 * (jnp.log(f / config.frequency) / spread) ** 2) / f).at[0, 0].set(0)


@functools.cache
def _quantiles() -> np.ndarray:
    shares = (np.arange(2**16) + 0.5) / 2**16
    return np.fromiter(map(statistics.NormalDist().inv_cdf, shares.tolist()), np.float32)


def _normal(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    """Deviates of 16 bits each: four from one hash, where `jax.random.normal` gets one."""
    count = math.prod(shape)
    # The words of another generator's keys need not be independent.
    key = jax.random.wrap_key_data(jax.random.key_data(key)[:2], impl="threefry2x32")
    words = jax.random.key_data(jax.random.split(key, -(-count // 4)))
    ranks = jax.lax.bitcast_convert_type(words, jnp.uint16).ravel()[:count].reshape(shape)
    return jnp.asarray(_quantiles()).at[ranks].get(mode="promise_in_bounds")


def _waves(length: int) -> Float[np.ndarray, "length length"]:
    """Hartley's `cos + sin`: a Fourier basis that stays real."""
    phases = 2 * np.pi * np.outer(np.arange(length), np.fft.fftfreq(length))
    return (np.cos(phases) + np.sin(phases)).astype(np.float32)


def clutter(key: PRNGKeyArray, config: DisplayConfig) -> Float[Array, "height width"]:
    """Filtered white noise about zero, with a greatest magnitude of `noise / 2`."""
    envelope, (height, width) = _envelope(config), (config.height, config.width)
    white = _normal(key, envelope.shape)
    if max(height, width) > LONGEST_BY_MATRIX:
        field = jnp.fft.irfft2(jnp.fft.rfft2(white) * envelope[:, : width // 2 + 1], white.shape)
    else:
        # White noise is its own spectrum, and the envelope is even along each axis.
        with jax.default_matmul_precision("float32"):
            field = jnp.matmul(_waves(height), white * envelope) @ _waves(width)
    # `abs(field).max()` would write the whole field out again.
    greatest = jnp.maximum(field.max(), -field.min())
    return field * (0.5 * config.noise / jnp.maximum(greatest, 1e-30))
