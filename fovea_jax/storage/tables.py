"""Writing rows as CSV that spreadsheets open safely."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fovea_jax.data.tables import FORMULA

Row = dict[str, Any]


def _cell(value: Any) -> Any:
    if isinstance(value, str) and FORMULA.match(value):
        return "'" + value  # A spreadsheet would otherwise run it as a formula.
    return f"{value:.6g}" if isinstance(value, float | np.floating) else value


class TableWriter:
    """An open UTF-8 file, with its header written."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self._file = path.open("w", newline="", encoding="utf-8", errors="backslashreplace")
        self._writer, self._columns = csv.writer(self._file), columns
        self._writer.writerow(columns)

    def write(self, rows: Iterable[Row]) -> None:
        """Add rows. A column that a row lacks is left empty."""
        self._writer.writerows([_cell(row.get(name)) for name in self._columns] for row in rows)
        self._file.flush()

    def close(self) -> None:
        """Close the file."""
        self._file.close()
