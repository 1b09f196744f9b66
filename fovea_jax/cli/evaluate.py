"""`fovea evaluate`."""

import dataclasses
from typing import Any

from fovea_jax.cli.arguments import Evaluate
from fovea_jax.cli.common import chosen_model
from fovea_jax.cli.console import print_table, progress_bars
from fovea_jax.config import override
from fovea_jax.data.load import Data, load_data
from fovea_jax.data.scenes import Scenes
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.searches import displays_for, evaluate
from fovea_jax.evaluation.several import evaluate_many
from fovea_jax.evaluation.statistics import Table
from fovea_jax.models.model import Model
from fovea_jax.models.retinotopic.config import RetinotopicConfig
from fovea_jax.models.retinotopic.evaluation import evaluate_classifier, pictures_for
from fovea_jax.progress import Progress
from fovea_jax.report.evaluation import write_classification, write_evaluation
from fovea_jax.report.tables import write_csv
from fovea_jax.storage.files import check_writable
from fovea_jax.wrappers.controls import with_control


def _test_data(command: Evaluate, model: Model) -> Data:
    named = {"data": command.data, "backgrounds": command.backgrounds}
    config = override(model.config, {name: v for name, v in named.items() if v is not None})
    others = "all" if command.backgrounds else None
    return load_data(config, command.split, channels=model.channels, background_split=others)


def _evaluate_classifier(command: Evaluate, model: Model, data: Any, progress: Progress) -> Table:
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


def run_evaluate(command: Evaluate) -> None:
    """Measure, write and print."""
    model = chosen_model(command)
    classifier = isinstance(model.config, RetinotopicConfig)
    if command.targets != 1:
        model.require(many=True)
    if command.backgrounds and not classifier:
        # Blind controls keep to the disc, if the model's config says that there is one.
        model = dataclasses.replace(
            model, config=override(model.config, {"backgrounds": command.backgrounds})
        )
    if command.size is not None and not classifier:
        square = {"width": command.size, "height": command.size, "disc": False}
        model = model.replace(config=override(model.config, {"display": square}))
    if command.control:
        model = with_control(model, command.control)
    data = _test_data(command, model)
    check_writable(command.out)
    with progress_bars() as progress:
        measure = _evaluate_classifier if classifier else _evaluate_search
        summary = measure(command, model, data, progress)
    print_table(summary)
    print(f"The tables and figures are in {command.out}")
