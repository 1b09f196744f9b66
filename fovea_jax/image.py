"""From whatever a user passes to an image: floats shaped (height, width, channels).

Every public function that takes an image calls `as_image` first, so that no other code has to
know about integers, palettes or missing axes.
"""

from typing import Any

import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from PIL import ExifTags, Image, ImageOps

from fovea_jax.errors import FoveaError

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""The weights of red, green and blue in grey (ITU-R BT.601)."""
BEHIND_TRANSPARENCY = 0.5
ROUNDING_ERROR = 0.01
"""How far floats may stray outside [0, 1] and be clipped. It covers one step of bfloat16."""
SENSOR_DEPTHS = (8, 10, 12, 14)
"""The depths of the data that cameras store, unscaled, in 16-bit integers."""
WHITE_IS_ZERO = 0
"""A value of TIFF's tag PhotometricInterpretation."""


class UnknownDepthError(FoveaError):
    """Integer pixels do not show which value is white."""

    def __init__(self, cause: str, likely_bits: int) -> None:
        super().__init__(cause, likely_bits)
        self.cause, self.likely_bits = cause, likely_bits

    def __str__(self) -> str:
        bits = self.likely_bits
        return (
            f"{self.cause}: give its depth, as in --bits {bits} "
            f"(in Python, bits={bits} to search_images or as_image)"
        )


def as_image(
    image: Any, *, channels: int | None = None, bits: int | None = None, strict: bool = True
) -> Float[Any, "height width channels"]:
    """Turn an array or a Pillow picture into float32, shaped (height, width, channels).

    A JAX array stays one, and can be traced; anything else becomes a NumPy array. Booleans become
    0 and 1, and uint8 and uint16 are divided by their type's greatest value.

    Args:
        image: an array of two or three axes, channels last, or a Pillow picture.
        channels: 1 for grey or 3 for RGB, with mid grey behind any transparency. By default the
            image keeps its own channels, alpha included.
        bits: the depth of integers that are stored in more than 8 bits, such as 12.
        strict: whether to insist on a picture: 1 to 4 channels, and values that lie in [0, 1]
            and do not look like a camera's unscaled counts. Transforms that suit any map of
            numbers turn this off. Under `jit` or `vmap`, values cannot be checked.
    """
    check_bits(bits)
    pixels = _as_array(image)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    _check_shape(pixels.shape, any_channels=not strict and channels is None)
    check_values = strict and not isinstance(pixels, jax.core.Tracer)
    if jnp.issubdtype(pixels.dtype, jnp.integer):
        pixels = _scaled_integers(pixels, bits, check_values=check_values)
    elif jnp.issubdtype(pixels.dtype, jnp.floating) or pixels.dtype == bool:
        # A JAX array has 64 bits only where the user has turned them on.
        if not (isinstance(pixels, jax.Array) and pixels.dtype == np.float64):
            pixels = _as_float32(pixels)
        if check_values:
            pixels = _within_unit_range(pixels)
    else:
        raise FoveaError(f"the image holds {pixels.dtype}: use uint8, uint16, or floats in [0, 1]")
    return pixels if channels is None else with_channels(pixels, channels)


def check_bits(bits: int | None) -> None:
    """Refuse a depth that no picture has."""
    if bits is not None and bits not in range(1, 33):
        raise FoveaError(f"--bits must be a whole number from 1 to 32, not {bits!r}.")


def _as_array(image: Any) -> Any:
    if isinstance(image, jax.Array):
        return image
    if isinstance(image, Image.Image):
        return pillow_pixels(image)
    try:
        pixels = np.asarray(image)
    except (ValueError, TypeError, RuntimeError) as error:
        raise FoveaError(f"the image is not an array of numbers ({error})") from error
    if not pixels.ndim:
        raise FoveaError(
            f"an image must be an array or a Pillow picture, not {type(image).__name__}: "
            "read_image reads one from a file"
        )
    return pixels


def pillow_pixels(picture: Image.Image) -> np.ndarray:
    """A Pillow picture's present frame as a viewer shows it: grey or RGB, and alpha if any."""
    try:
        upright = ImageOps.exif_transpose(picture)
        if not upright.mode.startswith(("I", "F")):
            mode = "L" if Image.getmodebase(upright.mode) == "L" else "RGB"
            return np.asarray(
                upright.convert(mode + "A" if upright.has_transparency_data else mode)
            )
    except (OSError, ValueError) as error:
        raise FoveaError(f"the picture is damaged or closed ({error})") from error
    # Pillow converts deep greys to other modes by clipping them, so they are taken as they are.
    grey = np.asarray(upright)
    if picture.format == "PPM" and picture.mode == "I":
        grey = grey.astype(np.uint16)  # Pillow has scaled it to 16 bits, but holds it in 32.
    tiff_tags = getattr(picture, "tag_v2", {})
    if tiff_tags.get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO:
        return 1 - as_image(grey)
    if "transparency" in upright.info and grey.dtype.itemsize == 2:
        opaque = np.where(grey == upright.info["transparency"], 0, np.iinfo(np.uint16).max)
        return np.stack([grey, opaque], -1).astype(np.uint16)
    return grey


