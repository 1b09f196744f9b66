"""People's recorded eye movements, scene by scene, with the pictures and what was sought."""

import dataclasses
import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fovea_jax.data import visions
from fovea_jax.data.named import NamedPictures, Pictures, find_file
from fovea_jax.data.scanpaths import Scanpath, check_positions, read_scanpaths
from fovea_jax.data.screen import on_picture
from fovea_jax.data.tables import name_key, read_table
from fovea_jax.data.visions import RecordedTrial
from fovea_jax.errors import FoveaError

BOXES, BOX_COLUMNS = "boxes.csv", ("left", "top", "width", "height")
TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".xls")  # Data Viewer names its text files .xls.

logger = logging.getLogger("fovea_jax")


class RecordedScene(NamedTuple):
    """One picture under one task, and everyone's searches or viewings of it."""

    image: str
    task: str
    size: np.ndarray
    trials: list[RecordedTrial]
    target: Any = None
    """A picture of what was sought, or a folder of them. A model may be shown it."""
    start: np.ndarray | None = None
    """The first fixation, if it was forced."""

    @property
    def box(self) -> tuple[float, ...] | None:
        """The target's left, top, width and height. Only a scorer may read it."""
        return next((s.scanpath.box for s in self.trials if s.scanpath.box), None)


@dataclasses.dataclass(frozen=True)
class Recordings:
    """What `read_recordings` returns."""

    scenes: list[RecordedScene]
    pictures: NamedPictures
    files: tuple[Path, ...] = ()
    """The tables that they were read from."""

    def picture(self, scene: RecordedScene) -> np.ndarray:
        """It is read from disk each time, so a data set may be larger than memory."""
        return self.pictures.read(scene.image, scene.task)

    def split(self, folds: int, fold: int) -> tuple["Recordings", "Recordings"]:
        """The scenes to fit, and those held out. Pictures are dealt by a hash of their names."""
        names = {scene.image for scene in self.scenes}
        if not 0 <= fold < folds <= len(names) or folds < 2:
            raise FoveaError(
                f"Cannot hold out fold {fold} of {folds} from {len(names)} picture(s). There must "
                "be two folds or more, a picture for each, and folds count from 0."
            )
        order = sorted(names, key=lambda name: hashlib.sha256(ascii(name).encode()).digest())
        held_out = set(order[fold::folds])
        fitted, held = (
            dataclasses.replace(self, scenes=[s for s in self.scenes if (s.image in held_out) == k])
            for k in (False, True)
        )
        return fitted, held

    def of_subjects(self, subjects: Iterable[str]) -> "Recordings":
        """The same, with only these people."""
        known = {trial.scanpath.subject for scene in self.scenes for trial in scene.trials}
        if unknown := (chosen := set(map(str, subjects))) - known:
            some = ", ".join(sorted(known)[:8])
            raise FoveaError(f"There is no subject {min(unknown)!r}. Some are: {some}.")
        scenes = [
            scene._replace(trials=[s for s in scene.trials if s.scanpath.subject in chosen])
            for scene in self.scenes
        ]
        return dataclasses.replace(self, scenes=[scene for scene in scenes if scene.trials])


def _grouped(trials: Sequence[RecordedTrial], pictures: NamedPictures) -> list[RecordedScene]:
    """Scenes, without the fixations that are off their pictures."""
    sizes = [pictures.size(trial.scanpath.image, trial.scanpath.task) for trial in trials]
    if trials and (off := check_positions([trial.scanpath for trial in trials], sizes)):
        logger.warning("%d fixation(s) off their picture are left out.", off)
    scenes = defaultdict(list)
    for trial, size in zip(trials, sizes, strict=True):
        path = trial.scanpath
        if (inside := on_picture(path.gazes, size)).any():
            path = path._replace(gazes=path.gazes[inside], durations=None)
            scenes[path.image, path.task].append(trial._replace(scanpath=path))
    if not any(len(trial.scanpath.gazes) > 1 for trials in scenes.values() for trial in trials):
        raise FoveaError("No fixation can be scored: a scanpath needs two or more.")
    grouped = [
        RecordedScene(image, task, pictures.size(image, task), own)
        for (image, task), own in scenes.items()
    ]
    for scene in grouped:
        corner, extent = np.reshape(box := scene.box or (0, 0, 1, 1), (2, 2))
        if (corner >= scene.size).any() or (corner + extent < 0).any():
            raise FoveaError(f"The target's box in {scene.image} is off the picture: {box}.")
    return grouped


def _read_visions(folder: Path, bits: int | None) -> Recordings:
    images, targets, people = visions.folders_of(folder)
    pictures, files = NamedPictures(images, bits), sorted(people.glob("[!.]*.json"))
    if not files:
        raise FoveaError(f"There are no people's scanpaths in {people}.")
    settings = visions.read_settings(folder / visions.PROPERTIES, pictures)
    trials = [trial for file in files for trial in visions.read_trials(file, pictures, settings)]
    scenes = []
    for scene in _grouped(trials, pictures):
        name, start = settings[scene.image]
        if (target := name and find_file(targets, name)) is None and name:
            raise FoveaError(f"There is no target {name!r} in {targets}.")
        scenes.append(scene._replace(target=target or None, start=start))
    return Recordings(scenes, pictures, (folder / visions.PROPERTIES, *files))


