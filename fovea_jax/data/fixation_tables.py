"""From the rows of a table to viewings: one person's fixations in one trial on one picture.

Rows are first gathered by the columns that tell viewings apart. Then the rows that share a
fixation's number become one fixation. Where two viewings may have run together, the table is
refused, because the jump from one to the other would be scored as a saccade.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from fovea_jax.data.fixation_columns import (
    TOBII,
    Columns,
    Layout,
    find_columns,
    find_layout,
    holds_gaze_samples,
)
from fovea_jax.data.tables import (
    Record,
    Table,
    is_missing,
    is_summary,
    name_key,
    plain_name,
    read_table,
)
from fovea_jax.errors import FoveaError

OTHER_EVENTS = {"saccade", "blink", "unclassified", "eyesnotfound", "glance", "visit"}
NAME_THE_COLUMN = "name the column that tells them apart: --columns subject=NAME, or trial=NAME"


class Row(NamedTuple):
    """One row's numbers for one eye. Each is NaN if it is missing."""

    where: str
    fixation: float
    x: float
    y: float
    duration: float
    onset: float
    others: tuple[str, ...]
    """Its cells in the columns that have no role, if one of those could be naming people."""


@dataclass
class Viewing:
    """What becomes one scanpath."""

    image: str
    subject: str
    task: str
    picture_box: tuple[float, ...] | None
    rows: defaultdict[int, list[Row]] = field(default_factory=lambda: defaultdict(list))
    """For each of the layout's eyes."""
    fixations: list[tuple[float, float, float]] = field(default_factory=list)
    """The x, y and duration of each, in the table's coordinates."""


def read_viewings(
    path: Path, image: str | None, chosen: Mapping[str, str], dropped: Counter[str]
) -> tuple[Layout, list[Viewing]]:
    """A table's kind and its viewings. `dropped` counts what is left out, by its description."""
    table = read_table(
        path,
        lambda keys: bool(find_layout(keys, chosen)) or holds_gaze_samples(keys),
        "the columns x and y. If they have other names, give them: --columns x=NAME y=NAME",
    )
    columns = _checked_columns(table, image, chosen)
    # With no column for people, any column that has no role might be one.
    # A session's number does not count, since every person may have a first session.
    unused = []
    if all(key.startswith("session") for key in columns.people):
        unused = [key for key in table.keys if key and key not in columns.used]
    viewings = _gather(_fixation_records(table, columns, dropped), columns, image, unused)
    for viewing in viewings:
        rows = viewing.rows[min(viewing.rows)] if viewing.rows else []
        viewing.fixations = list(_fixations(rows, columns, dropped))
    if not columns.layout.eyes[0].fixation:
        _check_unused_columns(table, unused, viewings)
    return columns.layout, [viewing for viewing in viewings if viewing.fixations]


def _checked_columns(table: Table, image: str | None, chosen: Mapping[str, str]) -> Columns:
    layout = find_layout(set(table.keys), chosen)
    if layout is None:
        raise FoveaError(
            f"{table.path} holds gaze samples that are not divided into fixations. Export the "
            "fixations, or add their columns: RIGHT_FIX_INDEX or LEFT_FIX_INDEX in Data Viewer, "
            "Fixation point in Pro Lab. To take other columns, use --columns x=NAME y=NAME."
        )
    for role, key in chosen.items():
        if key not in table.keys:
            raise FoveaError(f"{table.path} has no column {key!r} to give the {role}.")
    columns = find_columns(table.keys, layout, chosen)
    if columns.image is None and image is None:
        raise FoveaError(
            f"{table.path} has no column called image. Name the one that holds the pictures, "
            "with --columns image=NAME, or the one picture, with --image FILE."
        )
    if columns.image is not None and image is not None:
        raise FoveaError(f"{table.path} names its own pictures, so leave out --image.")
    table.check_unique(columns.used)
    return columns


