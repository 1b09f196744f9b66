"""Quick ways to draw and to filter white noise. Tests hold them to the plain forms."""

import functools
import math
import statistics

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

LEVELS = 2**16
"""How many values a deviate can take."""
DEVIATES_PER_KEY = 4
"""A key holds two words of 32 bits."""


@functools.cache
def _normal_quantiles() -> Float[np.ndarray, " levels"]:
    shares = (np.arange(LEVELS) + 0.5) / LEVELS
    return np.fromiter(map(statistics.NormalDist().inv_cdf, shares.tolist()), np.float32)


def _quantile(ranks: Array) -> Array:
    """The normal quantile of the share p = (rank + 1/2) / LEVELS: `sqrt(2) erfinv(2 p - 1)`."""
    return math.sqrt(2) * jax.lax.erf_inv((2 * ranks.astype(jnp.float32) + 1) / LEVELS - 1)


def _quantile_from_table(ranks: Array) -> Array:
    """The same, sooner on a CPU."""
    return jnp.asarray(_normal_quantiles()).at[ranks].get(mode="promise_in_bounds")


def quick_normal(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    """Standard normal deviates, like `jax.random.normal`'s, but four from each hash and not one.

    The bits of many new keys are cut into 16-bit ranks, and each rank picks a quantile.
    """
    count = math.prod(shape)
    # The words of another generator's keys need not be independent.
    key = jax.random.wrap_key_data(jax.random.key_data(key)[:2], impl="threefry2x32")
    words = jax.random.key_data(jax.random.split(key, math.ceil(count / DEVIATES_PER_KEY)))
    ranks = jax.lax.bitcast_convert_type(words, jnp.uint16).ravel()[:count].reshape(shape)
    return jax.lax.platform_dependent(ranks, cpu=_quantile_from_table, default=_quantile)


def _hartley_basis(length: int) -> Float[np.ndarray, "length length"]:
    """`cos + sin` of each frequency at each place: a Fourier basis that stays real."""
    phases = 2 * np.pi * np.outer(np.arange(length), np.fft.fftfreq(length))
    return (np.cos(phases) + np.sin(phases)).astype(np.float32)


def from_hartley_spectrum(spectrum: Float[Array, "height width"]) -> Float[Array, "height width"]:
    """The sum of the Hartley waves with these amplitudes, by two matrix products.

    The spectrum of white noise is white noise. So `white * envelope` is already the spectrum of
    filtered noise, if the envelope is even along each axis, and no forward transform is needed.
    """
    height, width = spectrum.shape
    with jax.default_matmul_precision("float32"):
        return jnp.matmul(_hartley_basis(height), spectrum) @ _hartley_basis(width)
