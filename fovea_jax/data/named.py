"""The pictures that scanpaths name, in a folder or a dictionary."""

import itertools
import os
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from fovea_jax.data.images import SUFFIXES
from fovea_jax.data.inputs import FrameReader, split_name
from fovea_jax.errors import FoveaError
from fovea_jax.image import as_image

Pictures = Mapping[str, Any] | str | PathLike[str]
PICTURE_FOLDERS = ("images", "pictures")


def find_file(folder: Path, name: str) -> Path | None:
    """The file that a table names, perhaps on another system, or without its suffix."""
    name = name.replace("\\", "/")
    # macOS and Linux spell the same accented name differently, and pasted text has odd spaces.
    spellings = dict.fromkeys([name, *(normalize(form, name) for form in ("NFC", "NFD", "NFKC"))])
    # Unlike Path's, this test never raises, however long or odd the name is.
    is_file = os.path.isfile
    for spelling in spellings:
        if is_file(folder / spelling):
            return folder / spelling
    completed = [
        folder / (name + suffix) for suffix in SUFFIXES if is_file(folder / (name + suffix))
    ]
    return completed[0] if len(completed) == 1 else None


class NamedPictures:
    """Finds and reads pictures by name, and remembers their sizes."""

    def __init__(self, pictures: Pictures, bits: int | None = None) -> None:
        if not isinstance(pictures, Mapping | str | PathLike):
            raise FoveaError("pictures must be a folder, or a dictionary from names to images.")
        self.pictures, self.reader = pictures, FrameReader(bits)
        self._sizes: dict[Any, np.ndarray] = {}

    def locate(self, name: str, task: str) -> tuple[Path, int] | None:
        """A picture's file and frame, or None if the pictures are a dictionary."""
        if isinstance(self.pictures, Mapping):
            return None
        for file, frame in ((name, 0), split_name(name)):
            # COCO-Search18 keeps a folder for each task.
            for inner, own in itertools.product(("", *PICTURE_FOLDERS), (task, "")):
                if path := find_file(Path(self.pictures, inner, own), file):
                    return path, frame
        raise FoveaError(
            f"There is no picture {name[:100]!r} in {Path(self.pictures).resolve()}. "
            "Name their folder with --pictures (in Python, pictures=)."
        )

    def read(self, name: str, task: str) -> np.ndarray:
        """A picture, with the channels that it has."""
        place = self.locate(name, task)
        try:
            if place is not None:
                return self.reader.read(*place)
            assert isinstance(self.pictures, Mapping)
            return np.asarray(as_image(self.pictures[name], bits=self.reader.bits))
        except KeyError:
            raise FoveaError(f"There is no picture {name!r} among those given.") from None
        except FoveaError as error:
            raise FoveaError(f"Cannot read {place[0] if place else name}: {error}.") from error

    def size(self, name: str, task: str) -> np.ndarray:
        """A picture's (width, height). It is read once, so a damaged one is found now."""
        key = self.locate(name, task) or name
        if key not in self._sizes:
            height, width, _ = self.read(name, task).shape
            self._sizes[key] = np.array([width, height])
        return self._sizes[key]
