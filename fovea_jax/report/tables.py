"""Tables as CSV files."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fovea_jax.data.tables import FORMULA
from fovea_jax.evaluation.pictures import Result
from fovea_jax.evaluation.statistics import Row
from fovea_jax.storage.files import replacing

SEARCH_COLUMNS = ("source", "index", "status", "label", "confidence", "saccades", "x", "y")


def _cell(value: Any) -> Any:
    if isinstance(value, str) and FORMULA.match(value):
        return "'" + value  # A spreadsheet would otherwise run it as a formula.
    return f"{value:.6g}" if isinstance(value, float | np.floating) else value


def write_csv(
    rows: Iterable[Row], path: str | PathLike[str], *, columns: Sequence[str] | None = None
) -> None:
    """Write rows as UTF-8. With `columns`, they are streamed; the file appears when it is whole."""
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(name for row in rows for name in row))
    with (
        replacing(Path(path)) as scratch,
        scratch.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def search_rows(result: Result) -> Iterator[Row]:
    """A row for each target found, or one that says why there is none."""
    row = {"source": result.source, "index": result.position, "status": result.status}
    if result.scanpath is not None:
        row["saccades"] = len(result.scanpath) - 1
    for label, confidence, x, y in result.targets:
        yield row | {"label": label, "confidence": confidence, "x": round(x, 2), "y": round(y, 2)}
    if not result.targets:
        yield row | {"confidence": result.absence}
