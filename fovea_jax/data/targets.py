"""Users' own targets: a folder for each class, or a prepared tensorflow-datasets set."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fovea_jax.data.datasets import Dataset, Split
from fovea_jax.data.images import (
    SUFFIXES,
    image_files,
    split_alpha,
    unit_floats,
    visible_entries,
    with_channels,
)
from fovea_jax.data.photos import as_bytes, held_out, read_named
from fovea_jax.errors import FoveaError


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
    files = [held_out(image_files(classes[name]), split) for name in names]
    items = ((read_named(path), label) for label, paths in enumerate(files) for path in paths)
    return _dataset(items, names, side)


def tfds_targets(name: str, split: Split, side: int) -> Dataset:
    """RGB targets from a set with `image` and `label` features, already prepared as ArrayRecord."""
    import tensorflow_datasets as tfds

    try:
        builder: Any = tfds.builder(name, data_dir=os.environ.get("TFDS_DATA_DIR"))
        splits, classes = builder.info.splits, builder.info.features["label"].names
        own = split == "test" and "test" in splits
        source = builder.as_data_source(split="test" if own else "train")
        rows = list(range(len(source)))
        if not own:
            rows = held_out(rows, split)
        examples = (source[row] for row in rows)
        items = ((unit_floats(row["image"]), row["label"]) for row in examples if row["label"] >= 0)
        return _dataset(items, classes, side)
    except Exception as error:  # Its errors share no base class.
        raise FoveaError(
            f"Cannot read tfds:{name} ({str(error).strip().partition(chr(10))[0][:160]}). It needs "
            "`image` and `label` features, and to be prepared with --file_format=array_record."
        ) from error
