"""Results as COCO detections."""

import json
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from fovea_jax.data.annotations import reading
from fovea_jax.data.tables import name_key
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.pictures import Result, Target
from fovea_jax.storage.files import replacing


class CocoNumbers:
    """The numbers that a COCO annotation file gives to its pictures and its categories."""

    def __init__(self, annotations: str | PathLike[str]) -> None:
        self.path = Path(annotations)
        with reading(self.path, "a COCO file of images and categories"):
            content = json.loads(self.path.read_bytes())
            self._labels = {name_key(str(c["name"])): c["id"] for c in content["categories"]}
            self._images = {
                Path(image["file_name"].replace("\\", "/")).parts: image["id"]
                for image in content["images"]
            }

    def of_picture(self, source: str) -> Any:
        """That of the picture whose name is the longest ending of this path."""
        parts = Path(source).absolute().parts
        for first in range(len(parts)):
            if parts[first:] in self._images:
                return self._images[parts[first:]]
        raise FoveaError(f"{self.path} does not list {source or 'pictures in memory'}.")

    def of_label(self, label: str) -> Any:
        """That of the category with this name."""
        if name_key(label) not in self._labels:
            raise FoveaError(f"{self.path} has no category {label!r}. Rename the class or example.")
        return self._labels[name_key(label)]

    def check(self, sources: Iterable[str], labels: Iterable[str]) -> None:
        """Refuse, before a search, what could not be written after it."""
        for source in sources:
            self.of_picture(source)
        for label in labels:
            self.of_label(label)


def _detection(target: Target, image_id: Any, category_id: Any) -> dict[str, Any]:
    """COCO measures from the picture's corner, half a pixel before the first pixel's centre."""
    if target.width is None or target.height is None:
        raise FoveaError("This model gives no boxes. Use one that does, such as photo or belief.")
    left, top = target.x + 0.5 - target.width / 2, target.y + 0.5 - target.height / 2
    box = [round(length, 2) for length in (left, top, target.width, target.height)]
    return {
        "image_id": image_id,
        "category_id": category_id,
        "bbox": box,
        "score": target.confidence,
    }


def _whole_file(results: Sequence[Result]) -> dict[str, list]:
    labels = sorted({target.label for result in results for target in result.targets})
    images, notes = [], []
    for number, result in enumerate(results, 1):
        images.append({"id": number, "file_name": result.source, "index": result.position})
        for target in result.targets:
            note = _detection(target, number, 1 + labels.index(target.label))
            area = round(note["bbox"][2] * note["bbox"][3], 2)
            notes.append(note | {"id": len(notes) + 1, "area": area, "iscrowd": 0})
    categories = [{"id": number, "name": label} for number, label in enumerate(labels, 1)]
    return {"images": images, "categories": categories, "annotations": notes}


def write_detections(
    results: Iterable[Result],
    path: str | PathLike[str],
    *,
    annotations: str | PathLike[str] | None = None,
) -> None:
    """Write the boxes found as COCO JSON.

    With `annotations`, a COCO file that lists the pictures, this is COCO's list of results, in that
    file's numbers. Without, it is a whole file with its own images and categories.
    """
    results = [result for result in results if result.status != "unreadable"]
    if annotations is None:
        content: Any = _whole_file(results)
    else:
        if Path(annotations).resolve() == Path(path).resolve():
            raise FoveaError(f"The detections would replace {annotations}. Name another file.")
        numbers = CocoNumbers(annotations)
        content = [
            _detection(target, numbers.of_picture(result.source), numbers.of_label(target.label))
            for result in results
            for target in result.targets
        ]
    with replacing(Path(path)) as scratch:
        scratch.write_text(json.dumps(content), encoding="utf-8")
