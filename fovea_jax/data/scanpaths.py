"""Scanpaths, and reading recorded ones from tables or from COCO-Search18's JSON."""

import dataclasses
import json
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float

from fovea_jax.data.fixation_columns import chosen_keys
from fovea_jax.data.fixation_tables import read_viewings
from fovea_jax.data.named import NamedPictures, Pictures
from fovea_jax.data.screen import Coordinates, Origin, Shown, on_picture
from fovea_jax.data.tables import plain_name
from fovea_jax.errors import FoveaError

UNKNOWN_SIZE = np.array([np.inf, np.inf])
ANY_DEPTH = 32
"""Enough bits to read any picture whose size alone is wanted."""

logger = logging.getLogger("fovea_jax")


class Scanpath(NamedTuple):
    """One trial's fixations, the first gaze included."""

    image: str
    gazes: Float[np.ndarray, "fixations 2"]
    """In the picture's pixels."""
    durations: Float[np.ndarray, " fixations"] | None = None
    """In milliseconds, and NaN where one is unknown. Agents have none."""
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
    columns = {name: _numbers(name, values) for name, values in given.items()}
    if len({len(column) for column in columns.values()}) > 1 or not len(columns["X"]):
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise FoveaError(f"Each fixation needs one value in each list, but {lengths}.")
    gazes = np.stack([columns["X"], columns["Y"]], 1)
    if np.isnan(gazes).any():
        raise FoveaError("X and Y must be lists of finite numbers: leave out lost fixations.")
    if "T" in columns and (columns["T"] < 0).any():
        raise FoveaError("A duration is negative.")
    if unknown := known.keys() - Scanpath._fields[3:]:
        raise FoveaError(f"A scanpath has {', '.join(Scanpath._fields[3:])}, not {min(unknown)}.")
    return Scanpath(image, gazes, columns.get("T"), **known)


