"""The trials of `photographs.py`: which pictures are searched, for what, and where the truth is.

The data folder holds `voc/` (boxes.csv and images/), `interiors/`, `coco/` and `bccd/`. Photographs
are split by their place in order of name: odd ones are for reporting, and even ones for tuning
and teaching. An example never comes from a picture that is searched for it.
"""

import csv
import functools
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import numpy as np
from PIL import Image

Split = Literal["tune", "report"]
Box = tuple[float, float, float, float]  # Left, top, right and bottom.
SIZE, SIDES, LEAST_EXAMPLE, TOLERANCE = (448, 336), (24, 130), 100, 8
TILES = 4


class Photo(NamedTuple):
    """A photograph, and the boxes of each kind in it."""

    path: Path
    size: tuple[int, int]
    boxes: dict[str, list[Box]]


class Trial(NamedTuple):
    """A search. With no boxes, the right answer is `absent`."""

    picture: Image.Image
    kind: str
    examples: list[Image.Image]
    boxes: list[Box]
    tolerance: float = TOLERANCE

    def is_right(self, x: float, y: float) -> bool:
        """Whether a place lies near enough to one of the boxes."""
        near = self.tolerance
        return any(
            a - near <= x <= c + near and b - near <= y <= d + near for a, b, c, d in self.boxes
        )


def side(box: Box) -> float:
    """The root of its area."""
    return ((box[2] - box[0]) * (box[3] - box[1])) ** 0.5


@functools.cache
def voc(data: Path) -> list[Photo]:
    """Every photograph, in order of name."""
    boxes = defaultdict(lambda: defaultdict(list))
    with (data / "voc/boxes.csv").open() as file:
        for row in csv.DictReader(file):
            box = tuple(float(row[edge]) for edge in ("left", "top", "right", "bottom"))
            boxes[data / "voc" / row["image"]][row["label"]].append(box)
    return [Photo(path, Image.open(path).size, dict(boxes[path])) for path in sorted(boxes)]


def resized_boxes(photo: Photo, kind: str) -> list[Box]:
    """Those of a kind, once the photograph has the size of the tests."""
    scale = np.tile(np.divide(SIZE, photo.size), 2)
    return [tuple(scale * box) for box in photo.boxes.get(kind, [])]


def resized(photo: Photo) -> Image.Image:
    """The photograph at the size of the tests."""
    return Image.open(photo.path).convert("RGB").resize(SIZE, Image.Resampling.LANCZOS)


def sought_kinds(photo: Photo) -> list[str]:
    """The kinds whose largest instance has a size that the tests allow."""
    if photo.size[0] <= photo.size[1]:
        return []
    largest = {kind: max(map(side, resized_boxes(photo, kind))) for kind in photo.boxes}
    return [kind for kind in sorted(largest) if SIDES[0] <= largest[kind] <= SIDES[1]]


def teaching_photos(data: Path) -> list[Photo]:
    """Those that Where may learn from: half of the even ones, less any that hold a trial."""
    return [photo for photo in voc(data)[2::4] if not sought_kinds(photo)]


def photos_in(data: Path, split: Split) -> list[Photo]:
    """The photographs of a split."""
    if split == "report":
        return voc(data)[1::2]
    taught = {photo.path for photo in teaching_photos(data)}
    return [photo for photo in voc(data)[::2] if photo.path not in taught]


def examples_of(
    rng: np.random.Generator, photos: list[Photo], kind: str, count: int, least: float
) -> list[Image.Image]:
    """Crops of instances whose side is over `least` pixels."""
    pool = [(p.path, box) for p in photos for box in p.boxes.get(kind, []) if side(box) > least]
    chosen = [pool[index] for index in rng.permutation(len(pool))[:count]]
    return [Image.open(path).convert("RGB").crop(box) for path, box in chosen]


def kind_trials(
    data: Path, split: Split, *, tiles: int = 1, examples: int = 5
) -> Iterator[tuple[Trial, Trial]]:
    """For each photograph with a small instance: its trial, and one without the kind.

    With `tiles` = 4 they are sheets: the photograph, or another without the kind, among 15 without.
    """
    photos = photos_in(data, split)
    cases = [(photo, kind) for photo in photos for kind in sought_kinds(photo)]
    for number in np.random.default_rng(0).permutation(len(cases)):
        (photo, kind), rng = cases[number], np.random.default_rng(number)
        cue = examples_of(rng, [p for p in photos if p is not photo], kind, 5, LEAST_EXAMPLE)
        without = [p for p in photos if p.size[0] > p.size[1] and kind not in p.boxes]
        sheet = Image.new("RGB", (tiles * SIZE[0], tiles * SIZE[1]))
        corners = [(x * SIZE[0], y * SIZE[1]) for y in range(tiles) for x in range(tiles)]
        for corner, index in zip(corners, rng.permutation(len(without)), strict=False):
            sheet.paste(resized(without[index]), corner)
        empty, corner = sheet.copy(), corners[rng.integers(len(corners))]
        sheet.paste(resized(photo), corner)
        boxes = [tuple(np.add(box, corner * 2)) for box in resized_boxes(photo, kind)]
        yield Trial(sheet, kind, cue[:examples], boxes), Trial(empty, kind, cue[:examples], [])


