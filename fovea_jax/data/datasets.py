"""Named data sets, read from their raw files."""

import gzip
import zlib
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
from flax import struct
from jaxtyping import Array, Int, UInt8

from fovea_jax.data.download import locate
from fovea_jax.data.photos import Photos
from fovea_jax.errors import FoveaError

Split = Literal["train", "validation", "test", "all"]
VALIDATION_PER_CLASS = 500
SAMPLE_SPLITS = {"train": (0, 360), "validation": (360, 400), "test": (400, 500), "all": (0, 500)}
DIGITS = tuple("0123456789")
CLOTHES = (
    *("t-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)
OBJECTS = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")


class Dataset(struct.PyTreeNode):
    """Labelled pictures of one size."""

    images: UInt8[np.ndarray | Array, "n height width channels"]
    labels: Int[np.ndarray | Array, " n"]
    classes: tuple[str, ...] = struct.field(pytree_node=False)
    masks: UInt8[np.ndarray | Array, "n height width 1"] | None = None
    """Pictures with masks are pasted. Those without are ink, mixed in as the first paper does."""
    backgrounds: Photos | None = None
    """What the pictures are pasted on, in place of clutter."""

    @property
    def channels(self) -> int:
        """1 for grey, 3 for RGB."""
        return self.images.shape[-1]

    def select(self, rows: np.ndarray) -> "Dataset":
        """The items at `rows`: indices or a mask."""
        masks = None if self.masks is None else self.masks[rows]
        return self.replace(images=self.images[rows], labels=self.labels[rows], masks=masks)


def _read_idx(path: Path) -> np.ndarray:
    """MNIST's format: 4 bytes whose last counts the axes, 4 for each axis's length, then data."""
    try:
        raw = gzip.decompress(path.read_bytes())
        axes = raw[3]
        shape = np.frombuffer(raw, ">u4", count=axes, offset=4)
        return np.frombuffer(raw, np.uint8, offset=4 + 4 * axes).reshape(shape)
    except (OSError, EOFError, zlib.error, ValueError, IndexError) as error:
        raise FoveaError(f"{path} is damaged ({error}). Replace it with a fresh copy.") from error


def _read_idx_pair(paths: list[Path]) -> tuple[np.ndarray, np.ndarray]:
    images, labels = map(_read_idx, paths)
    if images.ndim != 3 or labels.shape != images.shape[:1]:
        raise FoveaError(f"{paths[0]} and {paths[1]} are not matching images and labels.")
    return images[..., None], labels


def _read_cifar(paths: list[Path]) -> tuple[np.ndarray, np.ndarray]:
    """Each file has 10,000 records: a label, then a red, a green and a blue plane of 32 x 32."""
    record = 1 + 3 * 32 * 32
    for path in paths:
        if path.stat().st_size != 10_000 * record:
            raise FoveaError(f"{path} is damaged (wrong length). Replace it with a fresh copy.")
    rows = np.concatenate([np.fromfile(path, np.uint8) for path in paths]).reshape(-1, record)
    labels, planes = rows[:, 0], rows[:, 1:].reshape(-1, 3, 32, 32)
    return np.moveaxis(planes, 1, -1), labels


class _Raw(NamedTuple):
    folder: str
    tfds_name: str
    train: tuple[str, ...]
    test: tuple[str, ...]
    read: Callable[[list[Path]], tuple[np.ndarray, np.ndarray]]
    classes: tuple[str, ...]


_IDX_TRAIN = ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz")
_IDX_TEST = ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz")
_BATCHES = tuple(f"data_batch_{number}.bin" for number in range(1, 6))
_RAW = {
    "mnist": _Raw("mnist", "mnist", _IDX_TRAIN, _IDX_TEST, _read_idx_pair, DIGITS),
    "fashion-mnist": _Raw(
        "fashion-mnist", "fashion_mnist", _IDX_TRAIN, _IDX_TEST, _read_idx_pair, CLOTHES
    ),
    "cifar10": _Raw(
        "cifar-10-batches-bin", "cifar10", _BATCHES, ("test_batch.bin",), _read_cifar, OBJECTS
    ),
}


def rank_in_class(labels: Int[np.ndarray | Array, " n"]) -> Int[np.ndarray, " n"]:
    """How many earlier items share each item's label."""
    order = np.argsort(labels, kind="stable")
    ordered = np.asarray(labels)[order]
    rank = np.empty_like(order)
    first_of_class = np.searchsorted(ordered, ordered)
    rank[order] = np.arange(len(order)) - first_of_class
    return rank


def _sample(split: Split) -> Dataset:
    with (files("fovea_jax") / "assets/digits.npz").open("rb") as file, np.load(file) as arrays:
        digits = Dataset(arrays["images"], arrays["labels"], DIGITS)
    first, last = SAMPLE_SPLITS[split]
    rank = rank_in_class(digits.labels)
    return digits.select((first <= rank) & (rank < last))


def _raw(name: str) -> _Raw | None:
    return _RAW.get(name.lower().replace("_", "-").replace("cifar-", "cifar"))


def is_named(name: str) -> bool:
    """Whether `load_dataset` knows this name."""
    return name.lower() == "sample" or _raw(name) is not None


def check_split(split: str) -> None:
    """Refuse a misspelt split, which must never be taken for the training data."""
    if split not in get_args(Split):
        raise FoveaError(f"There is no split {split!r}. Use one of: {', '.join(get_args(Split))}.")


def load_dataset(name: str, split: Split = "train") -> Dataset:
    """Load `mnist`, `fashion-mnist`, `cifar10`, or the shipped digits, `sample`.

    Validation is the first 500 of each class in the training file, and `train` leaves them out.
    """
    check_split(split)
    if name.lower() == "sample":
        return _sample(split)
    raw = _raw(name)
    if raw is None:
        raise FoveaError(
            f"There is no data {name!r}. Use {', '.join(_RAW)}, sample, tfds:NAME, "
            "a folder of targets or a CSV table."
        )
    if split == "all":
        raise FoveaError(f"{name} has its own splits: use train, validation or test.")
    paths = locate(raw.folder, raw.test if split == "test" else raw.train, raw.tfds_name)
    images, labels = raw.read(paths)
    if not len(labels) or labels.max() >= len(raw.classes):
        raise FoveaError(f"The labels in {paths[0].parent} are damaged. Replace the files.")
    dataset = Dataset(images, labels.astype(np.int32), raw.classes)
    held_out = rank_in_class(labels) < VALIDATION_PER_CLASS
    if split == "test":
        return dataset
    return dataset.select(held_out if split == "validation" else ~held_out)
