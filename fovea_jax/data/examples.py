"""Examples of what to seek: crops, pictures with transparency, or boxes in larger pictures."""

import math
import re
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from fovea_jax.data.inputs import Input, find_inputs
from fovea_jax.data.photos import as_bytes
from fovea_jax.errors import FoveaError
from fovea_jax.image import split_alpha, with_channels

UNNAMED = "example"
SMALLEST_SIDE, LONGEST_KEPT = 12, 512  # In pixels. A larger example is shrunk as it is read.
FAINTEST = 0.005  # The least deviation of an example's pixels: about one grey level.
VISIBLE = 0.1  # The least opacity that counts as part of the thing.
WITH_BOX = re.compile(r"(.+)@(-?[0-9.]+),(-?[0-9.]+),(-?[0-9.]+),(-?[0-9.]+)", re.DOTALL)


class Example(NamedTuple):
    """Pictures of one thing, or of one kind of thing."""

    pictures: Any
    """A file, a folder, an array or a Pillow picture, or a list of them."""
    label: str | None = None
    """By default, the stem of the file or folder. Examples with the same label make one cue."""
    box: tuple[float, float, float, float] | None = None
    """The left, top, right and bottom edges of the thing, in pixels, if it is not all of it."""


class Cutout(NamedTuple):
    """One example, cropped to the thing."""

    colours: Image.Image
    """Mid grey where it is clear."""
    opacity: Image.Image


def _as_example(item: Any) -> Example:
    """`PATH@left,top,right,bottom` names a box, unless a file has that very name."""
    if isinstance(item, Example):
        return item
    if isinstance(item, str | PathLike) and not Path(item).exists():
        named = WITH_BOX.fullmatch(str(Path(item)))
        if named:
            return Example(named[1], box=named.groups()[1:])  # pyright: ignore[reportArgumentType]
    return Example(item)


def _label(example: Example) -> str:
    if example.label is not None:
        return str(example.label)
    if not isinstance(example.pictures, str | PathLike):
        return UNNAMED
    path = Path(example.pictures)
    return (path.stem if path.stem.strip(".") else path.resolve().stem) or UNNAMED


def _cropped(image: np.ndarray, box: Any) -> np.ndarray:
    height, width, _ = image.shape
    try:
        left, top, right, bottom = (round(float(edge)) for edge in box)
    except TypeError, ValueError, OverflowError:
        raise FoveaError(f"its box must be four numbers, not {box!r}") from None
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        raise FoveaError(
            f"its box must be left,top,right,bottom within {width} x {height} pixels, not "
            f"{left},{top},{right},{bottom}"
        )
    return image[top:bottom, left:right]


def _cutout(image: np.ndarray) -> Cutout:
    _, alpha = split_alpha(image)
    opacity = np.ones(image.shape[:2], np.float32) if alpha is None else alpha[..., 0]
    rows, columns = (np.flatnonzero((opacity >= VISIBLE).any(axis)) for axis in (1, 0))
    if not len(rows):
        raise FoveaError("it is wholly transparent. Use a picture that shows the thing")
    kept = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    colours, opacity = with_channels(image[kept], 3), opacity[kept]
    if min(opacity.shape) < SMALLEST_SIDE:
        raise FoveaError(
            f"it is only {opacity.shape[1]} x {opacity.shape[0]} pixels. Use one of at least "
            f"{SMALLEST_SIDE} each way, and about 100 if you can"
        )
    if colours.std((0, 1), np.float64).max() < FAINTEST:
        raise FoveaError("it is blank. Use a picture that shows the thing and its outline")
    factor = math.ceil(max(opacity.shape) / LONGEST_KEPT)
    return Cutout(*(Image.fromarray(as_bytes(part)).reduce(factor) for part in (colours, opacity)))


def _read(entry: Input, label: str, box: Any) -> Cutout:
    try:
        image = np.asarray(entry.read())
        return _cutout(image if box is None else _cropped(image, box))
    except FoveaError as error:
        name = entry.name if entry.source else f"picture {entry.position + 1} of {label!r}"
        raise FoveaError(f"Cannot use {name} as an example: {error}.") from error


def read_examples(examples: Any, *, bits: int | None = None) -> Iterator[tuple[str, Cutout]]:
    """Each picture and its label, one at a time.

    Args:
        examples: a list of paths, arrays, Pillow pictures or `Example`s; one of those; or a
            dictionary from labels to pictures. Pictures in memory with no label share one.
        bits: the depth of data that a camera stored unscaled in 16 bits, such as 12.
    """
    if isinstance(examples, Mapping):
        examples = [_as_example(item)._replace(label=label) for label, item in examples.items()]
    if isinstance(examples, Example) or not isinstance(examples, list | tuple | Iterator):
        examples = [examples]
    for example in map(_as_example, examples):
        if isinstance(example.pictures, str | PathLike) and not Path(example.pictures).exists():
            raise FoveaError(f"There is no example {example.pictures}. Check its name.")
        label, is_empty = _label(example), True
        for entry in find_inputs(example.pictures, bits=bits)[1]:
            is_empty = False
            yield label, _read(entry, label, example.box)
        if is_empty:
            raise FoveaError(f"There are no pictures of {label!r}. Give at least one.")
