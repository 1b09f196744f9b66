"""CSV tables, as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fovea_jax.errors import FoveaError

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
FORMULA = re.compile(r" *[-=+@\t\r]")
"""How the text begins that a spreadsheet would run. It is written after an apostrophe."""
ESCAPE = re.compile(f"^'(?={FORMULA.pattern})")


class Record(NamedTuple):
    """One row."""

    where: str
    """The file and row, for messages."""
    separator: str
    cells: dict[str, str]
    """Under their columns' names, in lower case."""

    def number(self, column: str) -> float:
        """A cell with a decimal point or comma."""
        text = self.cells[column]
        if not NUMBER.fullmatch(text) or math.isinf(value := float(text.replace(",", "."))):
            raise FoveaError(f"{self.where}: {column} must be a number, not {text!r}.")
        thousands = r"\." if self.separator == ";" else ","
        if re.fullmatch(rf"[1-8]{thousands}\d{{3}}", text):
            raise FoveaError(
                f"{self.where}: {column} = {text} could be thousands or a fraction. Write it "
                "without a thousands separator, or with another number of decimals."
            )
        return value


def read_records(path: Path, columns: Sequence[str]) -> Iterator[Record]:
    """Each row that is not empty, below a header that holds `columns`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise FoveaError(
            f"Cannot read {path} ({error}). It must be a CSV file in UTF-8."
        ) from error
    for separator in ",;\t|":
        header: list[str] = []
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error:
            continue
        for line, cells in rows:
            names, where = [cell.lower() for cell in cells], f"{path}, row {line}"
            if set(columns) <= set(names):
                header = names
                if any(header.count(name) > 1 for name in columns):
                    raise FoveaError(f"{where}: a column's name appears twice.")
            elif header and any(cells):
                if any(cells[len(header) :]):
                    raise FoveaError(f"{where} has more cells than the header: quote its commas.")
                filled = [ESCAPE.sub("", cell) for cell in cells] + [""] * len(header)
                yield Record(where, separator, dict(zip(header, filled, strict=False)))
        if header:
            return
    raise FoveaError(f"{path} has no header row with the columns {', '.join(columns)}.")
