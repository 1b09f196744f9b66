"""The finished part of a long job, from which the same command goes on after a stop.

A job asks `recall` for each piece of work in turn. Once that gives None, it does the rest of the
pieces, and hands each to `record`. The file holds one line of JSON for the job's identity, then one
for each piece.
"""

import io
import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import jax

from fovea_jax.devices import bytes_from_writer, failing_together, writes_files
from fovea_jax.errors import FoveaError
from fovea_jax.interrupts import cleaning_up
from fovea_jax.storage.formats import FORMAT
from fovea_jax.storage.tables import Row, TableWriter


class Journal:
    """A journal that keeps nothing."""

    def recall(self, is_wanted: Callable[[Any], bool] = lambda piece: True) -> Any:
        """The next piece of an earlier run. None if it has no more, or that one is not wanted."""
        return None

    def record(self, piece: Any) -> None:
        """Keep a piece of work, made of JSON's types."""

    def show(self, rows: Sequence[Row]) -> None:
        """Add finished rows, recalled or new, to the table that is left for the user on a stop."""


NO_JOURNAL = Journal()


def without_table(journal: Journal) -> Journal:
    """The same journal, for work whose rows do not belong in its partial table."""
    hidden = Journal()
    hidden.recall, hidden.record = journal.recall, journal.record
    return hidden


class _FileJournal(Journal):
    def __init__(
        self, file: BinaryIO, header: Any, partial_table: Path, columns: Sequence[str] | None
    ) -> None:
        self._file, self._header = file, header
        self._partial_table, self._columns = partial_table, columns
        self._table: TableWriter | None = None
        self._end: int | None = None  # Of what is worth keeping, once recalling is over.
        if self.recall(lambda first: first == header):
            logging.getLogger("fovea_jax").info("Going on from the run that was stopped.")

    def recall(self, is_wanted: Callable[[Any], bool] = lambda piece: True) -> Any:
        if self._end is not None:
            return None
        start, line = self._file.tell(), self._file.readline()
        with suppress(ValueError):  # A kill can cut a line short.
            if line.endswith(b"\n") and is_wanted(piece := json.loads(line)):
                return piece
        self._end = start
        return None

    def record(self, piece: Any) -> None:
        # The rest is dropped only now, so that a command that is refused harms nothing.
        if self._file.tell() != self._end:
            logging.getLogger("fovea_jax").warning(
                "The stopped run's settings or inputs differ from here on. Working afresh."
            )
            self._file.truncate(self._file.seek(self._end or 0))
        lines = [piece] if self._end else [self._header, piece]
        self._file.writelines(json.dumps(line).encode() + b"\n" for line in lines)
        self._file.flush()
        self._end = self._file.tell()

    def show(self, rows: Sequence[Row]) -> None:
        if rows and writes_files():
            if self._table is None:
                self._table = TableWriter(self._partial_table, self._columns or [*rows[0]])
            self._table.write(rows)
            os.utime(self._file.name)  # A partial table newer than its journal has been edited.

    def close(self) -> None:
        self._file.close()
        if self._table:
            self._table.close()


def partial_path(table: Path) -> Path:
    """Where the finished rows of a table lie until it is whole."""
    return table.with_name(f"{table.stem}.partial{table.suffix}")


def _is_users(partial_table: Path, journal: Path) -> bool:
    if not os.path.lexists(partial_table):
        return False
    return not journal.exists() or partial_table.lstat().st_mtime_ns > journal.stat().st_mtime_ns


@contextmanager
def open_journal(
    table: Path, identity: Any, *, columns: Sequence[str] | None = None
) -> Iterator[Journal]:
    """The journal of the job that will write `table`. A job of another `identity` starts afresh.

    If the block ends well, the journal and the partial table are deleted. The caller holds the lock
    on `table`.
    """
    path, partial_table = table.with_name(f".{table.name}.journal"), partial_path(table)
    header = json.loads(json.dumps({"format": FORMAT, "job": identity}, default=str))
    finished = False

    def delete_unless_needed() -> None:
        if writes_files() and (finished or not path.stat().st_size):
            partial_table.unlink(missing_ok=True)
            path.unlink()

    with failing_together():
        if writes_files() and _is_users(partial_table, path):
            raise FoveaError(
                f"{partial_table} would be replaced, but this command did not write it, or it "
                "has been changed since. Choose another output, or move that file away."
            )
        file: BinaryIO = path.open("a+b") if writes_files() else io.BytesIO()
    file.seek(0)
    if jax.process_count() > 1:  # Every process must skip the same work.
        content = bytes_from_writer(file.read())
        file = file if writes_files() else io.BytesIO(content)
        file.seek(0)
    journal = _FileJournal(file, header, partial_table, columns)
    with cleaning_up(delete_unless_needed), closing(journal):
        yield journal
        finished = True
