"""`fovea search`."""

import functools
import glob
import itertools
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from fovea_jax.cli.arguments import Search
from fovea_jax.cli.common import chosen_model, controlled, job_identity
from fovea_jax.cli.console import progress_bars
from fovea_jax.data.inputs import Input
from fovea_jax.data.scanpaths import Scanpath
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.pictures import PictureSearch, Result, Target, users_inputs
from fovea_jax.evaluation.statistics import Row
from fovea_jax.programs import briefly
from fovea_jax.progress import Progress
from fovea_jax.report.detections import CocoNumbers, write_detections
from fovea_jax.report.scanpaths import MULTIMATCH_INDEX, write_scanpaths
from fovea_jax.report.tables import SEARCH_COLUMNS, search_rows, write_csv
from fovea_jax.storage.journal import Journal, open_journal, partial_path
from fovea_jax.storage.outputs import Outputs, open_outputs

LONGEST_STEM = 60  # Of a picture's name, in that of its drawing.
FEW_PICTURES = 8  # Searching these takes less time than optimising the program would.
log = logging.getLogger("fovea_jax")


def _check_flags(command: Search) -> None:
    if not command.inputs:
        raise FoveaError("Name at least one picture, folder or .npy stack to search.")
    if command.out.suffix.lower() != ".csv" or command.out.is_dir():
        raise FoveaError(f"--out must name a .csv file, not {command.out}.")
    if command.animate and not command.draw:
        raise FoveaError("--animate needs a folder: add --draw DIR.")
    path, form = command.scanpaths, command.scanpath_form
    if path is None and form != "csv":
        raise FoveaError("--scanpath-form needs a place to write: add --scanpaths PATH.")
    tables = {command.out.resolve(), partial_path(command.out).resolve()}
    if path is not None:
        suffix = {"csv": ".csv", "pymovements": ".csv", "multimatch": ""}.get(form, ".json")
        clashes = tables & {path.resolve(), path.resolve() / MULTIMATCH_INDEX}
        if path.suffix.lower() != suffix or clashes:
            kind = f"{suffix} file" if suffix else "folder"
            raise FoveaError(f"For {form}, --scanpaths must name a {kind} of its own, not {path}.")
        tables |= {path.resolve()} if suffix else set()
    if command.annotations and not command.detections:
        raise FoveaError("--annotations needs a place to write: add --detections FILE.json.")
    if boxes := command.detections:
        others = tables | {(command.annotations or command.out).resolve()}
        if boxes.suffix.lower() != ".json" or boxes.is_dir() or boxes.resolve() in others:
            raise FoveaError(f"--detections must name a .json file of its own, not {boxes}.")
        tables.add(boxes.resolve())
    if command.draw and tables & {command.draw.resolve(), *command.draw.resolve().parents}:
        raise FoveaError(f"--draw must name a folder, but {command.draw} is to be a table.")


def _check_inputs_exist(paths: Sequence[Path]) -> None:
    """Name the missing pictures now. They keep their rows, unless there is no other to search."""
    missing = [path for path in paths if not path.exists()]
    if len(missing) == len(paths):
        raise FoveaError(f"There is no file or folder {missing[0]}. Check its name.")
    for path in missing:
        log.warning("There is no file or folder %s. Its row will say unreadable.", path)


def _drawing_names(command: Search, inputs: Sequence[Input]) -> list[str]:
    suffix = "gif" if command.animate else "png"
    return [
        f"{number}-{Path(entry.source).stem[:LONGEST_STEM]}.{suffix}"
        for number, entry in enumerate(inputs, 1)
    ]


def _draw(entry: Input, result: Result, name: str, drawings: Outputs) -> None:
    from fovea_jax.report.style import save_figure
    from fovea_jax.report.trials import save_animation, scanpath_figure

    with drawings.adding() as folder:
        if name.endswith(".gif"):
            save_animation(entry.read(), result, folder / name)
        else:
            save_figure(scanpath_figure(entry.read(), result), folder / name)


@functools.lru_cache(maxsize=1)
def _stamp(source: str) -> list | None:
    """What tells that a file is still the one that was searched."""
    try:
        about = Path(source).stat()
    except OSError:
        return None
    return [about.st_size, about.st_mtime_ns]


def _identities(inputs: Sequence[Input]) -> list[list]:
    return [[entry.name, _stamp(entry.source)] for entry in inputs]


def _to_json(result: Result) -> list:
    return [field.tolist() if isinstance(field, np.ndarray) else field for field in result]


def _from_json(fields: list) -> Result:
    result = Result(*fields)
    lists = {"scanpath": result.scanpath, "zooms": result.zooms}
    arrays = {name: np.array(value, np.float32) for name, value in lists.items() if value}
    return result._replace(targets=tuple(Target(*t) for t in result.targets), **arrays)


