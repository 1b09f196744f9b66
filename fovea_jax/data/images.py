"""Image files, folders and `.npy` stacks, as floats in [0, 1]."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageOps

from fovea_jax.errors import FoveaError

MAX_SIDE = 8192
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp"}
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
BEHIND_TRANSPARENCY = 0.5


def _check_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise FoveaError(f"it is {width} x {height}, and sides must be from 1 to {MAX_SIDE:,}")


def unit_floats(pixels: np.ndarray) -> Float[np.ndarray, "height width channels"]:
    """Scale uint8 or uint16 by the type's range; check that floats lie in [0, 1]."""
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4:
        raise FoveaError(f"its shape is {pixels.shape}, not (height, width) with 1 to 4 channels")
    _check_size(pixels.shape[1], pixels.shape[0])
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        return np.divide(pixels, np.iinfo(pixels.dtype).max, dtype=np.float32)
    if pixels.dtype.kind != "f":
        raise FoveaError(f"its type is {pixels.dtype}: use uint8, uint16, or floats in [0, 1]")
    low, high = pixels.min(), pixels.max()
    if not (low >= 0 and high <= 1):
        cause = "it holds NaN" if np.isnan(low) else f"its values run from {low:g} to {high:g}"
        raise FoveaError(f"{cause}: floats must lie in [0, 1]")
    return pixels.astype(np.float32, copy=False)


def split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The colours, and the last channel of two or four."""
    return (pixels, None) if pixels.shape[2] % 2 else (pixels[..., :-1], pixels[..., -1:])


def with_channels(pixels: np.ndarray, channels: int) -> Float[np.ndarray, "height width channels"]:
    """As grey (1) or RGB (3), with mid grey behind any transparency."""
    colours, alpha = split_alpha(pixels)
    if colours.shape[2] > channels:
        colours = np.clip(colours @ LUMA, 0, 1)[..., None]
    if alpha is not None:
        colours = colours * alpha + BEHIND_TRANSPARENCY * (1 - alpha)
    return np.broadcast_to(colours, (*colours.shape[:2], channels))


def read_image(path: str | Path) -> Float[np.ndarray, "height width channels"]:
    """A picture's first frame, the way up that a viewer shows it, with alpha if it has any."""
    try:
        # Given a path, Pillow maps a plain TIFF into memory, and garbles it if it is to be turned.
        with Path(path).open("rb") as stream, Image.open(stream, formats=FORMATS) as file:
            _check_size(*file.size)
            image = ImageOps.exif_transpose(file)
            if not image.mode.startswith(("I", "F")):
                grey = Image.getmodebase(image.mode) == "L"
                image = image.convert(("L" if grey else "RGB") + "A" * image.has_transparency_data)
            return unit_floats(np.asarray(image))
    except FoveaError:
        raise
    except Image.UnidentifiedImageError:
        raise FoveaError(f"it is not a whole picture in one of {', '.join(FORMATS)}") from None
    except Image.DecompressionBombError:
        raise FoveaError(f"it is larger than {MAX_SIDE:,} x {MAX_SIDE:,}") from None
    except Exception as error:  # A damaged file can make a decoder raise almost anything.
        raise FoveaError(getattr(error, "strerror", None) or f"it is damaged ({error})") from error


def visible_entries(folder: Path) -> list[Path]:
    """A folder's files and subfolders that are not hidden, in order of name."""
    return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))


def visible_files(folder: Path) -> list[Path]:
    """Everything beneath a folder that is not hidden, in order of name."""
    entries = visible_entries(folder)
    return [file for p in entries for file in (visible_files(p) if p.is_dir() else [p])]


def image_files(folder: Path) -> list[Path]:
    """The pictures beneath a folder, in order of name."""
    paths = [path for path in visible_files(folder) if path.suffix.lower() in SUFFIXES]
    if not paths:
        raise FoveaError(f"{folder} holds no pictures ({', '.join(FORMATS)}).")
    return paths


class Input(NamedTuple):
    """One picture that has yet to be read."""

    source: str
    position: int
    """In its stack; 0 for a picture file."""
    read: Callable[[], np.ndarray]
    """Raises `FoveaError` if the picture is unreadable."""


def stack_inputs(source: str, stack: Sequence[np.ndarray] | np.ndarray) -> Iterator[Input]:
    """An input for each array in a sequence."""
    for position in range(len(stack)):
        yield Input(source, position, lambda i=position: unit_floats(np.asarray(stack[i])))


def open_stack(path: Path) -> np.ndarray:
    """A `.npy` stack of pictures, mapped into memory."""
    try:
        stack = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, SyntaxError, TokenError) as error:
        raise FoveaError(f"it is not a whole .npy array of numbers ({error})") from error
    if stack.ndim not in (3, 4) or not len(stack):
        raise FoveaError(f"its shape is {stack.shape}, not (n, height, width[, channels])")
    if stack.ndim == 3 and stack.shape[2] <= 4 < stack.shape[1]:
        raise FoveaError(f"its shape {stack.shape} looks like one colour picture: save image[None]")
    return np.asarray(stack)


def _fail(error: FoveaError) -> np.ndarray:
    raise error


def find_inputs(paths: Sequence[Path]) -> tuple[int, Iterator[Input]]:
    """How many pictures the files, folders and stacks hold, and each of them in order."""
    count, groups = 0, []
    for given in paths:
        for path in image_files(given) if given.is_dir() else [given]:
            size, group = 1, [Input(str(path), 0, partial(read_image, path))]
            if path.suffix.lower() == ".npy":
                try:
                    size, group = len(open_stack(path)), _stack_file(path)
                except FoveaError as error:
                    group = [Input(str(path), 0, partial(_fail, error))]
            count += size
            groups.append(group)
    return count, itertools.chain.from_iterable(groups)


def _stack_file(path: Path) -> Iterator[Input]:
    # Opened only when its turn comes, since each open stack holds a file descriptor.
    yield from stack_inputs(str(path), open_stack(path))
