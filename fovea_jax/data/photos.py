"""Pictures of many sizes in one array, from which jitted code can crop."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, UInt8

from fovea_jax.data.images import in_order_of_name, read_image, training_files
from fovea_jax.dense import EXACT, selection
from fovea_jax.errors import FoveaError
from fovea_jax.image import UnknownDepthError, with_channels

MAX_PIXELS = 2**30


class Photos(struct.PyTreeNode):
    """Every pixel of every picture, row after row."""

    pixels: UInt8[np.ndarray | Array, "pixels channels"]
    starts: Int[np.ndarray | Array, " n"]
    """The index of each picture's first pixel."""
    sizes: Int[np.ndarray | Array, "n 2"]
    """Each picture's (width, height)."""

    def crop(
        self, item: Int[Array, ""], corner: Int[Array, "2"], *, width: int, height: int
    ) -> Float[Array, "height width channels"]:
        """A rectangle of one picture, which is mirrored beyond its borders."""
        size = jnp.asarray(self.sizes)[item]

        def mirrored(axis: int, length: int) -> Array:
            # The picture and its mirror image repeat, with a period of twice its side.
            place = (corner[axis] + jnp.arange(length)) % (2 * size[axis])
            return jnp.minimum(place, 2 * size[axis] - 1 - place)

        rows = jnp.asarray(self.starts)[item] + size[0] * mirrored(1, height)
        arrays = jnp.asarray(self.pixels), rows, mirrored(0, width)
        return jax.lax.platform_dependent(*arrays, cpu=_pixel_by_pixel, default=_row_by_row) / 255


def _pixel_by_pixel(pixels: Array, rows: Int[Array, " height"], columns: Array) -> Array:
    """The pixels at `rows[i] + columns[j]`, where `rows` holds the index of each row's first."""
    return pixels[rows[:, None] + columns]


def _row_by_row(pixels: Array, rows: Int[Array, " height"], columns: Array) -> Array:
    """The same for an accelerator. The columns adjoin, so one run of each row holds them."""
    span, firsts = min(len(columns), len(pixels)), rows + columns.min()
    # A run that would pass the end of the array is cut from a padded copy of that end.
    last_whole, end = len(pixels) - span, jnp.pad(pixels[-span:], ((0, span), (0, 0)))
    cut = jax.vmap(partial(jax.lax.dynamic_slice_in_dim, slice_size=span), (None, 0))
    is_whole = (firsts <= last_whole)[:, None, None]
    runs = jnp.where(is_whole, cut(pixels, firsts), cut(end, firsts - last_whole))
    across = selection(columns - columns.min(), span)
    return jnp.einsum("ykc,xk->yxc", runs, across, precision=EXACT).astype(pixels.dtype)


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Floats in [0, 1] as uint8."""
    return np.round(pixels * 255).astype(np.uint8)


def read_named(path: Path) -> np.ndarray:
    """A picture that training cannot do without."""
    try:
        return read_image(path)
    except UnknownDepthError as error:
        raise FoveaError(
            f"Cannot read {path}: {error.cause}. For training, save it in 8 bits, or in 16 bits "
            "with white at 65,535."
        ) from error
    except FoveaError as error:
        raise FoveaError(f"Cannot read {path}: {error}.") from error


def has_colour(pictures: Iterable[np.ndarray]) -> bool:
    """Whether any of the pictures has channels that differ."""
    return any((p[..., :1] != p[..., :3]).any() for p in pictures if p.shape[-1] >= 3)


def pack_photos(pictures: Iterable[np.ndarray], channels: int | None) -> Photos:
    """Gather pictures in [0, 1], one at a time. Without `channels`, in RGB if any has colour."""
    blocks, sizes, total = [], [], 0
    for picture in pictures:
        total += picture.shape[0] * picture.shape[1]
        if total > MAX_PIXELS:
            raise FoveaError(f"The pictures hold over {MAX_PIXELS:,} pixels. Use fewer or smaller.")
        own_channels = channels or (3 if has_colour([picture]) else 1)
        blocks.append(as_bytes(with_channels(picture, own_channels)).reshape(-1, own_channels))
        sizes.append((picture.shape[1], picture.shape[0]))
    starts = np.cumsum([0, *map(len, blocks[:-1])], dtype=np.int32)
    most = max(block.shape[1] for block in blocks)
    pixels = np.concatenate([np.broadcast_to(block, (len(block), most)) for block in blocks])
    return Photos(pixels, starts, np.array(sizes, np.int32))


def _split_of(rank: int) -> str:
    """Of every ten items in order, two are for testing and one for validation."""
    return {2: "test", 7: "test", 9: "validation"}.get(rank % 10, "train")


def held_out[T](items: Sequence[T], split: str) -> list[T]:
    """The items in a split. Where there are too few for validation, the training items stand in."""
    chosen = [item for rank, item in enumerate(items) if split in ("all", _split_of(rank))]
    return held_out(items, "train") if split == "validation" and not chosen else chosen


def files_in_split(folder: Path, split: str) -> list[Path]:
    """The pictures beneath a folder that are in a split."""
    files = training_files(folder)
    chosen = held_out(files, split)
    if split == "train":  # A fault in a held-out picture should not wait until training is over.
        for path in sorted(set(files) - set(chosen), key=in_order_of_name):
            read_named(path)
    return chosen
