"""Scanpaths in the forms that eye-tracking software reads."""

import json
import re
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fovea_jax.config import SCANPATH_FORMS, ScanpathForm
from fovea_jax.data.scanpaths import Scanpath
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.statistics import Row
from fovea_jax.report.tables import write_csv
from fovea_jax.storage.files import replacing

FIXATION_MS = 250.0
MULTIMATCH_INDEX = "multimatch.csv"


def _durations(scanpath: Scanpath, otherwise: Any) -> np.ndarray:
    missing = scanpath.durations is None
    return np.full(len(scanpath.gazes), otherwise) if missing else np.asarray(scanpath.durations)


def _fixations(scanpaths: Iterable[Scanpath], fixation_ms: float | None) -> Iterator[Row]:
    for trial, path in enumerate(scanpaths):
        about = {"image": path.image, "subject": path.subject, "task": path.task, "trial": trial}
        onset = 0.0
        for number, duration in enumerate(_durations(path, fixation_ms).tolist()):
            x, y = (round(value, 2) for value in path.gazes[number].tolist())
            offset = onset + (duration or 0)
            yield (
                about
                | {"fixation": number, "x": x, "y": y, "duration": duration}
                | {
                    "name": "fixation",
                    "onset": onset,
                    "offset": offset,
                    "location_x": x,
                    "location_y": y,
                }
            )
            onset = offset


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
    index = []
    for trial, path in enumerate(scanpaths):
        rows = np.column_stack([path.gazes, _durations(path, fixation_ms) / 1000])
        with replacing(folder / f"trial{trial}.tsv") as scratch:
            np.savetxt(
                scratch, rows, "%.6g", "\t", header="start_x\tstart_y\tduration", comments=""
            )
        index.append({"file": f"trial{trial}.tsv", "image": path.image, "subject": path.subject})
    write_csv(index, folder / MULTIMATCH_INDEX)


def write_scanpaths(
    scanpaths: Iterable[Scanpath],
    path: str | PathLike[str],
    *,
    form: ScanpathForm = "csv",
    fixation_ms: float = FIXATION_MS,
) -> None:
    """Write one file, or for `multimatch` a folder with one for each scanpath.

    Where a form needs durations and a scanpath has none, each fixation lasts `fixation_ms`.
    """
    if form not in SCANPATH_FORMS:
        raise FoveaError(f"There is no form {form!r}. Use one of: {', '.join(SCANPATH_FORMS)}.")
    if not 0 < fixation_ms < np.inf:
        raise FoveaError(f"fixation_ms must be positive, not {fixation_ms}.")
    about = "image", "subject", "task", "trial"
    if form == "csv":
        columns = *about, "fixation", "x", "y", "duration"
        write_csv(_fixations(scanpaths, None), path, columns=columns)
    elif form == "pymovements":
        columns = *about, "name", "onset", "offset", "location_x", "location_y"
        write_csv(_fixations(scanpaths, fixation_ms), path, columns=columns)
    elif form == "multimatch":
        _write_multimatch(scanpaths, Path(path), fixation_ms)
    else:
        convert = _pysaliency if form == "pysaliency" else _coco_search18
        with replacing(Path(path)) as scratch:
            scratch.write_text(json.dumps(convert(list(scanpaths), fixation_ms)))
