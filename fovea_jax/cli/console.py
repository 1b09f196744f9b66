"""Progress bars and printed tables."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
import rich.table
from rich.console import Console
from rich.text import Text

from fovea_jax.devices import writes_files
from fovea_jax.evaluation.statistics import Table
from fovea_jax.progress import Progress

PERCENTAGES = ("accuracy", "share", "low", "high", "located", "paper")


class _Rate(rich.progress.ProgressColumn):
    def render(self, task: rich.progress.Task) -> Text:
        speed = task.finished_speed or task.speed
        return Text(f"{speed:,.1f}/s" if speed else "")


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # `sys.stderr` is looked up now, since the progress bars stand in for it while they show.
        print(f"fovea: {record.getMessage()}", file=sys.stderr)


@contextmanager
def printing_log() -> Iterator[None]:
    """Print the package's notes and warnings."""
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # A damaged file gets our own message.
    logger, printer = logging.getLogger("fovea_jax"), _Printer()
    logger.setLevel(logging.INFO)
    logger.addHandler(printer)
    try:
        yield
    finally:
        logger.removeHandler(printer)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each job, with its rate and time left. In a log, a line at each tenth."""
    console = Console(stderr=True, quiet=not writes_files())
    bars = rich.progress.Progress(
        "{task.description}",
        rich.progress.BarColumn(20),
        rich.progress.MofNCompleteColumn(),
        _Rate(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
        "{task.fields[note]}",
        console=console,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
    tasks: dict[str, rich.progress.Task] = {}

    def report(name: str, done: int, total: int, note: str) -> None:
        if name not in tasks:
            bars.add_task(name, total=total, completed=done, note=note)
            tasks[name] = bars.tasks[-1]
        task = tasks[name]
        if done < task.completed:  # A sweep runs each stage again.
            bars.reset(task.id, total=total, note=note)
        new_tenth = 10 * done // total > 10 * task.completed // total
        bars.update(task.id, completed=done, total=total, note=note)
        if new_tenth and not console.is_terminal:
            console.print(bars.make_tasks_table([task]))

    with bars:
        yield report


def print_table(table: Table) -> None:
    """Print rows, with proportions as percentages."""
    names = [name for name in table[0] if any(row[name] is not None for row in table)]
    headings = ((f"{n}_%" if n in PERCENTAGES else n).replace("_", "\n") for n in names)
    shown = rich.table.Table(*headings, box=None, pad_edge=False, padding=(0, 1, 0, 0))

    def cell(name: str, value: object) -> Text:
        if isinstance(value, float):
            return Text(f"{100 * value:.1f}" if name in PERCENTAGES else f"{value:.3g}")
        return Text("" if value is None else str(value))

    for row in table:
        shown.add_row(*(cell(name, row[name]) for name in names))
    Console(quiet=not writes_files()).print(shown)