def _numbers(name: str, values: Any) -> np.ndarray:
    """A list of numbers, with NaN for None."""
    try:
        column = np.asarray(values, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise FoveaError(f"{name} must be a list of numbers ({str(error)[:100]}).") from error
    if column.ndim != 1 or np.isinf(column).any():
        raise FoveaError(f"{name} must be a list of finite numbers.")
    return column


def check_positions(scanpaths: Sequence[Scanpath], sizes: Sequence[np.ndarray]) -> int:
    """Refuse positions that cannot be in their pictures' pixels. Count those that are off them.

    First fixations are not counted, since they are never scored.
    """
    gazes = np.concatenate([path.gazes for path in scanpaths])
    all_in_unit_square = ((gazes >= 0) & (gazes <= 1)).all()
    small_fraction = (abs(gazes) <= 1).all(1) & (gazes != np.round(gazes)).any(1)
    if (all_in_unit_square or small_fraction.mean() > 0.5) and np.max(sizes) > 2:
        raise FoveaError(
            "The positions lie within one pixel of (0, 0), so they look like fractions. If so, "
            "read them with --fractions (in Python, fractions=True), and with --origin unless it "
            "is the top left."
        )
    pairs = zip(scanpaths, sizes, strict=True)
    inside = np.concatenate([on_picture(path.gazes[1:], size) for path, size in pairs])
    off = int((~inside).sum())
    if off > len(inside) / 2:
        raise FoveaError(
            f"{off:,} of {len(inside):,} fixations after the first are off the picture. Say how "
            "positions were measured: from which --origin, on which --screen, or in which "
            "--picture-box (in Python, these are arguments of read_scanpaths). COCO-Search18 "
            "needs --screen 1680 1050 --shown fitted."
        )
    return off


def _from_item(item: Any, dropped: Counter[str]) -> Scanpath | None:
    """One trial of COCO-Search18, or None if it has no fixation."""
    if not isinstance(item, dict) or not {"name", "X", "Y"} <= item.keys():
        raise FoveaError("It needs the fields name, X and Y.")
    columns = [_numbers(name, item[name]) for name in ("X", "Y")]
    if item.get("T") is not None:
        # The data set's own files cut X and Y short where the target was found, but not T.
        durations = _numbers("T", item["T"])
        columns.append(durations[: len(columns[0])])
        dropped["durations with no fixation"] += len(durations) - len(columns[2])
    if len({len(column) for column in columns}) == 1:
        lost = np.isnan(columns[0]) | np.isnan(columns[1])
        dropped["fixations with no position"] += int(lost.sum())
        columns = [column[~lost] for column in columns]
        if lost.all():
            dropped["trials with no fixation"] += 1
            return None
    box, correct = item.get("bbox"), item.get("correct")
    has_box = isinstance(box, list) and len(box) == 4
    return make_scanpath(
        str(item["name"]),
        *columns,
        subject=plain_name(str(item.get("subject", 1))),
        task=plain_name("" if item.get("task") is None else str(item["task"])),
        present={"present": True, "absent": False}.get(str(item.get("condition"))),
        box=tuple(_numbers("bbox", box).tolist()) if has_box else None,
        correct=None if correct is None else bool(correct),
    )


def _read_json(path: Path, dropped: Counter[str]) -> list[Scanpath]:
    try:
        items = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise FoveaError(f"Cannot read {path} as JSON ({error}).") from error
    if not isinstance(items, list):
        raise FoveaError(f"{path} must hold a list of trials, as COCO-Search18's files do.")
    scanpaths = []
    for number, item in enumerate(items, 1):
        try:
            scanpaths.append(_from_item(item, dropped))
        except FoveaError as error:
            raise FoveaError(f"{path}, trial {number}: {error}") from None
    return [scanpath for scanpath in scanpaths if scanpath is not None]


def _read_table(
    path: Path,
    image: str | None,
    chosen: Mapping[str, str],
    settings: dict[str, Any],
    dropped: Counter[str],
) -> tuple[str, list[tuple[Scanpath, Coordinates]]]:
    """The table's kind, and each scanpath beside the coordinates that it is still in."""
    layout, viewings = read_viewings(path, image, chosen, dropped)
    placed = "screen" in settings or "picture_box" in settings
    if placed and layout.within_picture:
        raise FoveaError(
            f"{path} gives positions on the picture itself: leave out --screen and --picture-box."
        )
    coordinates = Coordinates(**{"origin": layout.origin, "fractions": layout.fractions} | settings)
    recorded = []
    for viewing in viewings:
        x, y, durations = np.array(viewing.fixations).T
        known = {"subject": viewing.subject, "task": viewing.task}
        timed = not np.isnan(durations).all()
        scanpath = make_scanpath(viewing.image, x, y, durations if timed else None, **known)
        if viewing.picture_box and not placed:
            own = dataclasses.replace(coordinates, picture_box=viewing.picture_box)
            recorded.append((scanpath, own))
        else:
            recorded.append((scanpath, coordinates))
    return layout.name, recorded


def _in_pixels(path: Scanpath, coordinates: Coordinates, size: np.ndarray) -> Scanpath:
    """A scanpath and its target's box, moved from recorded coordinates to the picture's."""
    if path.box is not None:
        corner = np.array(path.box[:2])
        corners = coordinates.to_pixels(np.stack([corner, corner + path.box[2:]]), size)
        path = path._replace(box=(*corners.min(0).tolist(), *np.ptp(corners, axis=0).tolist()))
    return path._replace(gazes=coordinates.to_pixels(path.gazes, size))


def read_scanpaths(
    path: str | PathLike[str],
    *,
    pictures: Pictures | None = None,
    image: str | None = None,
    columns: Mapping[str, str] | Iterable[str] | None = None,
    origin: Origin | None = None,
    fractions: bool | None = None,
    screen: Sequence[float] | None = None,
    shown: Shown | None = None,
    picture_box: Sequence[float] | None = None,
) -> list[Scanpath]:
    """Read recorded fixations into the pixels of their pictures, and log what was dropped.

    Args:
        path: COCO-Search18's `.json`; an export from EyeLink Data Viewer, Tobii Pro Lab or Pupil
            Labs; or a table of `image,x,y`, which may also have `subject`, `task`, `trial`,
            `fixation` and `duration`.
        pictures: their folder, or a dictionary of them. They are read only if positions need
            converting. By default they are beside the file.
        image: the one picture that was shown, if the table names none.
        columns: the names of columns that are not recognised, as in `{"subject": "who"}`.
        origin: where (0, 0) is: `top-left`, `bottom-left` (y runs up), `centre`, or `centre-up`
            (y runs up). By default it is the maker's own, or else the top left.
        fractions: whether positions are fractions of the width and height. By default, as the
            maker's are, or else not.
        screen: the screen's width and height, if positions were measured on it.
        shown: how each picture was centred on that screen: `fitted` (scaled until it touched two
            sides), `unscaled` or `stretched`.
        picture_box: or else its left, top, width and height, in pixels from the screen's top left.
    """
    path, chosen, dropped = Path(path), chosen_keys(columns), Counter[str]()
    settings: dict[str, Any] = {"origin": origin, "fractions": fractions, "shown": shown}
    for name, lengths in (("screen", screen), ("picture_box", picture_box)):
        settings[name] = None if lengths is None else tuple(_numbers(name, lengths).tolist())
    settings = {name: value for name, value in settings.items() if value is not None}
    if path.suffix.lower() != ".json":
        kind, recorded = _read_table(path, image and str(image), chosen, settings, dropped)
    elif image or chosen:
        raise FoveaError(f"--image and --columns are for tables, and {path} is JSON.")
    else:
        kind, coordinates = "COCO-Search18's JSON", Coordinates(**settings)
        recorded = [(scanpath, coordinates) for scanpath in _read_json(path, dropped)]
    if not recorded:
        why = f" {_describe(dropped)}" if dropped.total() else ""
        raise FoveaError(f"{path} holds no fixations.{why}")

    named = NamedPictures(path.parent if pictures is None else pictures, ANY_DEPTH)
    scanpaths, sizes = [], []
    for scanpath, coordinates in recorded:
        size = UNKNOWN_SIZE
        if coordinates != Coordinates():
            size = named.size(scanpath.image, scanpath.task)
            scanpath = _in_pixels(scanpath, coordinates, size)
        scanpaths.append(scanpath)
        sizes.append(size)
    check_positions(scanpaths, sizes)
    logger.log(
        logging.WARNING if dropped.total() else logging.INFO,
        "Read %s as %s: %d scanpath(s) of %d subject(s), with %d fixations. %s",
        path,
        kind,
        len(scanpaths),
        len({scanpath.subject for scanpath in scanpaths}),
        sum(len(scanpath.gazes) for scanpath in scanpaths),
        _describe(dropped),
    )
    return scanpaths


def _describe(dropped: Counter[str]) -> str:
    counts = [f"{what}: {count:,}" for what, count in dropped.items() if count]
    return f"Dropped {'; '.join(counts)}." if counts else "Nothing was dropped."
