"""Each command, as calls to the library."""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from fovea_jax.agents.controls import with_control
from fovea_jax.agents.model import Model
from fovea_jax.cli.arguments import Command, Demo, Evaluate, Search, Train
from fovea_jax.cli.console import print_table, progress_bars
from fovea_jax.config import Config, RetinotopicConfig, override
from fovea_jax.data.download import cache_folder
from fovea_jax.data.images import find_inputs, with_channels
from fovea_jax.data.load import Data, load_data
from fovea_jax.data.scenes import Scenes
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.classification import evaluate_classifier, pictures_for
from fovea_jax.evaluation.pictures import search_inputs
from fovea_jax.evaluation.searches import displays_for, evaluate
from fovea_jax.evaluation.several import evaluate_many
from fovea_jax.evaluation.statistics import Row, Table
from fovea_jax.progress import Progress
from fovea_jax.report.tables import SEARCH_COLUMNS, search_rows, write_csv
from fovea_jax.storage.models import load_model


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise FoveaError(f"Cannot write in {folder} ({error.strerror}). Choose another.") from None


def _model(command: Evaluate | Search) -> Model:
    model = load_model(command.model)
    return model if command.confidence is None else model.with_confidence(command.confidence)


def _train(command: Train, config: Config) -> None:
    from fovea_jax.training.train import train

    with progress_bars() as progress:
        train(config, command.out, progress=progress)
    print(f"The model is trained. Next: fovea evaluate --model {command.out.resolve()}")


def _test_data(command: Evaluate, model: Model) -> Data:
    named = {"data": command.data, "backgrounds": command.backgrounds}
    config = override(model.config, {name: v for name, v in named.items() if v is not None})
    others = "all" if command.backgrounds else None
    return load_data(config, command.split, channels=model.channels, background_split=others)


def _evaluate_classifier(command: Evaluate, model: Model, data: Any, progress: Progress) -> Table:
    from fovea_jax.report.evaluation import write_classification

    if command.contrasts or command.eccentricities or command.size:
        raise FoveaError("--contrasts, --eccentricities and --size are for search agents.")
    table = evaluate_classifier(
        model,
        data,
        trials=command.trials,
        saccades=command.saccades,
        transformed=not command.fixed_only,
        seed=command.seed,
        progress=progress,
    )
    source = pictures_for(model, data)
    return write_classification(table, model, source, command.out, pictures=command.pictures)


def _evaluate_search(command: Evaluate, model: Model, data: Data, progress: Progress) -> Table:
    from fovea_jax.report.evaluation import write_evaluation

    if command.size and isinstance(data, Scenes):
        raise FoveaError("Real scenes have their own size: leave out --size.")
    shared = {
        "trials": 1000 if command.trials is None else command.trials,
        "contrasts": command.contrasts,
        "seed": command.seed,
        "progress": progress,
    }
    if command.targets != 1:
        several = evaluate_many(model, data, targets=command.targets, **shared)
        write_csv(several, command.out / "targets.csv")
        print_table(several)
    evaluation = evaluate(
        model,
        data,
        eccentricities=command.eccentricities,
        saccades=3 if command.saccades is None else command.saccades,
        stopping=not command.fixed_only,
        **shared,
    )
    displays = displays_for(model, data)
    return write_evaluation(evaluation, model, displays, command.out, pictures=command.pictures)


def _evaluate(command: Evaluate) -> None:
    model = _model(command)
    classifier = isinstance(model.config, RetinotopicConfig)
    if command.targets != 1:
        model.require_belief("Several targets")
    if command.backgrounds and not classifier:
        # Blind controls keep to the disc, if the model's config says that there is one.
        model = model.replace(config=override(model.config, {"backgrounds": command.backgrounds}))
    if command.size is not None and not classifier:
        square = {"width": command.size, "height": command.size, "disc": False}
        model = model.replace(config=override(model.config, {"display": square}))
    if command.control:
        model = with_control(model, command.control)
    data = _test_data(command, model)
    _check_writable(command.out)
    with progress_bars() as progress:
        measure = _evaluate_classifier if classifier else _evaluate_search
        summary = measure(command, model, data, progress)
    print_table(summary)
    print(f"The tables and figures are in {command.out}")


def _search(command: Search) -> None:
    if command.out.suffix.lower() != ".csv" or command.out.is_dir():
        raise FoveaError(f"--out must name a .csv file, not {command.out}.")
    if not command.inputs:
        raise FoveaError("Name at least one picture, folder or .npy stack to search.")
    total, inputs = find_inputs(command.inputs)
    model = _model(command)
    for folder in filter(None, (command.out.parent, command.draw)):
        _check_writable(folder)
    entries, inputs = itertools.tee(inputs)
    results = search_inputs(
        model,
        inputs,
        saccades=command.saccades,
        cue=command.cue,
        many=command.all,
        seed=command.seed,
    )
    unreadable = 0

    def rows(progress: Progress) -> Iterator[Row]:
        nonlocal unreadable
        for done, (result, entry) in enumerate(zip(results, entries, strict=True), 1):
            if result.error:
                unreadable += 1
                place = f"[{result.position}]" * result.source.lower().endswith(".npy")
                print(f"fovea: {result.source}{place}: {result.error}.", file=sys.stderr)
            elif command.draw:
                from fovea_jax.report.style import save_figure
                from fovea_jax.report.trials import scanpath_figure

                figure = scanpath_figure(with_channels(entry.read(), 3), result)
                save_figure(figure, command.draw / f"{done}-{Path(result.source).stem[:99]}.png")
            if done % 16 == 0 or done == total:
                progress("search", done, total, "")
            yield from search_rows(result)

    with progress_bars() as progress:
        write_csv(rows(progress), command.out, columns=SEARCH_COLUMNS)
    if unreadable:
        raise FoveaError(f"{unreadable} of {total} were unreadable. Every row is in {command.out}.")
    print(f"Searched {total:,}. The results are in {command.out}")


def run(command: Command, config: Config | None) -> None:
    """Carry out a command."""
    if jax.config.jax_compilation_cache_dir is None:  # pyright: ignore[reportAttributeAccessIssue]
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    match command:
        case Demo(out, model, trials):
            _evaluate(Evaluate(model, out, data="sample", trials=trials))
        case Train():
            assert config is not None
            _train(command, config)
        case Evaluate():
            _evaluate(command)
        case Search():
            _search(command)
