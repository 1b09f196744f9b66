"""Pictures that hold no digit: photographs at several scales, and synthetic stand-ins for them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from fovea_jax.data.photos import Photos, as_bytes, files_in_split, pack_photos, read_named
from fovea_jax.errors import FoveaError
from fovea_jax.image import with_channels

TEXTURE_SIDE, TEXTURES = 192, 150
LONGEST_SIDE = 640  # Larger photographs are shrunk to this first.
SCALES = ((0.8, 1.4), (0.4, 0.8), (0.2, 0.4), (0.06, 0.2))  # A copy is kept from each range.


def _fallen_leaves(rng: np.random.Generator) -> np.ndarray:
    """Overlapping shapes of every size, which have much the statistics of a photograph."""
    side = 2 * TEXTURE_SIDE
    picture = Image.new("L", (side, side), int(rng.integers(256)))
    pen = ImageDraw.Draw(picture)
    for radius in np.sort(4 / rng.uniform(0.02, 1, rng.integers(20, 600)))[::-1]:
        corners = rng.uniform(0, side, 2) + radius * rng.normal(size=(4, 2))
        grey, kind = int(rng.integers(256)), rng.integers(3)
        if kind == 0:
            pen.ellipse([*corners.min(0), *corners.max(0)], grey)
        elif kind == 1:
            pen.polygon(corners.ravel().tolist(), grey)
        else:
            pen.line(corners[:2].ravel().tolist(), grey, int(rng.integers(1, 6)))
    return np.asarray(picture.reduce(2)) / 255


def _marbling(rng: np.random.Generator) -> np.ndarray:
    """The contours of smooth noise: spots, stripes and loops."""
    noise = ndimage.gaussian_filter(rng.normal(size=(TEXTURE_SIDE,) * 2), rng.uniform(1, 9, 2))
    return 0.5 + rng.uniform(0.1, 0.5) * np.sin(rng.uniform(0.5, 3) * noise / noise.std())


def photograph_files(folders: Sequence[str], split: str) -> list[Path]:
    """A split of each folder's pictures."""
    for folder in folders:
        if not Path(folder).expanduser().is_dir():
            raise FoveaError(f"There is no folder of photographs {folder!r}.")
    return [p for folder in folders for p in files_in_split(Path(folder).expanduser(), split)]


def load_textures(rng: np.random.Generator, folders: Sequence[str], split: str) -> Photos:
    """Grey synthetic textures, and a split of the folders' photographs."""

    def pictures() -> Iterator[np.ndarray]:
        for _ in range(TEXTURES):
            yield (_fallen_leaves if rng.random() < 0.7 else _marbling)(rng)
        for path in photograph_files(folders, split):
            photograph = Image.fromarray(as_bytes(with_channels(read_named(path), 1))[..., 0])
            photograph.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            for low, high in SCALES:
                shape = np.ceil(rng.uniform(low, high) * np.array(photograph.size)).astype(int)
                yield np.asarray(photograph.resize(tuple(shape), Image.Resampling.LANCZOS)) / 255

    return pack_photos((picture[..., None].astype(np.float32) for picture in pictures()), 1)
