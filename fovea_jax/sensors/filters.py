"""The log-Gabor filters, each ring sampled on the coarsest pyramid level that can carry it."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float

from fovea_jax.config import RetinaConfig
from fovea_jax.geometry import polar_grid, ring_radii

PASSBAND = 0.42  # Cycles per sample that a level carries with little loss.
DEVIATIONS = 3.2  # How much of a filter's spatial envelope its window holds.
MIN_REACH = 10  # The roll-off at 0.5 cycles per pixel makes the finest filters ring this far.


class Window(NamedTuple):
    """The square of one pyramid level that a ring reads. Its side is odd."""

    level: int
    side: int


def peak_frequency(config: RetinaConfig, ring: int) -> float:
    """In cycles per pixel."""
    return min(config.max_frequency, config.cycles / float(ring_radii(config)[ring]))


def ring_window(config: RetinaConfig, ring: int) -> Window:
    """The cheapest window that holds a ring's filters in space and in frequency."""
    peak = peak_frequency(config, ring)
    highest = peak * math.exp(2.5 * config.frequency_bandwidth)
    level = max(0, math.floor(math.log2(PASSBAND / highest)))
    narrowest = min(config.frequency_bandwidth, math.radians(config.orientation_bandwidth))
    lowest = peak * math.exp(-4 * max(0, config.frequency_bandwidth**2 - 0.4**2))
    reach = max(MIN_REACH, DEVIATIONS / (2 * math.pi * narrowest * lowest))
    return Window(level, 2 * math.ceil((ring_radii(config)[ring] + reach) / 2**level) + 1)


def _in_space(
    spectra: Float[np.ndarray, "sites orientations n n"],
    frequencies: Float[np.ndarray, " n"],
    offsets: Float[np.ndarray, "sites side 2"],
) -> Complex[np.ndarray, "sites orientations side side"]:
    """Inverse Fourier transforms, on a grid of offsets from each site that need not be whole."""
    waves = np.exp(2j * np.pi * offsets[:, None, :, :, None] * frequencies).astype(np.complex64)
    across = np.ascontiguousarray(waves[..., 0, :].swapaxes(-1, -2))
    return waves[..., 1, :] @ (spectra @ across.view(np.float32)).view(np.complex64)


def ring_filters(
    config: RetinaConfig, ring: int, azimuths: Float[np.ndarray, " azimuths"]
) -> Float[np.ndarray, "azimuths orientations phases side side"]:
    """The whitened filters of a ring's sites at these azimuths, as weights on its window."""
    level, side = ring_window(config, ring)
    stride, peak = 2**level, peak_frequency(config, ring)
    frequencies = np.fft.fftfreq(side + side // 2, stride)
    fx, fy = np.meshgrid(frequencies, frequencies)
    f = np.maximum(np.hypot(fx, fy), 1e-12)
    radial = np.exp(-0.5 * (np.log(f / peak) / config.frequency_bandwidth) ** 2) * peak / f
    radial *= np.maximum(1 - np.exp((f - 0.5) / 0.035), 0)
    whitening = f**1.4 * np.exp(-((f / 0.4) ** 4))

    turns = np.arange(config.orientations) * np.pi / config.orientations
    theta = azimuths[:, None] + turns
    deviation = (np.arctan2(fx, fy) - theta[..., None, None]).astype(np.float32)
    exponent = (np.cos(deviation) - 1) / math.radians(config.orientation_bandwidth) ** 2
    # The floors keep slow denormal numbers out of the products.
    spectra = np.exp(np.maximum(exponent, -25)) * np.where(radial > 1e-10, radial, 0).astype("f4")

    sites = polar_grid(ring_radii(config)[ring], azimuths)[:, None]
    spacing = max(1, stride // 4)
    count = math.ceil(0.5 / peak / spacing) + 1
    near = spacing * np.arange(-count, count + 1)[:, None] + np.round(sites) - sites
    cores = _in_space(spectra, frequencies, near)
    samples = stride * (np.arange(side) - side // 2)[:, None] - sites
    waves = _in_space(spectra * whitening.astype(np.float32), frequencies, samples)
    parts = (np.real, np.imag)[: config.phases]
    scaled = [part(waves) / abs(part(cores)).max((2, 3), keepdims=True) for part in parts]
    return np.stack(scaled, 2) * stride**2
