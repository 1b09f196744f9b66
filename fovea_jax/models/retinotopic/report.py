"""What `fovea evaluate` measures and writes for RetinotopicNet."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.plan import Plan
from fovea_jax.evaluation.statistics import Table
from fovea_jax.models.model import Model
from fovea_jax.models.retinotopic.evaluation import evaluate_classifier
from fovea_jax.report.accuracy import draw_accuracy
from fovea_jax.report.looks import record_trial
from fovea_jax.report.style import legend_below, panels, save_figure
from fovea_jax.report.tables import write_csv
from fovea_jax.report.trials import patches_figure
from fovea_jax.stimuli.base import Source

MOST_SACCADES_DRAWN = 8


def transformation_figure(tables: Mapping[str, Table]) -> Figure:
    """Some named classifiers' accuracy against saccades, rotation and scale."""
    meanings = {"rotation": "rotation (degrees)", "scale": "scale (times)"}
    present = {row["condition"] for table in tables.values() for row in table}
    conditions = [name for name in meanings if name in present]
    figure, (grid,) = panels(1, 1 + len(conditions), size=(3.9, 3.2), sharey=True)
    for index, (name, table) in enumerate(tables.items()):
        plain = [row for row in table if row["condition"] == "plain"]
        draw_accuracy(grid[0], plain, "saccades", "saccades", index, name)
        last = [row for row in table if row["saccades"] == table[-1]["saccades"]]
        for axes, condition in zip(grid[1:], conditions, strict=True):
            rows = [row for row in last if row["condition"] == condition]
            draw_accuracy(axes, rows, "value", meanings[condition], index, name)
    legend_below(figure)
    return figure


def _write_classification(
    table: Table, model: Model, source: Source, out: Path, *, pictures: int
) -> Table:
    """Write a classifier's table and figures. Return the plain rows, and each condition's worst."""
    write_csv(table, out / "accuracy.csv")
    save_figure(transformation_figure({"RetinotopicNet": table}), out / "accuracy.png")
    saccades = max(row["saccades"] for row in table)
    if pictures > 0:
        record = partial(
            record_trial, model, source, saccades=min(saccades, MOST_SACCADES_DRAWN), seed=0
        )
        figure = patches_figure(model, [record(index=index) for index in range(pictures)])
        save_figure(figure, out / "scanpaths.png")
    last = [row for row in table if row["saccades"] == saccades and row["condition"] != "plain"]
    worst = {row["condition"]: row for row in sorted(last, key=lambda row: -row["accuracy"])}
    return [row for row in table if row["condition"] == "plain"] + list(worst.values())


def report_classifier(model: Model, source: Source, plan: Plan, out: Path) -> Table:
    """Measure, write the files, and return the rows to print."""
    if plan.contrasts or plan.eccentricities:
        raise FoveaError("--contrasts and --eccentricities are for search agents.")
    table = evaluate_classifier(
        model,
        source,
        trials=plan.trials,
        saccades=plan.saccades,
        transformed=not plan.fixed_only,
        seed=plan.seed,
        progress=plan.progress,
        journal=plan.journal,
    )
    return _write_classification(table, model, source, out, pictures=plan.pictures)
