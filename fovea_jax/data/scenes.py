"""Real scenes, labelled by a table of `image,x,y,label`."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from fovea_jax.data.datasets import Split
from fovea_jax.data.images import in_order_of_name
from fovea_jax.data.named import find_file
from fovea_jax.data.photos import Photos, held_out, pack_photos, read_named
from fovea_jax.data.tables import Record, is_missing, is_summary, name_key, plain_name, read_table
from fovea_jax.errors import FoveaError

COLUMNS = ("image", "x", "y", "label")


class LabelledPictures(struct.PyTreeNode):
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


def _mark(record: Record) -> Mark | None:
    """A row's target, or None if the row says that its picture has none."""
    where, _, cells = record
    label, (x, y) = plain_name(cells["label"]), map(record.number_or_nan, "xy")
    # People fill the position of no target with nothing, zeros or negative numbers.
    has_position = x > 0 or y > 0
    if not has_position and is_missing(label):
        return None
    if not label:
        raise FoveaError(f"{where} has a position but no label. Name the target, or clear both.")
    x, y = map(record.number, "xy")
    if x == y == 0:
        raise FoveaError(
            f"{where} puts a target at (0, 0), the very corner. If the picture has no target, "
            "clear the label; otherwise give the target's centre."
        )
    if 0 <= x <= 1 and 0 <= y <= 1:
        raise FoveaError(
            f"{where}: ({x:g}, {y:g}) looks like fractions, but x and y must be in pixels. "
            "Multiply them by the picture's width and height."
        )
    return Mark(x, y, label, where)


def read_marks(path: Path) -> dict[Path, list[Mark]]:
    """Each picture's targets. Pictures are relative to the table; labels ignore letter case."""
    table = read_table(path, set(COLUMNS).issubset, f"the columns {', '.join(COLUMNS)}")
    table.check_unique(COLUMNS)
    marks: dict[Path, dict[tuple, Mark]] = {}
    spellings: dict[str, str] = {}
    for record in table.records:
        name = record.cells["image"]
        picture = find_file(path.parent, name) if name else None
        if picture is None and is_summary(name or next(iter(record.cells.values()))):
            continue
        if picture is None:
            raise FoveaError(
                f"{record.where}: there is no picture {name[:100]!r} beside the table."
            )
        targets = marks.setdefault(picture.resolve(), {})
        if mark := _mark(record):
            mark = mark._replace(label=spellings.setdefault(name_key(mark.label), mark.label))
            targets.setdefault((mark.x, mark.y, mark.label), mark)  # A repeated row counts once.
    if not any(marks.values()):
        raise FoveaError(f"{path} labels no target.")
    in_order = sorted(marks, key=in_order_of_name)
    return {picture: list(marks[picture].values()) for picture in in_order}


def _read_marked(picture: Path, marks: list[Mark]) -> np.ndarray:
    """A picture, which must hold all its targets."""
    image = read_named(picture)
    height, width, _ = image.shape
    for x, y, _, where in marks:
        if not (-0.5 <= x <= width and -0.5 <= y <= height):
            raise FoveaError(f"{where}: ({x:g}, {y:g}) is outside the {width} x {height} picture.")
    return image


def table_scenes(path: Path, split: Split, channels: int | None) -> LabelledPictures:
    """A split of a table's pictures. All rows of one picture fall in the same split.

    Without `channels`, they are RGB if any picture has colour.
    """
    marks = read_marks(path)
    classes = sorted({mark.label for row in marks.values() for mark in row}, key=str.casefold)
    # Splitting within each class keeps rare ones in the training set.
    by_class = defaultdict(list)
    for picture, row in marks.items():
        by_class[min((mark.label for mark in row), default="")].append(picture)
    in_split = {picture for group in by_class.values() for picture in held_out(group, split)}
    chosen = [picture for picture in marks if picture in in_split]
    if not chosen:
        raise FoveaError(f"{path} has too few pictures for a {split} split.")
    photos = pack_photos((_read_marked(picture, marks[picture]) for picture in chosen), channels)
    if split == "train":  # A fault in a held-out picture should not wait until training is over.
        for picture in marks:
            if picture not in in_split:
                _read_marked(picture, marks[picture])
    most = max(map(len, marks.values()))
    positions = np.zeros((len(chosen), most, 2), np.float32)
    labels = np.full((len(chosen), most), -1, np.int32)
    for item, picture in enumerate(chosen):
        for column, (x, y, label, _) in enumerate(marks[picture]):
            positions[item, column], labels[item, column] = (x, y), classes.index(label)
    return LabelledPictures(photos, positions, labels, tuple(classes))
