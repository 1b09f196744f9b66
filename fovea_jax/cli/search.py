"""`fovea search`."""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

from fovea_jax.cli.arguments import Search
from fovea_jax.cli.common import chosen_model
from fovea_jax.cli.console import progress_bars
from fovea_jax.data.images import Input, find_inputs
from fovea_jax.data.scanpaths import Scanpath
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.pictures import Result, search_inputs
from fovea_jax.evaluation.statistics import Row
from fovea_jax.progress import Progress
from fovea_jax.report.scanpaths import MULTIMATCH_INDEX, write_scanpaths
from fovea_jax.report.tables import SEARCH_COLUMNS, search_rows, write_csv
from fovea_jax.storage.files import check_writable


def _name(result: Result) -> str:
    return result.source + f"[{result.position}]" * result.source.lower().endswith(".npy")


def _draw(entry: Input, result: Result, folder: Path, number: int, *, animate: bool) -> None:
    from fovea_jax.report.style import save_figure
    from fovea_jax.report.trials import save_animation, scanpath_figure

    name = f"{number}-{Path(result.source).stem[:60]}"
    if animate:
        save_animation(entry.read(), result, folder / f"{name}.gif")
    else:
        save_figure(scanpath_figure(entry.read(), result), folder / f"{name}.png")


def _check_outputs(command: Search) -> None:
    if command.out.suffix.lower() != ".csv" or command.out.is_dir():
        raise FoveaError(f"--out must name a .csv file, not {command.out}.")
    if command.animate and not command.draw:
        raise FoveaError("--animate needs a folder: add --draw DIR.")
    path, form = command.scanpaths, command.scanpath_form
    suffix = {"csv": ".csv", "pymovements": ".csv", "multimatch": ""}.get(form, ".json")
    written = [path.resolve(), path.resolve() / MULTIMATCH_INDEX] if path else []
    if path and (path.suffix.lower() != suffix or command.out.resolve() in written):
        kind = f"{suffix} file" if suffix else "folder"
        raise FoveaError(f"For {form}, --scanpaths must name a {kind} of its own, not {path}.")
    if not path and form != "csv":
        raise FoveaError("--scanpath-form needs a place to write: add --scanpaths PATH.")


def run_search(command: Search) -> None:
    """Search, and write each row as it comes."""
    _check_outputs(command)
    if not command.inputs:
        raise FoveaError("Name at least one picture, folder or .npy stack to search.")
    total, inputs = find_inputs(command.inputs)
    model = chosen_model(command)
    beside = command.scanpaths and command.scanpaths.parent
    for folder in filter(None, (command.out.parent, command.draw, beside)):
        check_writable(folder)
    entries, inputs = itertools.tee(inputs)
    results = search_inputs(
        model,
        inputs,
        saccades=command.saccades,
        cue=command.cue,
        many=command.all,
        seed=command.seed,
    )
    unreadable, scanpaths = 0, []

    def rows(progress: Progress) -> Iterator[Row]:
        nonlocal unreadable
        for done, (result, entry) in enumerate(zip(results, entries, strict=True), 1):
            if result.error:
                unreadable += 1
                print(f"fovea: {_name(result)}: {result.error}.", file=sys.stderr)
            elif command.draw:
                _draw(entry, result, command.draw, done, animate=command.animate)
            if command.scanpaths and result.scanpath is not None:
                scanpaths.append(Scanpath(_name(result), result.scanpath, task=command.cue or ""))
            if done % 16 == 0 or done == total:
                progress("search", done, total, "")
            yield from search_rows(result)

    with progress_bars() as progress:
        write_csv(rows(progress), command.out, columns=SEARCH_COLUMNS)
    if command.scanpaths:
        write_scanpaths(scanpaths, command.scanpaths, form=command.scanpath_form)
    if unreadable:
        raise FoveaError(f"{unreadable} of {total} were unreadable. Every row is in {command.out}.")
    print(f"Searched {total:,}. The results are in {command.out}")
