"""A picture as an eye resolves it, with the fall of acuity of Geisler and Perry (1998).

At eccentricity e, in degrees, the finest grating that can be seen, in cycles per degree, is

    cutoff(e) = FINEST * half_resolution / (e + half_resolution).

Level L of a Gaussian pyramid holds frequencies up to pixels_per_degree / 2 ** (L + 1). Each pixel
is a blend of the two levels whose limits lie on either side of its cutoff.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from fovea_jax.errors import FoveaError
from fovea_jax.fusion import computed_once
from fovea_jax.geometry import ASSUMED_DEGREES, as_position
from fovea_jax.image import as_image
from fovea_jax.part import Part
from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import known_value

HALF_RESOLUTION = 2.3  # In degrees.
FINEST = math.log(64) / 0.106
"""39 cycles per degree: the least contrast seen is 1/64, and it rises by exp(0.106 * frequency)."""
BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32) / 16
DOUBLING = np.array([[1, 6, 1], [0, 4, 4]], np.float32) / 8
"""The weights of three coarse samples, for an even fine sample and for an odd one."""
SMALLEST_SQUARE = 1e-6  # Keeps the gradient of a distance finite at the gaze.

Picture = Float[Array, "height width channels"]


def _shifted(image: Array, shift: int, axis: int) -> Array:
    """Entry i along the axis is the image's entry i + shift, or 0 beyond its ends."""
    padding = [(-shift, shift, 0) if each == axis else (0, 0, 0) for each in range(image.ndim)]
    return jax.lax.pad(image, jnp.zeros((), image.dtype), padding)


def _shares(kernel: np.ndarray, length: int) -> Float[np.ndarray, "taps length"]:
    """A kernel's weights at each place. Those inside sum to 1, so no fill tints a border."""
    sources = np.arange(length) + np.arange(len(kernel))[:, None] - len(kernel) // 2
    weights = kernel[:, None] * ((sources >= 0) & (sources < length))
    return weights / weights.sum(0)


def _halved(image: Array, *, axis: int) -> Array:
    """Blur along one axis, and keep the even samples."""
    shares = _shares(BINOMIAL, image.shape[axis])[:, ::2]
    return sum(
        share.reshape(-1, *[1] * (image.ndim - 1 - axis))
        * jax.lax.slice_in_dim(_shifted(image, tap - 2, axis), 0, None, 2, axis)
        for tap, share in enumerate(shares)
    )  # pyright: ignore[reportReturnType]


def _doubled(image: Array, *, axis: int, length: int) -> Array:
    """Make an even and an odd sample from each one along the axis, and keep the first `length`."""
    shares = np.stack([_shares(kernel, image.shape[axis]) for kernel in DOUBLING], -1)
    pairs = sum(
        share.reshape(-1, 2, *[1] * (image.ndim - 1 - axis))
        * jnp.expand_dims(_shifted(image, tap - 1, axis), axis + 1)
        for tap, share in enumerate(shares)
    )
    return jax.lax.slice_in_dim(
        jax.lax.collapse(jnp.asarray(pairs), axis, axis + 2), 0, length, 1, axis
    )


def _too_fine(distance: Any, pixels_per_degree: Any, half_resolution: Any) -> Any:
    """The limit of level 0, over the cutoff at a distance in pixels from the gaze."""
    return (pixels_per_degree + distance * (1 / half_resolution)) / (2 * FINEST)


