"""Band-pass Gaussian clutter: white noise, filtered by a log-normal envelope.

At a spatial frequency f, in cycles per pixel, the filter's gain is

    exp(-0.5 * (ln(f / frequency) / ln(1 + bandwidth / frequency)) ** 2) / f,

and it is zero at f = 0, so that the clutter has no mean.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from fovea_jax.config import DisplayConfig
from fovea_jax.stimuli.fast_noise import from_hartley_spectrum, quick_normal

LONGEST_BY_MATRIX = 384
"""Up to this side, matrix products beat the FFT."""
TINY = 1e-30
"""Keeps a field of zeros from being divided by zero."""


def envelope(config: DisplayConfig) -> Float[Array, "height width"]:
    """The filter's gain at each frequency, in the FFT's order."""
    f = jnp.hypot(jnp.fft.fftfreq(config.height)[:, None], jnp.fft.fftfreq(config.width))
    f = f.at[0, 0].set(1)  # Any value that is not zero: its gain is replaced below.
    log_spread = np.log1p(config.bandwidth / config.frequency)
    gain = jnp.exp(-0.5 * (jnp.log(f / config.frequency) / log_spread) ** 2) / f
    return gain.at[0, 0].set(0)


def filtered(
    white: Float[Array, "height width"], gain: Float[Array, "height width"]
) -> Float[Array, "height width"]:
    """Filter noise by the FFT. This is the plain form."""
    half = white.shape[1] // 2 + 1  # A real image needs only the frequencies that are not negative.
    return jnp.fft.irfft2(jnp.fft.rfft2(white) * gain[:, :half], white.shape)


def clutter(key: PRNGKeyArray, config: DisplayConfig) -> Float[Array, "height width"]:
    """Filtered white noise about zero, with a greatest magnitude of `noise / 2`."""
    gain = envelope(config)
    white = quick_normal(key, gain.shape)
    if max(gain.shape) > LONGEST_BY_MATRIX:
        field = filtered(white, gain)
    else:
        field = from_hartley_spectrum(white * gain)
    # `abs(field).max()` would write the whole field out again.
    greatest = jnp.maximum(field.max(), -field.min())
    return field * (0.5 * config.noise / jnp.maximum(greatest, TINY))
