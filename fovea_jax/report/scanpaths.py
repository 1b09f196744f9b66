"""Scanpaths in the forms that eye-tracking software reads."""

import json
import logging
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from os import PathLike
from pathlib import Path

import numpy as np

from fovea_jax.config import SCANPATH_FORMS, ScanpathForm
from fovea_jax.data.scanpaths import Scanpath
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.statistics import Row
from fovea_jax.report.tables import write_csv
from fovea_jax.storage.files import replacing

FIXATION_MS = 250.0
MULTIMATCH_INDEX = "multimatch.csv"
MULTIMATCH_FEWEST = 3
"""MultiMatch compares the shapes of paths, so it needs two saccades."""
TRIAL_COLUMNS = ("image", "subject", "task", "trial")
PYMOVEMENTS_NUMBERS = ("onset", "offset", "location_x", "location_y")

logger = logging.getLogger("fovea_jax")


def _durations(scanpath: Scanpath, otherwise: float) -> np.ndarray:
    """Each fixation's duration in milliseconds, or `otherwise` where that is unknown."""
    if scanpath.durations is None:
        return np.full(len(scanpath.gazes), otherwise, float)
    durations = np.asarray(scanpath.durations, float)
    return np.where(np.isnan(durations), otherwise, durations)


def _two_decimals(value: float) -> Decimal:
    """A number that is written with its point, even if it is whole.

    polars guesses a column's type from its first 100 rows, and then fails on a later fraction.
    """
    return Decimal(f"{value:.2f}")


def _trials(scanpaths: Iterable[Scanpath]) -> Iterator[tuple[Row, Scanpath]]:
    for trial, path in enumerate(scanpaths):
        about = path.image, path.subject, path.task, trial
        yield dict(zip(TRIAL_COLUMNS, about, strict=True)), path


def _csv_rows(scanpaths: Iterable[Scanpath]) -> Iterator[Row]:
    for about, path in _trials(scanpaths):
        fixations = np.column_stack([path.gazes, _durations(path, math.nan)]).tolist()
        for number, (x, y, duration) in enumerate(fixations):
            row = about | {"fixation": number, "x": round(x, 2), "y": round(y, 2)}
            yield row | {"duration": None if math.isnan(duration) else duration}


def _pymovements_rows(scanpaths: Iterable[Scanpath], fixation_ms: float) -> Iterator[Row]:
    for about, path in _trials(scanpaths):
        durations = _durations(path, fixation_ms)
        offsets = np.cumsum(durations)
        for event in np.column_stack([offsets - durations, offsets, path.gazes]).tolist():
            numbers = zip(PYMOVEMENTS_NUMBERS, map(_two_decimals, event), strict=True)
            yield about | {"name": "fixation"} | dict(numbers)


def _subject_numbers(scanpaths: list[Scanpath]) -> list[int]:
    """Numbers from 1 stay; if any subject is anything else, all are numbered as they appear."""
    names = dict.fromkeys(path.subject for path in scanpaths)
    numbered = all(re.fullmatch("[1-9][0-9]{0,8}", str(name)) for name in names)
    numbers = {name: int(name) if numbered else rank for rank, name in enumerate(names, 1)}
    return [numbers[path.subject] for path in scanpaths]


def _coco_search18(scanpaths: list[Scanpath], fixation_ms: float) -> list[Row]:
    items = []
    for path, subject in zip(scanpaths, _subject_numbers(scanpaths), strict=True):
        (x, y), durations = np.round(path.gazes.T.astype(float), 2), _durations(path, fixation_ms)
        items.append(
            {"name": path.image, "subject": subject, "task": path.task}
            | {"condition": {True: "present", False: "absent", None: None}[path.present]}
            | ({} if path.box is None else {"bbox": list(path.box)})
            | {"X": x.tolist(), "Y": y.tolist(), "T": durations.tolist(), "length": len(x)}
            | {"correct": None if path.correct is None else int(path.correct)}
            | {"RT": durations.sum().item(), "split": "valid"}
        )
    return items


def _pysaliency(scanpaths: list[Scanpath], fixation_ms: float) -> Row:
    images = {name: n for n, name in enumerate(dict.fromkeys(path.image for path in scanpaths))}
    seconds = [_durations(path, fixation_ms) / 1000 for path in scanpaths]
    # pysaliency finds a fixation's pixel by truncating, so a pixel's centre is at a half.
    places = [np.round(path.gazes.astype(float) + 0.5, 2) for path in scanpaths]
    trains = {
        "xs": [gazes[:, 0].tolist() for gazes in places],
        "ys": [gazes[:, 1].tolist() for gazes in places],
        "ts": [(np.cumsum(durations) - durations).tolist() for durations in seconds],
        "ns": [images[path.image] for path in scanpaths],
        "subjects": [number - 1 for number in _subject_numbers(scanpaths)],
    }
    return {"filenames": list(images), "trains": trains}


def _write_multimatch(scanpaths: Iterable[Scanpath], folder: Path, fixation_ms: float) -> None:
    index, too_short = [], 0
    for trial, path in enumerate(scanpaths):
        if len(path.gazes) < MULTIMATCH_FEWEST:
            too_short += 1
            continue
        rows = np.column_stack([path.gazes, _durations(path, fixation_ms) / 1000])
        with replacing(folder / f"trial{trial}.tsv") as scratch:
            np.savetxt(
                scratch, rows, "%.6g", "\t", header="start_x\tstart_y\tduration", comments=""
            )
        index.append({"file": f"trial{trial}.tsv", "image": path.image, "subject": path.subject})
    write_csv(index, folder / MULTIMATCH_INDEX, columns=("file", "image", "subject"))
    if too_short:
        logger.warning(
            "Left out %d of %d scanpaths, because MultiMatch needs %d or more fixations. "
            "The other forms keep them all.",
            too_short,
            too_short + len(index),
            MULTIMATCH_FEWEST,
        )


def write_scanpaths(
    scanpaths: Iterable[Scanpath],
    path: str | PathLike[str],
    *,
    form: ScanpathForm = "csv",
    fixation_ms: float = FIXATION_MS,
) -> None:
    """Write one file, or for `multimatch` a folder with one for each scanpath.

    Where a form needs a duration that is unknown, the fixation lasts `fixation_ms`. `multimatch`
    leaves out scanpaths of one or two fixations, which it cannot compare, and logs how many.
    """
    if form not in SCANPATH_FORMS:
        raise FoveaError(f"There is no form {form!r}. Use one of: {', '.join(SCANPATH_FORMS)}.")
    if not 0 < fixation_ms < np.inf:
        raise FoveaError(f"fixation_ms must be positive, not {fixation_ms}.")
    if form == "csv":
        columns = *TRIAL_COLUMNS, "fixation", "x", "y", "duration"
        write_csv(_csv_rows(scanpaths), path, columns=columns)
    elif form == "pymovements":
        columns = *TRIAL_COLUMNS, "name", *PYMOVEMENTS_NUMBERS
        write_csv(_pymovements_rows(scanpaths, fixation_ms), path, columns=columns)
    elif form == "multimatch":
        _write_multimatch(scanpaths, Path(path), fixation_ms)
    else:
        convert = _pysaliency if form == "pysaliency" else _coco_search18
        with replacing(Path(path)) as scratch:
            scratch.write_text(json.dumps(convert(list(scanpaths), fixation_ms)))