class AcuitySensor(Part):
    """A sensor whose glimpse's features are the whole picture, blurred away from the gaze."""

    pixels_per_degree: Float[ArrayLike, ""]
    half_resolution: Float[ArrayLike, ""]
    halvings: int = struct.field(pytree_node=False)

    def prepare(self, image: Picture, size: Int[Array, "2"] | None = None) -> list[Array]:
        """The Gaussian pyramid, finest level first."""
        levels = [jnp.asarray(image)]
        for _ in range(self.halvings):
            shorter = computed_once(partial(_halved, axis=0), levels[-1])
            levels.append(computed_once(partial(_halved, axis=1), shorter))
        return levels

    def _blended(self, level: Array, coarser: Array, gaze: Array, *, step: int) -> Array:
        """`level`'s samples are `step` pixels apart. `coarser` has half as many rows."""
        height, width, _ = level.shape
        x, y = step * jnp.arange(width) - gaze[0], step * jnp.arange(height)[:, None] - gaze[1]
        distance = jnp.sqrt(x**2 + y**2 + SMALLEST_SQUARE)
        too_fine = _too_fine(distance, self.pixels_per_degree, self.half_resolution) / step
        coarser_share = jnp.clip(too_fine - 1, 0, 1)[..., None]
        return level + coarser_share * (_doubled(coarser, axis=0, length=height) - level)

    def look(self, scene: list[Array], gaze: Float[Array, "2"]) -> Glimpse:
        """From the coarsest level up, blend each with what has been made of those above it."""
        seen = scene[-1]
        for number, level in reversed(list(enumerate(scene[:-1]))):
            wider = computed_once(partial(_doubled, axis=1, length=level.shape[1]), seen)
            blend = partial(self._blended, level, wider, gaze, step=2**number)
            seen = computed_once(blend) if number else blend()
        return Glimpse(gaze, None, seen)


def _halvings(shape: tuple[int, ...], pixels_per_degree: Any, half_resolution: Any) -> int:
    """As many as a gaze in a corner needs; or, if the settings are traced, down to one pixel."""
    most = max(shape[:2]).bit_length()
    if known_value(pixels_per_degree) is None or known_value(half_resolution) is None:
        return most
    too_fine = _too_fine(math.hypot(*shape[:2]), float(pixels_per_degree), float(half_resolution))
    return min(max(math.ceil(math.log2(too_fine)), 0), most)


def check_eye(pixels_per_degree: Any, half_resolution: Any) -> None:
    """Refuse settings that are not positive. Those that are being traced cannot be checked."""
    given = {"pixels per degree": pixels_per_degree, "half resolution": half_resolution}
    for name, value in given.items():
        if value is not None and known_value(value) is not None and not 0 < value < math.inf:
            raise FoveaError(f"The {name} must be a positive number, not {value}.")


@jax.jit
def _seen(sensor: Any, image: Array, gaze: Array) -> Array:
    return sensor.look(sensor.prepare(image), gaze).features


def foveate(
    image: Any,
    gaze: Any,
    *,
    pixels_per_degree: Any = None,
    half_resolution: Any = HALF_RESOLUTION,
    lesions: Sequence[Callable] = (),
) -> Float[Array, "... height width channels"]:
    """The picture as an eye at `gaze` resolves it. It can be jitted, vmapped and differentiated.

    Args:
        image: one picture, in grey or in colour.
        gaze: (x, y) in pixels; or several, shaped (gazes, 2), which give a picture each.
        pixels_per_degree: by default, the picture's longer side spans 32 degrees.
        half_resolution: the eccentricity, in degrees, at which acuity has halved.
        lesions: functions from sensor to sensor, such as `partial(scotoma, radius=40)`. What they
            hide is mid grey.
    """
    check_eye(pixels_per_degree, half_resolution)
    image, gazes = as_image(image, strict=False), jnp.asarray(gaze)
    if pixels_per_degree is None:
        pixels_per_degree = max(image.shape[:2]) / ASSUMED_DEGREES
    eye = pixels_per_degree, half_resolution
    sensor = AcuitySensor(*eye, _halvings(image.shape, *eye))
    for lesion in lesions:
        sensor = lesion(sensor)
    if gazes.ndim == 2:
        return jax.vmap(lambda one: _seen(sensor, image, as_position(one)))(gazes)
    return _seen(sensor, image, as_position(gazes))
