"""`fovea evaluate`."""

from functools import partial
from pathlib import Path

from fovea_jax.cli.arguments import Evaluate
from fovea_jax.cli.common import (
    chosen_model,
    chosen_source,
    controlled,
    job_identity,
    with_test_settings,
)
from fovea_jax.cli.console import print_table, progress_bars
from fovea_jax.data.load import load_data
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import check_saccades
from fovea_jax.evaluation.plan import Plan
from fovea_jax.evaluation.searches import evaluate
from fovea_jax.evaluation.several import evaluate_many
from fovea_jax.evaluation.sources import cells_for, check_subject
from fovea_jax.evaluation.statistics import Table
from fovea_jax.models.model import Model
from fovea_jax.report.evaluation import write_evaluation
from fovea_jax.report.tables import write_csv
from fovea_jax.stimuli.base import Source
from fovea_jax.storage.journal import open_journal
from fovea_jax.storage.outputs import open_outputs

TRIALS, SACCADES = 1000, 3
FILES = ("accuracy.csv", "summary.csv", "figure[45].png", "saccades.png", "trial[0-9]*.png")


def _tested_model(command: Evaluate) -> Model:
    """The model, under a config that describes the test, and with any control in place."""
    changes: dict = {"data": command.data, "backgrounds": command.backgrounds}
    model = with_test_settings(chosen_model(command), changes)
    if command.size is not None:
        if command.task or model.config.has_table or not hasattr(model.config, "display"):
            raise FoveaError("These displays have a size of their own: leave out --size.")
        square = {"width": command.size, "height": command.size, "disc": False}
        model = with_test_settings(model, {"display": square})
    return controlled(model, command.control, own_displays=not command.task)


def _report_searches(
    model: Model, source: Source, plan: Plan, out: Path, command: Evaluate
) -> Table:
    shared = {
        "trials": TRIALS if plan.trials is None else plan.trials,
        "contrasts": plan.contrasts,
        "target_size": None if command.any_size else "known",
        "seed": plan.seed,
        "progress": plan.progress,
        "journal": plan.journal,
    }
    if command.targets != 1:
        # A mistake in what is measured second is refused before the first.
        check_saccades(plan.saccades)
        cells_for(source, plan.contrasts, plan.eccentricities)
        several = evaluate_many(model, source, targets=command.targets, **shared)
        write_csv(several, out / "targets.csv")
        print_table(several)
    evaluation = evaluate(
        model,
        source,
        eccentricities=plan.eccentricities,
        saccades=SACCADES if plan.saccades is None else plan.saccades,
        stopping=not plan.fixed_only,
        **shared,
    )
    return write_evaluation(evaluation, model, source, out, pictures=plan.pictures)


def run_evaluate(command: Evaluate) -> None:
    """Measure, write and print."""
    model = _tested_model(command)
    model.require(many=command.targets != 1)
    backgrounds = "all" if command.backgrounds else None
    load = partial(load_data, model.config, command.split, channels=model.channels)
    source = chosen_source(command, model, partial(load, background_split=backgrounds))
    check_subject(model, source)
    files = [*(model.recipe.report_files or FILES)]
    if command.targets != 1:
        files.append("targets.csv")
    identity = job_identity(command, model, source)
    with (
        open_outputs(command.out, "evaluate", files, inputs=[model.config.data]) as outputs,
        open_journal(command.out / "accuracy.csv", identity) as journal,
        outputs.adding(clear=True) as folder,
        progress_bars() as progress,
    ):
        flags = {name: getattr(command, name) for name in Plan._fields if hasattr(command, name)}
        plan = Plan(**flags, progress=progress, journal=journal)
        summary = model.recipe.report(model, source, plan, folder)
        if summary is None:
            summary = _report_searches(model, source, plan, folder, command)
    print_table(summary)
    print(f"The tables and figures are in {command.out}")
