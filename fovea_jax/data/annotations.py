"""Boxes in COCO JSON, Pascal VOC XML and YOLO text files, as the centres of targets.

COCO and YOLO measure from the picture's top-left corner, half a pixel before our (0, 0). VOC counts
pixels from 1, and its boxes include both ends.
"""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import yaml

from fovea_jax.data.images import in_order_of_name, training_files, visible_files
from fovea_jax.data.named import find_file
from fovea_jax.errors import FoveaError

FRACTIONS = (1, 1)
"""In place of a picture's size: the position is a share of it, from its corner."""


class Mark(NamedTuple):
    """One target."""

    x: float
    y: float
    label: str
    where: str
    """The file and row, for messages."""
    size: tuple[int, int] | None = None
    """The (width, height) that the file gives for the picture."""


Marks = dict[Path, list[Mark]]


@contextmanager
def reading(path: Path, form: str) -> Iterator[None]:
    """Turn whatever a malformed file raises into an error that names it."""
    try:
        yield
    except FoveaError:
        raise
    except OSError as error:
        raise FoveaError(f"Cannot read {path}: {error.strerror}.") from error
    except (
        *(ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError),
        *(ElementTree.ParseError, yaml.YAMLError),
    ) as error:
        raise FoveaError(f"{path} is not {form}: {type(error).__name__}: {error}.") from error


def _picture(names: Sequence[str], folders: Sequence[Path], named_in: Path) -> Path:
    for name in filter(None, names):
        for folder in folders:
            if found := find_file(folder, name):
                return found.resolve()
    places = ", ".join(map(str, folders))
    raise FoveaError(f"{named_in}: there is no picture {names[0][:100]!r} in any of {places}.")


def _declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Some tools write zeros, or nothing."""
    size = int(float(width or 0)), int(float(height or 0))
    return size if all(size) else None


def coco_marks(path: Path) -> Marks:
    """Pictures lie beside the file, or as COCO has them: `../train2017` for `*_train2017.json`."""
    here, split = path.resolve().parent, path.stem.rpartition("_")[2]
    folders = [
        root / part
        for root in (here, here.parent)
        for part in (split, f"images/{split}", "images", "")
    ]
    with reading(path, "a COCO file of images, categories and annotations"):
        content = json.loads(path.read_bytes())
        labels = {category["id"]: str(category["name"]) for category in content["categories"]}
        images = {image["id"]: image for image in content["images"]}
        files = {key: _picture([i["file_name"]], folders, path) for key, i in images.items()}
        marks, crowds = {file: [] for file in files.values()}, 0
        for number, note in enumerate(content["annotations"], 1):
            if note.get("iscrowd"):
                crowds += 1
                continue
            (left, top, width, height), image = map(float, note["bbox"]), images[note["image_id"]]
            size = _declared_size(image.get("width"), image.get("height"))
            x, y, label = (
                left + width / 2 - 0.5,
                top + height / 2 - 0.5,
                labels[note["category_id"]],
            )
            marks[files[image["id"]]].append(
                Mark(x, y, label, f"{path}, annotation {number}", size)
            )
    if crowds:
        logging.getLogger("fovea_jax").info("Left out %d boxes that mark whole crowds.", crowds)
    return marks


def voc_marks(folder: Path) -> Marks:
    """Each XML file's picture lies beside it, or in `../JPEGImages` or `../images`."""
    marks = {}
    for path in (file for file in visible_files(folder) if file.suffix.lower() == ".xml"):
        with reading(path, "a Pascal VOC annotation"):
            root, here = ElementTree.parse(path).getroot(), path.resolve().parent
            size = _declared_size(root.findtext("size/width"), root.findtext("size/height"))
            # The name inside is often stale, since renaming files does not change it.
            names = path.stem, root.findtext("filename", "").strip()
            picture = _picture(
                names, [here, here.parent / "JPEGImages", here.parent / "images"], path
            )
            targets = marks.setdefault(picture, [])
            for number, thing in enumerate(root.findall("object"), 1):
                x, y = (
                    sum(float(thing.findtext(f"bndbox/{axis}{end}", "")) for end in ("min", "max"))
                    for axis in "xy"
                )
                label = thing.findtext("name", "").strip()
                targets.append(Mark(x / 2 - 1, y / 2 - 1, label, f"{path}, object {number}", size))
    return marks


def _yolo_names(folder: Path) -> dict[int, str] | None:
    """The names of the classes, from `data.yaml`, `classes.txt` or `*.names`, if there is one."""
    for path in sorted(folder.glob("*.y*ml"), key=in_order_of_name):
        with reading(path, "YAML with the classes' `names`"):
            if names := (yaml.safe_load(path.read_bytes()) or {}).get("names"):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in pairs}
    for path in sorted(
        [*folder.glob("*.names"), *folder.rglob("classes.txt")], key=in_order_of_name
    ):
        with reading(path, "a list of classes in UTF-8"):
            return dict(enumerate(map(str.strip, path.read_text("utf-8-sig").splitlines())))
    return None


def _yolo_mark(line: str, names: dict[int, str] | None, where: str) -> Mark:
    """A row is a class, and then a box's middle and size, or else the corners of an outline."""
    number, *values = map(float, line.split())
    if len(values) < 4 or len(values) % 2 or not number.is_integer():
        raise FoveaError(f"{where} must be: class x y width height, or a class and an outline.")
    points = np.reshape(values, (-1, 2))
    x, y = (points[0] if len(points) == 2 else (points.min(0) + points.max(0)) / 2).tolist()
    if not (0 <= x <= 1 and 0 <= y <= 1):
        raise FoveaError(f"{where}: YOLO's positions are from 0 to 1, not ({x:g}, {y:g}).")
    if names is not None and int(number) not in names:
        raise FoveaError(f"{where}: class {number:g} is not in the list of names.")
    return Mark(x, y, names[int(number)] if names else f"{number:g}", where, FRACTIONS)


def yolo_marks(folder: Path) -> Marks:
    """A picture's text file lies beside it, or under `labels` in place of `images`.

    A picture with no such file has no target.
    """
    marks, names = {}, _yolo_names(folder)
    for picture in training_files(folder):
        beside = picture.relative_to(folder).with_suffix(".txt")
        mirrored = Path(*("labels" if part == "images" else part for part in beside.parts))
        targets = marks.setdefault(picture.resolve(), [])
        if path := next(filter(Path.is_file, (folder / mirrored, folder / beside)), None):
            with reading(path, "YOLO's rows of numbers"):
                lines = enumerate(path.read_text("utf-8-sig").splitlines(), 1)
                targets += [
                    _yolo_mark(row, names, f"{path}, row {n}") for n, row in lines if row.strip()
                ]
    return marks


def annotated_form(folder: Path) -> str | None:
    """What to write for `data`, if a folder is laid out as one of the three forms usually is."""
    if any(folder.glob("[Aa]nnotations/*.xml")) or any(folder.glob("*.xml")):
        return f"voc:{folder}"
    if any(folder.glob("labels/**/*.txt")) or any(folder.glob("*/labels/*.txt")):
        return f"yolo:{folder}"
    return next(map(str, sorted(folder.glob("annotations/*.json"))), None)
