"""The layout of the ViSioNS benchmark's data sets, such as Interiors."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fovea_jax.data.named import NamedPictures
from fovea_jax.data.scanpaths import Scanpath, make_scanpath
from fovea_jax.errors import FoveaError

PROPERTIES, INFO = "trials_properties.json", "dataset_info.json"
FOLDERS = {"images_dir": "images", "targets_dir": "templates", "scanpaths_dir": "human_scanpaths"}


class RecordedTrial(NamedTuple):
    """A scanpath, and what the benchmark's file says of its outcome."""

    scanpath: Scanpath
    found: bool | None = None
    allowed: int | None = None
    """How many saccades the trial allowed."""


class Setting(NamedTuple):
    """How a scene was shown."""

    target: str | None
    start: np.ndarray
    """The forced first fixation."""


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    """A JSON file's content. What goes wrong in using it is put down to the file."""
    try:
        yield json.loads(path.read_bytes())
    except KeyError as error:
        raise FoveaError(f"{path} is not in the ViSioNS layout: it lacks {error}.") from error
    except FoveaError as error:
        raise FoveaError(f"{path}: {error}") from error
    except (OSError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise FoveaError(f"Cannot read {path} in the ViSioNS layout ({error}).") from error


def folders_of(folder: Path) -> list[Path]:
    """Those of the pictures, the targets and the scanpaths."""
    if not (folder / INFO).is_file():
        return [folder / name for name in FOLDERS.values()]
    with _reading(folder / INFO) as info:
        return [folder / info.get(key, name) for key, name in FOLDERS.items()]


def _scale(item: dict, size: np.ndarray) -> np.ndarray:
    """From an entry's units to the picture's pixels. Some are in cells, or a larger picture's."""
    return np.array([int(size[0]) / item["image_width"], int(size[1]) / item["image_height"]])


def read_settings(path: Path, pictures: NamedPictures) -> dict[str, Setting]:
    """`trials_properties.json`, by picture."""
    settings = {}
    with _reading(path) as items:
        for item in items:
            start = np.array([item["initial_fixation_column"], item["initial_fixation_row"]], float)
            scale = _scale(item, pictures.size(item["image"], ""))
            settings[item["image"]] = Setting(item.get("target"), start * scale)
    return settings


def _trial(image: str, item: dict, size: np.ndarray, subject: str) -> RecordedTrial:
    scale = _scale(item, size)
    top, left, bottom, right = map(float, item["target_bbox"])
    box = np.array([[left, top], [right - left, bottom - top]]) * scale
    known = {"subject": str(item.get("subject", subject)), "box": tuple(box.ravel().tolist())}
    scanpath = make_scanpath(image, item["X"], item["Y"], **known)
    scanpath = scanpath._replace(gazes=scanpath.gazes * scale)
    return RecordedTrial(scanpath, bool(item["target_found"]), int(item["max_fixations"]) - 1)


def holds_trials(path: Path) -> bool:
    """Whether a file is JSON with an entry for each picture, rather than a list or a table."""
    if path.suffix.lower() != ".json":
        return False
    with _reading(path) as items:
        return isinstance(items, dict)


def read_trials(path: Path, pictures: NamedPictures, scenes: Any) -> list[RecordedTrial]:
    """One person's or one model's file: its searches of those pictures that are in `scenes`."""
    with _reading(path) as items:
        return [
            _trial(image, item, pictures.size(image, ""), path.stem)
            for image, item in items.items()
            if image in scenes and len(item["X"])
        ]