def _check_shape(shape: tuple[int, ...], *, any_channels: bool) -> None:
    if len(shape) == 3 and all(shape) and (any_channels or shape[2] <= 4):
        return
    if len(shape) == 3 and 1 <= shape[0] <= 4 < shape[2]:
        fix = "put the channels last, with np.moveaxis(image, 0, -1)"
    else:
        fix = "pass one picture, with its channels last"
    raise FoveaError(
        f"the image's shape is {shape}, not (height, width) with 1 to 4 channels: {fix}"
    )


def _as_float32(pixels: Any) -> Any:
    if pixels.dtype == np.float32:
        return pixels
    with np.errstate(over="ignore"):  # What overflows is refused for its range.
        return pixels.astype(np.float32)


def _within_unit_range(pixels: Any) -> Any:
    values = np.asarray(pixels)
    low, high = values.min(), values.max()
    if np.isnan(low):
        raise FoveaError("the image holds NaN: floats must lie in [0, 1]")
    if low < -ROUNDING_ERROR or high > 1 + ROUNDING_ERROR:
        raise FoveaError(
            f"the image's values run from {low:g} to {high:g}, but floats must lie in [0, 1]: "
            "rescale or clip them"
        )
    return pixels if 0 <= low <= high <= 1 else pixels.clip(0, 1)


def _scaled_integers(pixels: Any, bits: int | None, *, check_values: bool) -> Any:
    """Divide by the value of white, 2^bits - 1."""
    if pixels.dtype == np.uint8:
        bits = 8
    elif bits is None:
        if pixels.dtype.kind != "u" or pixels.dtype.itemsize != 2:
            greatest = int(np.asarray(pixels).max()) if check_values else 0
            cause = f"the image holds {pixels.dtype}, in which any value might be white"
            raise UnknownDepthError(cause, max(8, greatest.bit_length()))
        if check_values and (depth := _smaller_depth(np.asarray(pixels))):
            cause = (
                f"the 16-bit image uses only the lowest {depth} bits, so it holds either "
                f"{depth}-bit data or a very dark 16-bit picture"
            )
            raise UnknownDepthError(cause, depth)
        bits = 16
    elif check_values:
        low, high = np.asarray(pixels).min(), np.asarray(pixels).max()
        if low < 0 or int(high) >= 2**bits:
            raise FoveaError(
                f"the image's values run from {low} to {high}, but {bits}-bit data run from 0 to "
                f"{2**bits - 1}: correct --bits, or rescale them"
            )
    white = np.float32(2**bits - 1)
    if isinstance(pixels, jax.Array):
        return pixels.astype(np.float32) / white
    return np.divide(pixels, white, dtype=np.float32)


def _smaller_depth(pixels: np.ndarray) -> int | None:
    """The least of `SENSOR_DEPTHS` that holds these 16-bit values, if they may be of that depth."""
    colours, _ = split_alpha(pixels)
    greatest = int(colours.max())
    depth = next((depth for depth in SENSOR_DEPTHS if greatest < 2**depth), None)
    # Widening 8 bits to 16 multiplies by 257. Such a picture is truly dark, as a black one is.
    if depth is None or not (colours % 257).any():
        return None
    return depth


def split_alpha(pixels: Any) -> tuple[Any, Any | None]:
    """The colours, and the alpha channel, which is the last of two or four."""
    if pixels.shape[2] in (2, 4):
        return pixels[..., :-1], pixels[..., -1:]
    return pixels, None


def with_channels(pixels: Any, channels: int) -> Float[Any, "height width channels"]:
    """An image in [0, 1] as grey (1) or RGB (3), with mid grey behind any transparency."""
    if channels not in (1, 3):
        raise FoveaError(f"channels must be 1 for grey or 3 for RGB, not {channels!r}.")
    colours, alpha = split_alpha(pixels)
    if colours.shape[2] > channels:
        colours = (colours @ LUMA).clip(0, 1)[..., None]
    if alpha is not None:
        colours = colours * alpha + BEHIND_TRANSPARENCY * (1 - alpha)
    arrays = jnp if isinstance(colours, jax.Array) else np
    return arrays.broadcast_to(colours, (*colours.shape[:2], channels))
