"""The first paper's Figures 4 and 5B for any shipped searcher, over the published values."""

from collections.abc import Iterator

from fovea_jax.data.datasets import Dataset
from fovea_jax.evaluation.searches import evaluate, published_accuracy
from fovea_jax.evaluation.statistics import Table
from fovea_jax.progress import Progress
from fovea_jax.report.accuracy import contrast_figure, saccades_figure
from fovea_jax.report.style import Plate
from fovea_jax.storage.models import load_model

FACTORS = ("contrast", "eccentricity", "saccades")


def accuracy_plates(
    name: str, digits: Dataset, *, trials: int, progress: Progress, suffix: str = ""
) -> Iterator[Plate]:
    """Evaluate the shipped model `name`, and draw both figures."""
    evaluation = evaluate(
        load_model(name), digits, trials=trials, stopping=False, progress=progress
    )
    published = published_accuracy()
    theirs = {tuple(row[factor] for factor in FACTORS): row["accuracy"] for row in published}
    table: Table = [
        row | {"published": theirs.get(tuple(row[factor] for factor in FACTORS))}
        for row in evaluation.accuracy
    ]
    legend = f"Bars are the {name} model; dots are published."
    figure, rows = contrast_figure(table, published), [r for r in table if r["saccades"] <= 1]
    yield Plate(f"figure4{suffix}", f"Contrast and eccentricity. {legend}", figure, rows)
    figure, rows = saccades_figure(table, published), [r for r in table if r["contrast"] == 0.7]
    yield Plate(f"figure5b{suffix}", f"More saccades. {legend}", figure, rows)