def seen_differently(rng: np.random.Generator, scene: Image.Image, box: Box) -> Image.Image:
    """A box scaled, turned and sheared, with another gamma and gain, and a little noise."""
    scale, angle = np.exp(rng.uniform(np.log(0.75), np.log(1.33))), np.radians(rng.uniform(-20, 20))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix, width = turn @ [[1, rng.uniform(-0.15, 0.15)], [0, 1]] / scale, int(box[2] - box[0])
    shift = np.add(box[:2], box[2:]) / 2 - matrix @ [width / 2, width / 2]
    affine = np.column_stack([matrix, shift]).ravel().tolist()
    crop = scene.transform((width, width), Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC)
    pixels = (np.asarray(crop) / 255) ** rng.uniform(0.7, 1.4) * rng.uniform(0.8, 1.2)
    pixels += rng.normal(0, 0.02, pixels.shape)
    return Image.fromarray(np.uint8(255 * pixels.clip(0, 1)))


def thing_trials(data: Path, split: Split, *, views: int = 1) -> Iterator[tuple[Trial, Trial]]:
    """For each Interiors scene: its target seen differently, sought there and in the next scene.

    A third of the scenes are for tuning.
    """
    folder = data / "interiors"
    scenes = json.loads((folder / "trials_properties.json").read_text())
    scenes = [scene for n, scene in enumerate(scenes) if (n % 3 == 0) == (split == "tune")]
    for view in range(views):
        for number, scene in enumerate(scenes):
            picture = Image.open(folder / "images" / scene["image"]).convert("L")
            other = Image.open(folder / "images" / scenes[number - 1]["image"]).convert("L")
            left, top = scene["target_matched_column"], scene["target_matched_row"]
            box = left, top, left + scene["target_width"], top + scene["target_height"]
            cue = [seen_differently(np.random.default_rng([view, number]), picture, box)]
            yield Trial(picture, "thing", cue, [box], 0), Trial(other, "thing", cue, [], 0)


def _annotated_trials(
    photos: list[Photo], kinds: list[str], least: float
) -> list[tuple[Trial, Trial]]:
    """Even photographs give the examples. Odd ones are searched as they are, for each kind."""
    sources, searched, pairs = photos[::2], photos[1::2], []
    for number, kind in enumerate(kinds):
        rng = np.random.default_rng(number)
        cue = examples_of(rng, sources, kind, 5, least)
        without = [photo for photo in searched if kind not in photo.boxes]
        for photo in (photo for photo in searched if cue and kind in photo.boxes):
            other = Image.open(without[rng.integers(len(without))].path) if without else None
            shown = Trial(Image.open(photo.path), kind, cue, photo.boxes[kind])
            pairs.append((shown, other and Trial(other, kind, cue, [])))
    return pairs


def coco_trials(data: Path) -> list[tuple[Trial, Trial]]:
    """Kinds that VOC's five do not include, with up to five examples over 50 pixels.

    Only instances whose side is 24 pixels or more make a trial.
    """
    content = json.loads((data / "coco/annotations/instances_train2017.json").read_text())
    names = {category["id"]: category["name"] for category in content["categories"]}
    boxes = defaultdict(lambda: defaultdict(list))
    for note in content["annotations"]:
        left, top, width, height = note["bbox"]
        boxes[note["image_id"]][names[note["category_id"]]].append(
            (left, top, left + width, top + height)
        )
    photos = [
        Photo(data / "coco/train2017" / i["file_name"], (i["width"], i["height"]), boxes[i["id"]])
        for i in sorted(content["images"], key=lambda image: image["file_name"])
    ]
    kinds = sorted(set(names.values()) - {"car", "person", "cat", "train", "bus"})
    pairs = _annotated_trials(photos, kinds, 50)
    return [pair for pair in pairs if max(map(side, pair[0].boxes)) >= SIDES[0]]


def blood_trials(data: Path, kind: str) -> list[tuple[Trial, Trial]]:
    """`WBC` or `Platelets`, from five examples. The smears' labels miss some platelets."""
    photos = []
    for path in sorted((data / "bccd/Annotations").glob("*.xml")):
        boxes = defaultdict(list)
        for thing in ElementTree.parse(path).findall("object"):
            edges = (thing.findtext(f"bndbox/{edge}") for edge in ("xmin", "ymin", "xmax", "ymax"))
            boxes[thing.findtext("name")].append(tuple(map(float, edges)))
        photos.append(Photo(data / f"bccd/JPEGImages/{path.stem}.jpg", (640, 480), boxes))
    return _annotated_trials(photos, [kind], SIDES[0])