def _fixation_records(table: Table, columns: Columns, dropped: Counter[str]) -> Iterator[Record]:
    labels = [key for key in (columns.image, columns.layout.eyes[0].fixation) if key]
    labels += [*columns.people, *columns.trials]
    labels_or_margin = [*labels, table.keys[0]]
    for record in table.records:
        cells = record.cells
        named = columns.image is not None and not is_missing(cells[columns.image])
        if any(is_summary(cells[key]) for key in (labels if named else labels_or_margin)):
            dropped["rows of totals"] += 1
        elif columns.event and cells[columns.event].casefold() in OTHER_EVENTS:
            dropped["rows outside fixations"] += 1
        elif not any(_has_fixation(record, columns)):
            lost = not columns.layout.samples
            dropped["fixations with no position" if lost else "rows outside fixations"] += 1
        elif columns.image and not named and not columns.layout.samples:
            raise FoveaError(f"{record.where} names no image. Fill in every row.")
        else:
            if columns.image and not named:  # Such as during calibration.
                dropped["rows with no picture"] += 1
            yield record


def _has_fixation(record: Record, columns: Columns) -> list[bool]:
    """For each eye, whether the row gives its position in a fixation."""
    present = []
    for x, y, fixation in columns.layout.eyes:
        needed = [x, y, fixation] if fixation and columns.layout.samples else [x, y]
        present.append(not any(is_missing(record.cells[key]) for key in needed))
    return present


def _gather(
    records: Iterator[Record], columns: Columns, image: str | None, unused: list[str]
) -> list[Viewing]:
    """Sort the rows into viewings, in order of first appearance."""
    viewings: dict[tuple, Viewing] = {}
    spellings: dict[str, str] = {}
    last_seen: dict[tuple, tuple] = {}  # What each person was last looking at.
    showings: Counter[tuple] = Counter()
    blanks = _Blanks(columns)
    for record in records:
        cells = record.cells
        person = tuple(name_key(cells[key]) for key in columns.people)
        name = cells[columns.image] if columns.image else str(image)
        task = "" if not columns.task or is_missing(cells[columns.task]) else cells[columns.task]
        trial = tuple(name_key(cells[key]) for key in columns.trials)
        picture = normalize("NFKC", name).replace("\\", "/").removeprefix("./")
        seen, before = (picture, trial, name_key(task)), last_seen.get(person, ())
        changed, last_seen[person] = seen != before, seen
        if changed and not task and seen[:2] == before[:2]:
            raise FoveaError(f"{record.where} has no task, but its trial does. Fill in every row.")
        if is_missing(name):
            continue
        blanks.check(record)
        if changed and columns.layout.name == TOBII:
            showings[person, seen] += 1  # These exports are in order of time, and have no trials.
        identity = person, seen, showings[person, seen]
        if identity not in viewings:
            subject = next((cells[key] for key in columns.people if cells[key]), "1")
            subject = spellings.setdefault(name_key(subject), plain_name(subject))
            box = tuple(map(record.number, columns.picture_box)) or None
            viewings[identity] = Viewing(name, subject, plain_name(task), box)
        elif changed and not (columns.trials or columns.layout.eyes[0].fixation):
            raise FoveaError(
                f"{record.where} returns to {name[:100]}, so it may be another person or trial. "
                f"Keep each scanpath's rows together, or {NAME_THE_COLUMN}."
            )
        for eye, row in _rows(record, columns, unused):
            viewings[identity].rows[eye].append(row)
    return list(viewings.values())


class _Blanks:
    """Refuses a column for people or trials that is filled in on only some rows.

    Spreadsheets leave such gaps under merged cells, and the gaps would count as one person.
    """

    def __init__(self, columns: Columns) -> None:
        self.keys = [*columns.people, *columns.trials]
        self.first_gap: dict[str, str] = {}
        self.filled: set[str] = set()

    def check(self, record: Record) -> None:
        for key in self.keys:
            if record.cells[key]:
                self.filled.add(key)
            else:
                self.first_gap.setdefault(key, record.where)
            if key in self.filled and key in self.first_gap:
                raise FoveaError(
                    f"{self.first_gap[key]} has no {key}, but other rows do. Fill in every row."
                )


