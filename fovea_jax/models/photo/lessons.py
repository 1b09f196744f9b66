"""Where's lessons: tiles of unlabelled photographs, with the tokens that What gives them.

What reads square windows, each cut from a photograph at a random place and size. Where sees the
same windows smaller, in mosaics. Photographs are read one at a time, so memory depends on the
number of windows, and not on the size of the folder.
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from einops import rearrange, reduce
from jaxtyping import Array, Float, UInt8
from PIL import Image

from fovea_jax.data.photos import as_bytes, read_named
from fovea_jax.image import with_channels
from fovea_jax.models.photo.where import CELLS, TILE, Stages, read_tile
from fovea_jax.pretrained.dinov2 import DINOv2
from fovea_jax.pretrained.resnet import ResNet
from fovea_jax.progress import Progress

PIXELS_PER_WINDOW, MOST_WINDOWS = 250**2, 8  # A larger photograph gives more windows at a reading.
SMALLEST_WINDOW, SMALLEST_SHARE = 170, 0.2  # In pixels, and as a share of the shorter side.
GREY_SHARE = 0.1
MOSAICS = ((2, 1.0), (2, 1.0), (4, 1.0), (4, 1.0), (1, 0.1))
"""Each pass over the windows: how many lie along a tile's side, and the share that is used."""


class Windows(NamedTuple):
    """Squares of photographs, and What's tokens for them."""

    pixels: UInt8[np.ndarray, "windows side side 3"]
    tokens: Float[np.ndarray, "windows cells cells token"]


class Lessons(NamedTuple):
    """Where's inputs and targets, in float16."""

    stages: Stages
    targets: Float[np.ndarray | Array, "tiles cells cells token"]


def _squares(rng: np.random.Generator, files: Sequence[Path], side: int) -> Iterator[np.ndarray]:
    """Random squares without end, from the files in a random order."""
    for index in itertools.cycle(rng.permutation(len(files))):
        photograph = Image.fromarray(as_bytes(with_channels(read_named(files[index]), 3)))
        shorter, area = min(photograph.size), photograph.width * photograph.height
        smallest = min(shorter, max(SMALLEST_WINDOW, SMALLEST_SHARE * shorter))
        for _ in range(np.clip(area // PIXELS_PER_WINDOW, 1, MOST_WINDOWS)):
            length = int(rng.uniform(smallest, shorter))
            left, top = rng.integers(np.subtract(photograph.size, length) + 1).tolist()
            square = photograph.resize((side, side), box=(left, top, left + length, top + length))
            yield np.asarray(
                square.convert("L" if rng.random() < GREY_SHARE else "RGB").convert("RGB")
            )


@jax.jit
def _tokens(teacher: DINOv2, pixels: Array) -> Array:
    return teacher(pixels / 255).patches


@jax.jit
def _stages(backbone: ResNet, pixels: Array) -> Stages:
    return read_tile(backbone, pixels / 255)[0]


def read_windows(
    rng: np.random.Generator, files: Sequence[Path], teacher: DINOv2, count: int, progress: Progress
) -> Windows:
    """Cut `count` windows, and have What read them."""
    side = CELLS * teacher.patch
    pixels = np.empty((count, side, side, 3), np.uint8)
    tokens = np.empty((count, CELLS, CELLS, teacher.width), np.float16)
    for number, square in enumerate(itertools.islice(_squares(rng, files, side), count)):
        pixels[number], tokens[number] = square, _tokens(teacher, square)
        progress("read", number + 1, count, "")
    return Windows(pixels, tokens)


def _mosaic(
    rng: np.random.Generator, windows: Windows, chosen: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A tile of the chosen windows, some of them mirrored, and the mean unit token in each cell."""
    across, parts, tokens = len(chosen), [], []
    for index in chosen.ravel():
        step = rng.choice([-1, 1])
        picture = Image.fromarray(windows.pixels[index][:, ::step])
        parts.append(np.asarray(picture.resize([TILE // across] * 2, Image.Resampling.LANCZOS)))
        centred = windows.tokens[index][:, ::step].astype(np.float32) - mean
        unit = centred / np.linalg.norm(centred, axis=-1, keepdims=True)
        tokens.append(reduce(unit, "(r y) (k x) c -> r k c", "mean", y=across, x=across))
    layout = "(down across) y x c -> (down y) (across x) c"
    return rearrange(parts, layout, down=across), rearrange(tokens, layout, down=across)


def make_lessons(
    rng: np.random.Generator,
    windows: Windows,
    backbone: ResNet,
    mean: np.ndarray,
    progress: Progress,
) -> Lessons:
    """Arrange the windows in mosaics, and run the frozen ResNet over each."""
    count, groups = len(windows.pixels), []
    for across, share in MOSAICS:
        tiles = max(1, int(share * count) // across**2)
        groups += [*np.resize(rng.permutation(count), (tiles, across, across))]
    lessons = None
    for number, chosen in enumerate(groups):
        tile, targets = _mosaic(rng, windows, chosen, mean)
        lesson = Lessons(_stages(backbone, tile), targets)
        lessons = lessons or jax.tree.map(
            lambda part: np.empty((len(groups), *part.shape), np.float16), lesson
        )
        for whole, part in zip(jax.tree.leaves(lessons), jax.tree.leaves(lesson), strict=True):
            whole[number] = part
        progress("tile", number + 1, len(groups), "")
    assert lessons is not None
    return lessons