def _batches_of_results(
    search: PictureSearch,
    inputs: list[Input],
    journal: Journal,
    drawings: Outputs | None,
    names: list[str],
) -> Iterator[list[Result]]:
    """What a stopped run finished, as far as its pictures are unchanged, and then the rest."""
    done = 0

    def is_unchanged(piece: Any) -> bool:
        return piece["inputs"] == _identities(inputs[done : done + len(piece["inputs"])])

    while piece := journal.recall(is_unchanged):
        yield [*map(_from_json, piece["results"])]
        done += len(piece["results"])
    batches, first_new = search.run(inputs[done:]), done
    if drawings:  # Drawing is slow, so each picture is a piece of its own.
        batches = ([result] for result in itertools.chain.from_iterable(batches))
    for results in batches:
        if drawings and done == first_new:
            drawings.clear(keep=names[:done])
        if drawings and not results[0].error:
            _draw(inputs[done], results[0], names[done], drawings)
        identities = _identities(inputs[done : done + len(results)])
        journal.record({"inputs": identities, "results": [*map(_to_json, results)]})
        yield results
        done += len(results)


class _Collector:
    """Turns results into rows, and keeps what the end of the command needs."""

    def __init__(self, command: Search, inputs: list[Input], progress: Progress) -> None:
        self.command, self.inputs, self.progress = command, inputs, progress
        self.done = self.unreadable = 0
        self.scanpaths: list[Scanpath] = []
        self.boxes: list[Result] = []

    def rows(self, batches: Iterator[list[Result]], journal: Journal) -> Iterator[Row]:
        for results in batches:
            for result in results:
                self._note(self.inputs[self.done].name, result)
                self.done += 1
            rows = [row for result in results for row in search_rows(result)]
            journal.show(rows)
            self.progress("search", self.done, len(self.inputs), "")
            yield from rows

    def _note(self, name: str, result: Result) -> None:
        if self.command.detections:
            self.boxes.append(result._replace(scanpath=None, zooms=None))
        if result.scanpath is None:
            self.unreadable += 1
            log.warning("%s: %s.", name, result.error)
        elif self.command.scanpaths:
            self.scanpaths.append(Scanpath(name, result.scanpath, task=self.command.cue or ""))


def run_search(command: Search) -> None:
    """Search, and keep each row as it comes."""
    _check_flags(command)
    model = controlled(chosen_model(command), command.control, own_displays=False)
    search = PictureSearch(
        model,
        saccades=command.saccades,
        cue=command.cue,
        many=command.all,
        target_size=command.target_size or None,
        seed=command.seed,
    )
    _check_inputs_exist(command.inputs)
    inputs = list(users_inputs(command.inputs, bits=command.bits))
    _stamp.cache_clear()
    sources, out, paths = {entry.source for entry in inputs}, command.out, command.scanpaths
    names = _drawing_names(command, inputs) if command.draw else []
    if (boxes := command.detections) and not model.abilities.zooms:
        raise FoveaError("This model gives no boxes. Use one that does, such as photo or belief.")
    if command.annotations:
        CocoNumbers(command.annotations).check(
            sources, [command.cue] if command.cue else model.classes
        )

    with ExitStack() as stack:

        def claim(folder: Path, owner: str, patterns: Sequence[str]) -> Outputs:
            return stack.enter_context(open_outputs(folder, owner, patterns, inputs=sources))

        table, export, drawings = claim(out.parent, out.name, [glob.escape(out.name)]), None, None
        is_folder = command.scanpath_form == "multimatch"
        if paths and is_folder:
            export = claim(paths, "scanpaths", [MULTIMATCH_INDEX, "trial[0-9]*.tsv"])
        elif paths:
            export = claim(paths.parent, paths.name, [glob.escape(paths.name)])
        detections = boxes and claim(boxes.parent, boxes.name, [glob.escape(boxes.name)])
        if command.draw:
            drawings = claim(command.draw, "drawings", [])
            drawings.check_names(names)
        identity = job_identity(command, model)
        journal = stack.enter_context(open_journal(out, identity, columns=SEARCH_COLUMNS))

        is_brief = len(inputs) <= FEW_PICTURES and not model.recipe.takes_examples
        with table.adding(clear=True) as folder, progress_bars() as progress, briefly(is_brief):
            collector = _Collector(command, inputs, progress)
            batches = _batches_of_results(search, inputs, journal, drawings, names)
            write_csv(collector.rows(batches, journal), folder / out.name, columns=SEARCH_COLUMNS)
        if paths and export:
            with export.adding(clear=True) as folder:
                target = folder if is_folder else folder / paths.name
                write_scanpaths(collector.scanpaths, target, form=command.scanpath_form)
        if boxes and detections:
            with detections.adding(clear=True) as folder:
                target, numbers = folder / boxes.name, command.annotations
                write_detections(collector.boxes, target, annotations=numbers)
    if collector.unreadable:
        raise FoveaError(
            f"{collector.unreadable} of {len(inputs)} were unreadable. Every row is in {out}."
        )
    print(f"Searched {len(inputs):,}. The results are in {out}")
