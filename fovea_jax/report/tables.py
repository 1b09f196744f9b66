"""Tables as CSV files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path

from fovea_jax.evaluation.pictures import Result
from fovea_jax.evaluation.statistics import Row
from fovea_jax.storage.files import replacing
from fovea_jax.storage.tables import TableWriter

SEARCH_COLUMNS = (
    *("source", "index", "status", "label", "confidence", "saccades"),
    *("x", "y", "width", "height", "presence"),
)


def write_csv(
    rows: Iterable[Row], path: str | PathLike[str], *, columns: Sequence[str] | None = None
) -> None:
    """Write rows as UTF-8. With `columns`, they are streamed; the file appears when it is whole."""
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(name for row in rows for name in row))
    with replacing(Path(path)) as scratch, closing(TableWriter(scratch, columns)) as table:
        table.write(rows)


def search_rows(result: Result) -> Iterator[Row]:
    """A row for each target found, or one that says why there is none."""
    row = {"source": result.source, "index": result.position, "status": result.status}
    if result.scanpath is not None:
        row |= {"saccades": len(result.scanpath) - 1, "presence": result.presence}
    for target in result.targets:
        lengths = {name: getattr(target, name) for name in ("x", "y", "width", "height")}
        box = {name: round(value, 2) for name, value in lengths.items() if value is not None}
        yield row | {"label": target.label, "confidence": target.confidence} | box
    if not result.targets:
        yield row | {"confidence": result.absence}
