"""Band-pass Gaussian clutter."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from fovea_jax.config import DisplayConfig


def _envelope(config: DisplayConfig) -> Array:
    """`exp(-0.5 * (ln(f / f0) / ln((f0 + B) / f0))**2) / f`, and zero at f = 0."""
    f = jnp.hypot(jnp.fft.fftfreq(config.height)[:, None], jnp.fft.rfftfreq(config.width))
    f = f.at[0, 0].set(1)
    spread = np.log1p(config.bandwidth / config.frequency)
    return (jnp.exp(-0.5 * (jnp.log(f / config.frequency) / spread) ** 2) / f).at[0, 0].set(0)


def clutter(key: PRNGKeyArray, config: DisplayConfig) -> Float[Array, "height width"]:
    """Clutter about zero, with a greatest magnitude of `noise / 2`."""
    envelope = _envelope(config)
    # Random bits limit the speed: draw in the spectrum, two normal values from each word.
    bits = jax.random.bits(key, envelope.shape, jnp.uint32)
    real, imaginary = (
        jax.lax.erf_inv((half.astype(jnp.float32) - 32767.5) / 32768) * envelope
        for half in (bits >> 16, bits & 0xFFFF)
    )
    # Fused with the interleaving of the two parts, `erf_inv` would not be vectorised.
    spectrum = jax.lax.complex(*jax.lax.optimization_barrier((real, imaginary)))
    for column in (0, -1) if config.width % 2 == 0 else (0,):
        # These columns are their own mirror images in a real field's spectrum.
        own = spectrum[:, column]
        spectrum = spectrum.at[:, column].set((own + jnp.roll(own[::-1], 1).conj()) / 2**0.5)
    field = jnp.fft.irfft2(spectrum, (config.height, config.width))
    return field * (0.5 * config.noise / jnp.maximum(abs(field).max(), 1e-30))
