"""Scanpaths, and reading recorded ones from CSV or from COCO-Search18's JSON."""

import itertools
import json
from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from jaxtyping import ArrayLike, Float

from fovea_jax.data.tables import Record, read_records
from fovea_jax.errors import FoveaError


class Scanpath(NamedTuple):
    """One trial's fixations, the first gaze included."""

    image: str
    gazes: Float[np.ndarray, "fixations 2"]
    durations: Float[np.ndarray, " fixations"] | None = None
    """In milliseconds. Agents have none."""
    subject: str = "1"
    task: str = ""
    """The class that was sought, if any."""
    present: bool | None = None
    """Whether there was a target, if that is known."""
    box: tuple[float, ...] | None = None
    """The target's left, top, width and height."""
    correct: bool | None = None


def make_scanpath(
    image: str, x: ArrayLike, y: ArrayLike, durations: ArrayLike | None = None, **known: Any
) -> Scanpath:
    """A checked scanpath from lists of coordinates in pixels, and durations in milliseconds."""
    given = {"X": x, "Y": y} | ({} if durations is None else {"T": durations})
    try:
        columns = [np.asarray(values, float) for values in given.values()]
    except (TypeError, ValueError, OverflowError) as error:
        raise FoveaError(f"X, Y and T must be lists of numbers ({error}).") from error
    if not all(column.ndim == 1 and np.isfinite(column).all() for column in columns):
        raise FoveaError("X, Y and T must be lists of finite numbers.")
    if len({len(column) for column in columns}) > 1 or not len(columns[0]):
        lengths = ", ".join(f"{n} has {len(c)}" for n, c in zip(given, columns, strict=True))
        raise FoveaError(f"Each fixation needs one value in each list, but {lengths}.")
    if durations is not None and (columns[2] < 0).any():
        raise FoveaError("A duration is negative.")
    timing = None if durations is None else columns[2]
    return Scanpath(image, np.stack(columns[:2], 1), timing, **known)


def _from_item(item: Any) -> Scanpath:
    if not isinstance(item, dict) or not {"name", "X", "Y"} <= item.keys():
        raise FoveaError("It needs the fields name, X and Y.")
    box, correct = item.get("bbox"), item.get("correct")
    return make_scanpath(
        str(item["name"]),
        item["X"],
        item["Y"],
        item.get("T"),
        subject=str(item.get("subject", 1)),
        task=str(item.get("task") or ""),
        present={"present": True, "absent": False}.get(str(item.get("condition"))),
        box=tuple(box) if isinstance(box, list) else None,
        correct=None if correct is None else bool(correct),
    )


def _read_json(path: Path) -> list[Scanpath]:
    try:
        items = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise FoveaError(f"Cannot read {path} as JSON ({error}).") from error
    if not isinstance(items, list):
        raise FoveaError(f"{path} must hold a list of trials, as COCO-Search18's files do.")
    scanpaths = []
    for number, item in enumerate(items, 1):
        try:
            scanpaths.append(_from_item(item))
        except FoveaError as error:
            raise FoveaError(f"{path}, trial {number}: {error}") from None
    return scanpaths


def _from_records(records: list[Record]) -> Scanpath:
    first = records[0].cells
    if "fixation" in first:
        records = sorted(records, key=lambda record: record.number("fixation"))
        for before, after in itertools.pairwise(records):
            if before.number("fixation") == after.number("fixation"):
                raise FoveaError(f"{after.where} repeats a fixation's number: add a trial column.")
    timed = any(record.cells.get("duration") for record in records)
    columns = [[r.number(name) for r in records] for name in ("x", "y", "duration")[: 2 + timed]]
    known = {name: first[name] for name in ("subject", "task") if first.get(name)}
    try:
        return make_scanpath(first["image"], *map(np.array, columns), **known)
    except FoveaError as error:
        raise FoveaError(f"{records[0].where}, or a later row of its trial: {error}") from None


def _read_csv(path: Path) -> list[Scanpath]:
    trials = defaultdict(list)
    for record in read_records(path, ("image", "x", "y")):
        if not record.cells["image"]:
            raise FoveaError(f"{record.where} names no image.")
        others = (record.cells.get(name, "").casefold() for name in ("subject", "task", "trial"))
        identity = tuple(normalize("NFKC", text) for text in (record.cells["image"], *others))
        trials[identity].append(record)
    return [_from_records(records) for records in trials.values()]


def read_scanpaths(path: str | PathLike[str]) -> list[Scanpath]:
    """Read COCO-Search18's `.json`, or a table of `image,x,y` with a row for each fixation.

    A table may also have `subject`, `task`, `trial`, `fixation` and `duration`.
    """
    path = Path(path)
    scanpaths = _read_json(path) if path.suffix.lower() == ".json" else _read_csv(path)
    if not scanpaths:
        raise FoveaError(f"{path} holds no fixations.")
    return scanpaths
