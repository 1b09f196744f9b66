"""An evaluation as a folder of tables and figures."""

from pathlib import Path
from statistics import fmean
from typing import Any

from fovea_jax.config import DisplayConfig
from fovea_jax.data.datasets import DIGITS
from fovea_jax.evaluation.searches import Evaluation, published_accuracy
from fovea_jax.evaluation.sources import with_factor
from fovea_jax.evaluation.statistics import Table
from fovea_jax.models.model import Model
from fovea_jax.report.accuracy import (
    contrast_figure,
    saccades_figure,
    summary_figure,
)
from fovea_jax.report.style import save_figure
from fovea_jax.report.tables import write_csv
from fovea_jax.report.trials import trial_figure
from fovea_jax.stimuli.base import Source
from fovea_jax.stimuli.displays import ClutterDisplays

LOOKS_DRAWN = 4


def comparable(displays: Source) -> Table:
    """The published accuracies, if they were measured on displays like these."""
    if not isinstance(displays, ClutterDisplays) or displays.data.masks is not None:
        return []
    paper, own = DisplayConfig(), displays.config
    shown = ("width", "height", "disc", "noise", "frequency", "bandwidth", "mixing", "max_offset")
    same = all(getattr(own, name) == getattr(paper, name) for name in shown)
    return published_accuracy() if same and displays.data.classes == DIGITS else []


def beside_published(evaluation: Evaluation, published: Table) -> Table:
    """The summary, with the paper's mean over the same eccentricities where it has them all."""
    radii = {row["eccentricity"] for row in evaluation.accuracy}
    table = []
    for row in evaluation.summary:
        cell = row["contrast"], row["saccades"]
        values = [
            p["accuracy"]
            for p in published
            if (p["contrast"], p["saccades"]) == cell and p["eccentricity"] in radii
        ]
        table.append(row | {"paper": fmean(values) if len(values) == len(radii) else None})
    return table


def write_evaluation(
    evaluation: Evaluation, model: Model, displays: Any, out: Path, *, pictures: int
) -> Table:
    """Write the tables, Figures 4 and 5, and pictures of trials. Return the summary as written."""
    table, published = evaluation.accuracy, comparable(displays)
    summary = beside_published(evaluation, published)
    write_csv(table, out / "accuracy.csv")
    write_csv(summary, out / "summary.csv")
    save_figure(summary_figure(summary), out / "saccades.png")
    radii = [row["eccentricity"] for row in table]
    contrasts = list(dict.fromkeys(row["contrast"] for row in table))
    if None not in radii:
        displays = with_factor(displays, "eccentricity", max(radii))
    if None not in radii + contrasts:
        save_figure(contrast_figure(table, published), out / "figure4.png")
        save_figure(saccades_figure(table, published), out / "figure5.png")
    saccades = min(LOOKS_DRAWN - 1, max(row["saccades"] for row in table))
    for index in range(pictures):
        source = with_factor(displays, "contrast", contrasts[index % len(contrasts)])
        figure = trial_figure(model, source, index=index, saccades=saccades)
        save_figure(figure, out / f"trial{index + 1}.png")
    return summary
