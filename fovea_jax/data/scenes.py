"""Real scenes, labelled by a table of `image,x,y,label` or by boxes."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from fovea_jax.data.annotations import FRACTIONS, Mark, Marks, coco_marks, voc_marks, yolo_marks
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


def _table_marks(path: Path) -> Marks:
    """Pictures are relative to the table."""
    table = read_table(path, set(COLUMNS).issubset, f"the columns {', '.join(COLUMNS)}")
    table.check_unique(COLUMNS)
    marks: Marks = {}
    for record in table.records:
        name = record.cells["image"]
        picture = find_file(path.parent, name) if name else None
        if picture is None and is_summary(name or next(iter(record.cells.values()))):
            continue
        if picture is None:
            raise FoveaError(
                f"{record.where}: there is no picture {name[:100]!r} beside the table."
            )
        targets = marks.setdefault(picture.resolve(), [])
        if mark := _mark(record):
            targets.append(mark)
    return marks


def _given_marks(name: str) -> Marks:
    form, _, place = name.partition(":")
    if reader := {"voc": voc_marks, "yolo": yolo_marks}.get(form.lower()):
        if not Path(place).expanduser().is_dir():
            raise FoveaError(f"There is no folder {place!r}. Write {form}:FOLDER.")
        return reader(Path(place).expanduser())
    path = Path(name).expanduser()
    return coco_marks(path) if path.suffix.lower() == ".json" else _table_marks(path)


def read_marks(name: str | Path) -> Marks:
    """Each picture's targets: from a table, a COCO file, `voc:FOLDER` or `yolo:FOLDER`.

    Labels ignore letter case, and a repeated target counts once.
    """
    given, marks, spellings = _given_marks(str(name)), {}, {}
    for picture, targets in given.items():
        distinct = marks[picture] = {}
        for mark in targets:
            if not mark.label:
                raise FoveaError(f"{mark.where} has no label. Name the target.")
            mark = mark._replace(label=spellings.setdefault(name_key(mark.label), mark.label))
            distinct.setdefault((mark.x, mark.y, mark.label), mark)
    if not any(marks.values()):
        raise FoveaError(f"{name} labels no target.")
    in_order = sorted(marks, key=in_order_of_name)
    return {picture: list(marks[picture].values()) for picture in in_order}


def _position(mark: Mark, width: int, height: int) -> tuple[float, float]:
    """In pixels, in a picture that must hold it."""
    x, y, _, where, size = mark
    if size == FRACTIONS:
        return x * width - 0.5, y * height - 0.5
    if size not in (None, (width, height)):
        raise FoveaError(
            f"{where} is for a picture of {size}, but this one is {(width, height)}. Use the "
            "picture as it was when it was labelled, neither resized nor turned."
        )
    if not (-0.5 <= x <= width and -0.5 <= y <= height):
        raise FoveaError(f"{where}: ({x:g}, {y:g}) is outside the {width} x {height} picture.")
    return x, y


def _read_marked(picture: Path, marks: list[Mark]) -> np.ndarray:
    """A picture, which must hold all its targets."""
    image = read_named(picture)
    for mark in marks:
        _position(mark, image.shape[1], image.shape[0])
    return image


def table_scenes(path: str | Path, split: Split, channels: int | None) -> LabelledPictures:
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
        for column, mark in enumerate(marks[picture]):
            positions[item, column] = _position(mark, *photos.sizes[item].tolist())
            labels[item, column] = classes.index(mark.label)
    return LabelledPictures(photos, positions, labels, tuple(classes))
