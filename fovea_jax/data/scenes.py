"""Real scenes, labelled by a table of `image,x,y,label`."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from fovea_jax.data.datasets import Split
from fovea_jax.data.photos import Photos, held_out, pack_photos, read_named
from fovea_jax.data.tables import read_records
from fovea_jax.errors import FoveaError

COLUMNS = ("image", "x", "y", "label")


class Scenes(struct.PyTreeNode):
    """Pictures, each with a row of targets that is padded with the label -1."""

    photos: Photos
    positions: Float[np.ndarray | Array, "n targets 2"]
    labels: Int[np.ndarray | Array, "n targets"]
    classes: tuple[str, ...] = struct.field(pytree_node=False)

    @property
    def channels(self) -> int:
        """1 for grey, 3 for RGB."""
        return self.photos.pixels.shape[-1]


class Mark(NamedTuple):
    """One target in a table."""

    x: float
    y: float
    label: str
    where: str
    """The file and row, for messages."""


def read_marks(path: Path) -> dict[Path, list[Mark]]:
    """Each picture's targets. Pictures are relative to the table; labels ignore letter case."""
    marks, spellings = defaultdict(list), {}
    for record in read_records(path, COLUMNS):
        where, _, row = record
        picture = (path.parent / row["image"].replace("\\", "/")).resolve()
        if not picture.is_file():
            raise FoveaError(f"{where}: there is no picture {row['image']!r} beside the table.")
        targets, label = marks[picture], unicodedata.normalize("NFC", row["label"])
        if label:
            x, y = map(record.number, "xy")
            mark = Mark(x, y, spellings.setdefault(label.casefold(), label), where)
            if all(mark[:3] != other[:3] for other in targets):
                targets.append(mark)
        elif any(re.search("[1-9]", row[name]) and "-" not in row[name] for name in "xy"):
            raise FoveaError(
                f"{where} has a position but no label. Name the target, or clear both."
            )
    if not any(marks.values()):
        raise FoveaError(f"{path} labels no target.")
    return dict(sorted(marks.items()))


def table_scenes(path: Path, split: Split, channels: int | None) -> Scenes:
    """A split of a table's pictures. All rows of one picture fall in the same split.

    Without `channels`, they are RGB if any picture has colour.
    """
    marks = read_marks(path)
    classes = sorted({mark.label for row in marks.values() for mark in row}, key=str.casefold)
    # Splitting within each class keeps rare ones in the training set.
    by_class = defaultdict(list)
    for picture, row in marks.items():
        by_class[min((mark.label for mark in row), default="")].append(picture)
    chosen = sorted(picture for group in by_class.values() for picture in held_out(group, split))
    if not chosen:
        raise FoveaError(f"{path} has too few pictures for a {split} split.")
    photos = pack_photos(map(read_named, chosen), channels)
    most = max(map(len, marks.values()))
    positions = np.zeros((len(chosen), most, 2), np.float32)
    labels = np.full((len(chosen), most), -1, np.int32)
    for item, (picture, (width, height)) in enumerate(zip(chosen, photos.sizes, strict=True)):
        for column, (x, y, label, where) in enumerate(marks[picture]):
            if not (-0.5 <= x <= width and -0.5 <= y <= height):
                raise FoveaError(
                    f"{where}: ({x:g}, {y:g}) is outside the {width} x {height} picture."
                )
            positions[item, column], labels[item, column] = (x, y), classes.index(label)
    return Scenes(photos, positions, labels, tuple(classes))
