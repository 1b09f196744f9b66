"""Users' own targets: a folder for each class, or a prepared tensorflow-datasets set."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fovea_jax.data.datasets import Dataset, Split
from fovea_jax.data.formats import decode_image
from fovea_jax.data.images import SUFFIXES, visible_entries
from fovea_jax.data.photos import as_bytes, files_in_split, held_out, read_named
from fovea_jax.errors import FoveaError
from fovea_jax.image import as_image, split_alpha, with_channels


def _fitted(picture: np.ndarray, side: int) -> np.ndarray:
    """A picture as RGBA bytes, scaled to fit a square, with clear margins."""
    colours, alpha = split_alpha(picture)
    alpha = np.ones_like(colours[..., :1]) if alpha is None else alpha
    image = Image.fromarray(as_bytes(np.concatenate([with_channels(colours, 3), alpha], -1)))
    width, height = (max(1, round(length * side / max(image.size))) for length in image.size)
    square = Image.new("RGBA", (side, side))
    corner = (side - width) // 2, (side - height) // 2
    square.paste(image.resize((width, height), Image.Resampling.LANCZOS), corner)
    return np.asarray(square)


def _dataset(items: Iterable[tuple[np.ndarray, int]], classes: list[str], side: int) -> Dataset:
    fitted = [(_fitted(picture, side), label) for picture, label in items]
    rgba = np.array([picture for picture, _ in fitted], np.uint8).reshape(-1, side, side, 4)
    labels = np.array([label for _, label in fitted], np.int32)
    return Dataset(rgba[..., :3] * (rgba[..., 3:] > 0), labels, tuple(classes), rgba[..., 3:])


def folder_targets(folder: Path, split: Split, side: int) -> Dataset:
    """RGB targets and their masks, from one subfolder for each class."""
    entries = visible_entries(folder)
    # macOS and Linux spell the same accented name differently.
    classes = {unicodedata.normalize("NFC", p.name): p for p in entries if p.is_dir()}
    loose = [path for path in entries if path.suffix.lower() in SUFFIXES and path.is_file()]
    if loose or not classes:
        found = f", but {loose[0].name} is in none" if loose else ""
        raise FoveaError(f"{folder} must hold one subfolder of pictures for each class{found}.")
    if {"train", "test"} <= {name.lower() for name in classes}:
        raise FoveaError(f"The subfolders of {folder} are splits, not classes: name one of them.")
    names = sorted(classes)
    files = [files_in_split(classes[name], split) for name in names]
    items = ((read_named(path), label) for label, paths in enumerate(files) for path in paths)
    return _dataset(items, names, side)


def tfds_targets(name: str, split: Split, side: int) -> Dataset:
    """RGB targets from a set with `image` and `label` features, already prepared as ArrayRecord."""
    import tensorflow_datasets as tfds

    try:
        builder: Any = tfds.builder(name, data_dir=os.environ.get("TFDS_DATA_DIR"))
        features = builder.info.features
        has_own_split = split == "test" and "test" in builder.info.splits
        # Its own decoders take a palette's indices for greys, and CMYK for RGBA. Only float
        # pictures, which it packs in a way of its own, are left to them.
        stored_as_files = (
            isinstance(features["image"], tfds.features.Image)
            and features["image"].np_dtype != np.float32
        )
        source = builder.as_data_source(
            split="test" if has_own_split else "train",
            decoders={"image": tfds.decode.SkipDecoding()} if stored_as_files else None,
        )
        rows = range(len(source)) if has_own_split else held_out(range(len(source)), split)
        read = decode_image if stored_as_files else as_image
        examples = (source[row] for row in rows)
        items = ((read(row["image"]), row["label"]) for row in examples if row["label"] >= 0)
        return _dataset(items, features["label"].names, side)
    except FoveaError as error:
        raise FoveaError(f"Cannot read a picture of tfds:{name}: {error}.") from error
    except Exception as error:  # Its errors share no base class.
        cause = str(error).strip().partition("\n")[0][:160]
        raise FoveaError(
            f"Cannot read tfds:{name} ({cause}). It needs `image` and `label` features, and to be "
            "prepared with file_format=array_record, in TFDS_DATA_DIR."
        ) from error
