"""From a config's `data` and `backgrounds` to arrays, whatever they name."""

import hashlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from fovea_jax.config import ModelConfig
from fovea_jax.data.annotations import annotated_form
from fovea_jax.data.datasets import Dataset, Split, check_split, is_named, load_dataset
from fovea_jax.data.photos import as_bytes, files_in_split, has_colour, pack_photos, read_named
from fovea_jax.data.scenes import LabelledPictures, table_scenes
from fovea_jax.data.tables import name_key
from fovea_jax.data.targets import folder_targets, tfds_targets
from fovea_jax.errors import FoveaError
from fovea_jax.image import with_channels

OPAQUE_FROM = 17
"""The grey level, of 255, at which an object on black becomes opaque."""
Data = Dataset | LabelledPictures


def _targets(name: str, split: Split, side: int) -> Dataset:
    path = Path(name).expanduser()
    if name.lower().startswith("tfds:"):
        return tfds_targets(name[5:], split, side)
    if path.is_dir() and not is_named(name):
        try:
            return folder_targets(path, split, side)
        except FoveaError as error:
            if form := annotated_form(path):
                raise FoveaError(f"{error} For its annotated scenes, use --data {form}.") from error
            raise
    return load_dataset(name, split)


def _recoloured(images: np.ndarray, channels: int) -> np.ndarray:
    if images.shape[-1] == channels:
        return images
    return np.stack(
        [as_bytes(with_channels(image / np.float32(255), channels)) for image in images]
    )


def _background_files(config: ModelConfig, split: Split) -> list[Path]:
    if not (folder := getattr(config, "backgrounds", "")):
        return []
    if not Path(folder).expanduser().is_dir():
        raise FoveaError(f"There is no folder of backgrounds {folder!r}.")
    files = files_in_split(Path(folder).expanduser(), split)
    if not files:
        raise FoveaError(f"{folder} has too few pictures to hold any out: name other backgrounds.")
    return files


def load_data(
    config: ModelConfig,
    split: Split = "train",
    *,
    channels: int | None = None,
    background_split: Split | None = None,
) -> Data:
    """A split of a config's data. `channels` is 1 or 3; by default its `colour` decides."""
    check_split(split)
    channels = channels or {"grey": 1, "rgb": 3}.get(config.colour)
    if config.has_table:
        return table_scenes(config.data, split, channels)
    data = _targets(config.data, split, config.target_side)
    if not len(data.labels):
        raise FoveaError(f"{config.data} has too few pictures for a {split} split.")
    files = _background_files(config, background_split or split)
    channels = channels or (3 if has_colour([np.asarray(data.images)]) else None)
    backgrounds = pack_photos(map(read_named, files), channels) if files else None
    channels = int(backgrounds.pixels.shape[1]) if backgrounds else channels or 1
    if data.masks is None and (files or channels == 3):
        data = data.replace(masks=_masks(np.asarray(data.images)))
    return data.replace(
        images=_recoloured(np.asarray(data.images), channels), backgrounds=backgrounds
    )


def _masks(images: np.ndarray) -> np.ndarray:
    """Grey sets show objects on black, so black is clear. Colour ones are pasted whole."""
    if images.shape[-1] == 1:
        return (255 // OPAQUE_FROM) * np.minimum(images, OPAQUE_FROM)
    return np.full_like(images[..., :1], 255)


def with_classes[AnyData: Data](data: AnyData, classes: tuple[str, ...]) -> AnyData:
    """The same data, labelled by another list of classes, such as a model's."""
    names = [name_key(name) for name in classes]
    if data.classes == classes:
        return data
    if unknown := [name for name in data.classes if name_key(name) not in names]:
        raise FoveaError(
            f"The data has a class {unknown[0]!r}, but the model's classes are "
            f"{', '.join(classes)}."
        )
    # The last entry keeps the label -1, which pads a scene's targets, as it is.
    numbers = np.array([*(names.index(name_key(name)) for name in data.classes), -1], np.int32)
    return data.replace(labels=numbers[data.labels], classes=classes)


def checksum(data: Any) -> str:
    """SHA-256 of every array in a pytree."""
    digest = hashlib.sha256()
    for array in jax.tree.leaves(data):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