def _rows(record: Record, columns: Columns, unused: list[str]) -> Iterator[tuple[int, Row]]:
    duration = record.number_or_nan(columns.duration) * columns.duration_unit
    if duration < 0:
        raise FoveaError(f"{record.where}: the duration is negative.")
    try:
        onset = record.number_or_nan(columns.onset)
    except FoveaError:
        onset = math.nan  # It may be a date. Times only serve as a check on the rows' order.
    others = tuple(record.cells[key] for key in unused)
    for index, present in enumerate(_has_fixation(record, columns)):
        if present:
            x, y, fixation = map(record.number_or_nan, columns.layout.eyes[index])
            yield index, Row(record.where, fixation, x, y, duration, onset, others)


def _fixations(
    rows: list[Row], columns: Columns, dropped: Counter[str]
) -> Iterator[tuple[float, float, float]]:
    """One viewing's fixations in order: the mean position and the duration of each."""
    if numbered := [row for row in rows if not math.isnan(row.fixation)]:
        dropped["rows outside fixations"] += len(rows) - len(numbered)
        groups = _numbered_groups(numbered, columns)
    elif columns.layout.samples:
        groups = [list(same) for _, same in itertools.groupby(rows, lambda row: (row.x, row.y))]
    else:
        groups = [[row] for row in rows]
        for before, after in itertools.pairwise(rows):
            if after.onset < before.onset:
                raise FoveaError(
                    f"{after.where} goes back in time, so it may be another person or trial. "
                    f"Sort the rows, or {NAME_THE_COLUMN}."
                )
    for group in groups:
        x, y = np.mean([(row.x, row.y) for row in group], 0) if group[1:] else group[0][2:4]
        yield x, y, _duration(group, columns.layout)


def _numbered_groups(rows: list[Row], columns: Columns) -> list[list[Row]]:
    """The rows of each fixation, in order of its number."""
    groups: dict[float, list[Row]] = {}
    for number, same in itertools.groupby(rows, lambda row: row.fixation):
        group = list(same)
        if number in groups or not _one_fixation(group, columns):
            raise FoveaError(
                f"{group[-1].where} repeats a fixation's number, so it may be another person or "
                f"trial. Add a subject and a trial column, or {NAME_THE_COLUMN}."
            )
        groups[number] = group
    return [groups[number] for number in sorted(groups)]


def _one_fixation(rows: list[Row], columns: Columns) -> bool:
    """Whether neighbouring rows with one number are surely samples, and not several people."""
    in_one_place = len({(row.x, row.y) for row in rows}) == 1
    in_sequence = all(before.onset < after.onset for before, after in itertools.pairwise(rows))
    told_apart = bool(columns.people and columns.trials)
    return columns.layout.samples or in_one_place or in_sequence or told_apart


def _duration(rows: list[Row], layout: Layout) -> float:
    """As given; or else from the first sample to one sampling interval after the last."""
    if layout.clock and len(rows) > 1 and math.isnan(rows[0].duration):
        times = np.array([row.onset for row in rows]) * layout.clock[1]
        return float(np.ptp(times) + np.median(np.diff(np.sort(times))))
    return rows[0].duration


def _check_unused_columns(table: Table, unused: list[str], viewings: list[Viewing]) -> None:
    """Refuse a column with no role that divides viewings into blocks, as people's names would."""
    for index, key in enumerate(unused):
        cells = [[row.others[index] for row in viewing.rows[0]] for viewing in viewings]
        runs = [[value for value, _ in itertools.groupby(column)] for column in cells]
        divides = any(len(values) > 1 for values in runs)
        never_returns = all(len(values) == len(set(values)) for values in runs)
        blocks_are_long = 2 * sum(map(len, runs)) <= sum(map(len, cells))
        if divides and never_returns and blocks_are_long and all(map(all, runs)):
            name = table.header[table.keys.index(key)][:40]
            raise FoveaError(
                f"{table.path}: the column {name!r} changes within a scanpath, and may name people "
                f"or trials. If so, use --columns subject={name!r}. If not, add a subject column."
            )
