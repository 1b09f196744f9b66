"""The display of Najemnik and Geisler (2005): a small grating in a disc of 1/f noise.

    grating = sqrt(2) * contrast * sin(2 pi * frequency * u) * exp(-r² / (2 * window²))
    image = (1 + noise * N + grating) / 2

N is noise of unit variance whose amplitude falls as 1/f, r is the distance from the target's
centre, and u is that distance across its stripes.
"""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from fovea_jax.errors import FoveaError
from fovea_jax.geometry import pixel_grid, triangular_lattice
from fovea_jax.part import Part
from fovea_jax.stimuli.base import Display, check_factor
from fovea_jax.stimuli.fast_noise import from_hartley_spectrum
from fovea_jax.stimuli.visibility import MOST_PLACES, contrast_for

MARGIN = 0.25  # Between the outermost places and the disc's edge, in spacings.
LONGEST_SIDE = 4096

D_PRIMES = (3.0, 3.5, 4.0, 5.0, 6.0, 7.0)
PEOPLES_ERROR_RATES = (0.19, 0.09, 0.06, 0.02, 0.01, 0.02)
PUBLISHED_MEDIANS = {0.05: (13, 10.8, 8.3, 5.1, 4.3, 3.8), 0.2: (7, 6.3, 5, 3.6, 3.1, 2.3)}
"""The fixations of the paper's ideal at each noise and d', read from its Figure 4a to about 0.3."""


def pink_noise(key: PRNGKeyArray, side: int) -> Float[Array, "side side"]:
    """Noise whose amplitude falls as 1/f, with a mean of 0 and a deviation of 1."""
    frequencies = np.hypot(*np.meshgrid(np.fft.fftfreq(side), np.fft.fftfreq(side)))
    frequencies[0, 0] = np.inf
    noise = from_hartley_spectrum(jax.random.normal(key, (side, side)) / frequencies)
    return noise / noise.std()


class GratingDisplays(Part):
    """A source of gratings, each at one place of a triangular lattice. Lengths are in degrees."""

    noise: Float[ArrayLike, ""] = 0.05
    """The noise's rms contrast."""
    d_prime: Float[ArrayLike, ""] = 4.0
    """The grating's d' in the fovea, which sets its contrast."""
    contrast: Float[ArrayLike, ""] | None = None
    """The rms contrast of its stripes, in place of `d_prime`."""
    frequency: Float[ArrayLike, ""] = 6.0
    """In cycles per degree."""
    orientation: Float[ArrayLike, ""] = 45.0
    """Of the stripes, anticlockwise from vertical."""
    window: Float[ArrayLike, ""] = 0.125
    """The deviation of the Gaussian over the stripes."""
    spacing: float = struct.field(pytree_node=False, default=1.5)
    diameter: float = struct.field(pytree_node=False, default=15.0)
    pixels_per_degree: float = struct.field(pytree_node=False, default=24.0)

    classes: ClassVar = ("grating",)
    supersedes: ClassVar = {"contrast": "d_prime"}
    unmapped: ClassVar = ("frequency", "orientation", "window")
    """The factors that change the picture, but not a map of visibility."""

    def __post_init__(self) -> None:
        check_factor("noise", self.noise, 0, 1)
        check_factor("d_prime", self.d_prime, 0, 12)
        check_factor("contrast", 0 if self.contrast is None else self.contrast, 0, 1)
        check_factor("diameter", self.diameter, 0.1, 180)
        check_factor("pixels_per_degree", self.pixels_per_degree, 1, LONGEST_SIDE / self.diameter)
        finest, fix = self.pixels_per_degree / 2, "Or raise the pixels per degree."
        check_factor("frequency, in cycles per degree,", self.frequency, 0, finest, fix=fix)
        check_factor("orientation", self.orientation, -360, 360)
        check_factor("window", self.window, 0.01, self.diameter)
        check_factor("spacing", self.spacing, 2 / self.pixels_per_degree, self.diameter)
        if self.diameter / self.spacing > math.sqrt(MOST_PLACES):
            raise FoveaError("That spacing and diameter make too many places. Raise the spacing.")

    @property
    def side(self) -> int:
        """Of the display, in pixels. It is odd, so that the first gaze is at its very centre."""
        return 2 * math.ceil(self.diameter * self.pixels_per_degree / 2) + 1

    @property
    def target_side(self) -> float:
        """An answer within half of this many pixels from the target names its place."""
        return self.spacing * self.pixels_per_degree

    @property
    def places(self) -> Float[np.ndarray, "places 2"]:
        """Where the target can be, in pixels: by default, 85 places."""
        lattice = triangular_lattice(self.diameter / 2 / self.spacing - MARGIN)
        return self.side // 2 + self.target_side * lattice

    def published(self) -> dict[str, float]:
        """People's error rate and the ideal's median fixations, where the paper gives them."""
        plain = GratingDisplays(self.noise, self.d_prime, pixels_per_degree=self.pixels_per_degree)
        if self != plain or self.d_prime not in D_PRIMES or self.noise not in PUBLISHED_MEDIANS:
            return {}
        column, noise = D_PRIMES.index(self.d_prime), float(np.asarray(self.noise))
        return {
            "people_error_rate": PEOPLES_ERROR_RATES[column],
            "published_median": PUBLISHED_MEDIANS[noise][column],
        }

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Make one display."""
        (place_key, noise_key), side = jax.random.split(key), self.side
        position = jax.random.choice(place_key, jnp.asarray(self.places))
        contrast = self.contrast
        if contrast is None:
            contrast = contrast_for(self.d_prime, self.noise)
        x, y = ((jnp.arange(side) - position[axis]) / self.pixels_per_degree for axis in (0, 1))
        angle, y = jnp.radians(self.orientation), y[:, None]
        stripes = jnp.sin(2 * np.pi * self.frequency * (x * jnp.cos(angle) - y * jnp.sin(angle)))
        grating = np.sqrt(2) * contrast * stripes * jnp.exp(-(x**2 + y**2) / (2 * self.window**2))
        in_disc = ((pixel_grid(side, side) - side // 2) ** 2).sum(-1) <= (side // 2) ** 2
        image = 0.5 + 0.5 * in_disc * (self.noise * pink_noise(noise_key, side) + grating)
        image, labels = jnp.clip(image, 0, 1)[..., None], jnp.zeros(1, jnp.int32)
        return Display(image, jnp.full(2, side), position[None], labels)