def _tables_in(folder: Path) -> list[Path]:
    files = [path for path in sorted(folder.glob("[!.~]*")) if path.name.lower() != BOXES]
    tables = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]
    if not tables:
        raise FoveaError(
            f"{folder} holds no recordings: neither ViSioNS's {visions.PROPERTIES}, nor a table of "
            "fixations, nor COCO-Search18's JSON."
        )
    return tables


def _read_tables(files: Sequence[Path], pictures: Pictures, how: dict[str, Any]) -> list[Scanpath]:
    """Every file's scanpaths. COCO-Search18 repeats its trials in a second split."""
    scanpaths, earlier = [], set()
    for file in files:
        read = read_scanpaths(file, pictures=pictures, **how)
        keys = [(path.image, path.task, path.subject, path.gazes.tobytes()) for path in read]
        if len(files) > 1 and {path.subject for path in read} == {"1"}:
            read = [path._replace(subject=file.stem) for path in read]  # A file for each person.
        scanpaths += [path for path, key in zip(read, keys, strict=True) if key not in earlier]
        earlier.update(keys)
    return scanpaths


def _with_boxes(scanpaths: list[Scanpath], file: Path) -> list[Scanpath]:
    needed = {"image", *BOX_COLUMNS}
    table = read_table(file, needed.issubset, "the columns image, left, top, width and height")
    table.check_unique([*needed, "task"])
    boxes, shown = {}, {(path.image, task) for path in scanpaths for task in ("", path.task)}
    for record in table.records:
        key = record.cells["image"], record.cells.get("task", "")
        box = tuple(map(record.number, BOX_COLUMNS))
        if key in boxes or min(box[2:]) <= 0:
            raise FoveaError(f"{record.where}: give each scene one box, of a positive size.")
        boxes[key] = box
    # A box with no fixations is harmless, unless a scene has gone without one by a slip of name.
    boxless = [p for p in scanpaths if not boxes.keys() & {(p.image, p.task), (p.image, "")}]
    if boxless and (unused := boxes.keys() - shown):
        raise FoveaError(
            f"{file} has a box for {' '.join(min(unused)).strip()}, which has no fixations, and "
            f"none for {boxless[0].image}. Name each picture as the table of fixations does."
        )
    return [
        path._replace(box=boxes.get((path.image, path.task), boxes.get((path.image, ""), path.box)))
        for path in scanpaths
    ]


def _with_targets(scenes: list[RecordedScene], targets: Pictures) -> list[RecordedScene]:
    """Each scene's target is named after its task, or else after its picture."""
    if isinstance(targets, Mapping):
        named = {name_key(str(name)): target for name, target in targets.items()}
    elif Path(targets).is_dir():
        paths = sorted(Path(targets).glob("[!.]*"))
        named = {name_key(name): path for path in paths for name in (path.stem, path.name)}
    else:
        raise FoveaError(f"There is no folder of targets {targets}.")

    def target_of(scene: RecordedScene) -> Any:
        names = map(name_key, (scene.task, scene.image, Path(scene.image).stem))
        return next((named[name] for name in names if name in named), None)

    scenes = [scene._replace(target=target_of(scene)) for scene in scenes]
    if lacking := [scene.task for scene in scenes if scene.task and scene.target is None]:
        logger.warning("There is no target's picture for %r among the targets.", lacking[0])
    return scenes


def _beside(folder: Path, *names: str) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() in names), None)


def read_recordings(
    source: str | PathLike[str] | Iterable[Scanpath],
    *,
    pictures: Pictures | None = None,
    targets: Pictures | None = None,
    bits: int | None = None,
    **how: Any,
) -> Recordings:
    """Read people's searches or free viewings. Every picture is checked.

    Args:
        source: a folder in the ViSioNS layout; a file that `read_scanpaths` reads, or a folder of
            them; or a list of scanpaths. A `boxes.csv` beside the files gives the targets' boxes.
        pictures: their folder, or a dictionary. By default they are beside the files, or in
            `images/` or `pictures/` there.
        targets: a folder or a dictionary of pictures of what was sought, named after the task or
            the scene. By default it is `targets/` beside the files, if that exists.
        bits: the depth of pictures that a camera stored unscaled in 16 bits.
        **how: the arguments of `read_scanpaths` that say how a table is laid out.
    """
    how, files = {name: value for name, value in how.items() if value}, []
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        if not path.exists():
            raise FoveaError(f"There is no {path}. Name a folder of recordings, or their file.")
        if (path / visions.PROPERTIES).is_file():
            if how or pictures or targets:
                raise FoveaError(f"{path} is in the ViSioNS layout, which needs no other settings.")
            return _read_visions(path, bits)
        folder, files = (path, _tables_in(path)) if path.is_dir() else (path.parent, [path])
        pictures = pictures or folder
        targets = targets or _beside(folder, "targets")
        scanpaths = _read_tables(files, pictures, how)
        if boxes := _beside(folder, BOXES):
            scanpaths, files = _with_boxes(scanpaths, boxes), [*files, boxes]
    else:
        scanpaths = list(source)
        if pictures is None or not all(isinstance(path, Scanpath) for path in scanpaths):
            raise FoveaError("Pass a folder, a file, or a list of scanpaths with their pictures=.")
    named = NamedPictures(pictures, bits)
    # COCO-Search18's trials without a target have a box of nothing.
    scanpaths = [p._replace(box=None) if p.present is False else p for p in scanpaths]
    scenes = _grouped([RecordedTrial(path) for path in scanpaths], named)
    return Recordings(_with_targets(scenes, targets) if targets else scenes, named, tuple(files))
