"""CSV tables, as people, spreadsheets and eye trackers save them."""

import csv
import functools
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from fovea_jax.errors import FoveaError

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 1000
NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")
MINUS_SIGN = "\u2212"
FORMULA = re.compile(r" *[-=+@\t\r]")
"""How the text begins that a spreadsheet would run. It is written after an apostrophe."""
ESCAPE = re.compile(f"^'(?={FORMULA.pattern})")
MISSING = {"", ".", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "undefined"}
"""What eye trackers, R, pandas and spreadsheets write for a value that they lack."""
SUMMARY = re.compile(r"(.*\s)?((sub-?)?totals?|sum|mean|average|median|count):?|totals?\s[^.]*")
"""How a spreadsheet labels a row that sums up others."""
INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u2060\ufeff"))
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def column_key(name: str) -> str:
    """A column's name without its letter case, spaces or punctuation."""
    return re.sub(r"[^\w%]|_", "", normalize("NFKC", name).casefold())


def plain_name(text: str) -> str:
    """A subject's or class's name. pandas writes 2 as 2.0 in a column that has gaps."""
    whole = re.fullmatch(r"(-?[0-9]+)[.,]0+", text)
    return whole[1] if whole else " ".join(normalize("NFC", text).split())


@functools.lru_cache(maxsize=4096)
def name_key(text: str) -> str:
    """What two spellings of one name have in common."""
    return plain_name(normalize("NFKC", text)).casefold().removesuffix(".")


def is_missing(text: str) -> bool:
    """Whether a cell says that it has no value."""
    return text.casefold() in MISSING


def is_summary(text: str) -> bool:
    """Whether a cell is a label such as "Total"."""
    return bool(SUMMARY.fullmatch(name_key(text)))


class Record(NamedTuple):
    """One row."""

    where: str
    """The file and row, for messages."""
    separator: str
    cells: dict[str, str]
    """Under their columns' keys."""

    def number(self, column: str) -> float:
        """A cell with a decimal point or comma."""
        text = self.cells[column].replace(MINUS_SIGN, "-")
        if not NUMBER.fullmatch(text) or math.isinf(value := float(text.replace(",", "."))):
            raise FoveaError(f"{self.where}: {column} must be a number, not {text[:40]!r}.")
        # No picture is 9,000 pixels wide, so only these could be positions either way.
        thousands = r"\." if self.separator == ";" else ","
        if re.fullmatch(rf"[+-]?[1-8]{thousands}[0-9]{{3}}", text):
            raise FoveaError(
                f"{self.where}: {column} = {text} could be thousands or a fraction. Write it "
                "without a thousands separator, or with another number of decimals."
            )
        return value

    def number_or_nan(self, column: str | None) -> float:
        """A number, or NaN if the value or the whole column is missing."""
        if column is None or is_missing(self.cells[column]):
            return math.nan
        return self.number(column)


class Table(NamedTuple):
    """A header, and the rows beneath it that are not empty."""

    path: Path
    header: list[str]
    """The columns' names, as written."""
    records: Iterator[Record]

    @property
    def keys(self) -> list[str]:
        """The `column_key` of each column."""
        return [column_key(name) for name in self.header]

    def check_unique(self, keys: Sequence[str]) -> None:
        """Refuse a table in which one of these columns appears twice."""
        for key in keys:
            if self.keys.count(key) > 1:
                name = self.header[self.keys.index(key)]
                raise FoveaError(f"{self.path}: the column {name!r} appears twice. Remove one.")


def _read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
        if content.startswith(WORKBOOK_SIGNATURES):
            raise FoveaError(f"{path} is a workbook or an archive. Save it as CSV UTF-8.")
        return content.decode(json.detect_encoding(content))  # UTF-8, UTF-16 or UTF-32.
    except OSError as error:
        raise FoveaError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise FoveaError(f"{path} is not in UTF-8 or UTF-16. Save it as CSV UTF-8.") from error


def _rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the number of its line."""
    lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise FoveaError(f"{path}, row {reader.line_num}: {error}. Check its quotes.") from error


def _records(
    rows: Iterator[tuple[int, list[str]]],
    header_line: int,
    header: list[str],
    separator: str,
    path: Path,
    is_header: Callable[[set[str]], bool],
) -> Iterator[Record]:
    keys = [column_key(name) for name in header]
    names = {name.casefold() for name in header if name}
    previous_line = header_line
    for line, cells in rows:
        where = f"{path}, row {line}"
        # Tables that were joined end to end repeat the header, perhaps in another order.
        if not names.isdisjoint(map(str.casefold, cells)) and is_header(_keys(cells)):
            keys = [column_key(name) for name in cells]
            if _keys(cells) != _keys(header):
                raise FoveaError(f"{where} is a second header, with other columns. Split the file.")
            continue
        if line > previous_line + 1 and _swallows_rows(cells, separator):
            raise FoveaError(
                f"{path}: a quote opens after row {previous_line} and swallows the rows up to "
                f"{line}. Close it or remove it."
            )
        previous_line = line
        if any(cells[len(keys) :]):
            raise FoveaError(f"{where} has more cells than the header: quote its commas.")
        cells = [ESCAPE.sub("", cell) if cell.startswith("'") else cell for cell in cells]
        cells += [""] * (len(keys) - len(cells))
        yield Record(where, separator, dict(zip(keys, cells, strict=False)))


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a later line of some cell has as many separators as a whole row."""
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(line.count(separator) >= len(cells) - 1 for line in later_lines)


def _keys(cells: list[str]) -> set[str]:
    return {column_key(cell) for cell in cells} - {""}


def read_table(path: Path, is_header: Callable[[set[str]], bool], needs: str) -> Table:
    """Open a table at the first row whose column keys satisfy `is_header`.

    `needs` says what that row must hold, for the message if there is none.
    """
    text = _read_text(path).translate(INVISIBLE)
    widest: list[str] = []
    for separator in SEPARATORS:
        rows = _rows(text, separator, path)
        try:
            for line, cells in itertools.islice(rows, MOST_TITLE_ROWS):
                if is_header(_keys(cells)):
                    records = _records(rows, line, cells, separator, path, is_header)
                    return Table(path, cells, records)
                widest = max(widest, cells, key=len)
        except FoveaError:
            continue  # With the wrong separator, quotes can seem to be unbalanced.
    found = " ".join(", ".join(widest).split())[:100]
    raise FoveaError(
        f"{path} has no header row with {needs}. Cells must be parted by commas, semicolons or "
        f"tabs. Its widest row reads: {found!r}."
    )
