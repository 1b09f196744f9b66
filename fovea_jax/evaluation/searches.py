"""A search agent's accuracy by contrast, eccentricity and number of saccades."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import jax

from fovea_jax.config import DisplayConfig
from fovea_jax.data.load import Data
from fovea_jax.data.scenes import Scenes
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import run_trials
from fovea_jax.evaluation.statistics import Table, Tally
from fovea_jax.models.model import Model
from fovea_jax.models.retinotopic.config import RetinotopicConfig
from fovea_jax.progress import Progress, silent
from fovea_jax.stimuli.displays import ClutterDisplays
from fovea_jax.stimuli.scenes import SceneCrops, whole_scenes

CONTRASTS = (0.7, 0.5, 0.3)


class Evaluation(NamedTuple):
    """The tables that `evaluate` makes."""

    accuracy: Table
    """A row for each contrast, eccentricity and number of saccades."""
    summary: Table
    """The same over all eccentricities. `saccades` is `auto` where the agent stops by itself."""


def published_accuracy() -> Table:
    """The values behind Figures 4 and 5 of Daucé, Albiges and Perrinet (2020)."""
    text = (files("fovea_jax") / "assets/published_accuracy.csv").read_text()
    return [{k: float(v) for k, v in row.items()} for row in csv.DictReader(text.splitlines())]


def displays_for(
    model: Model, data: Data, display: DisplayConfig | None = None
) -> ClutterDisplays | SceneCrops:
    """Displays of `data` like those that a model was trained on, or like `display`."""
    if isinstance(model.config, RetinotopicConfig):
        raise FoveaError("This evaluation is for search agents: use `evaluate_classifier`.")
    data = model.relabelled(data)
    if isinstance(data, Scenes):
        return jax.device_put(whole_scenes(data))
    return jax.device_put(ClutterDisplays(data, display or model.config.display))


def contrasts_for(displays: ClutterDisplays, contrasts: Sequence[float]) -> list[float]:
    """The contrasts given; by default the paper's three for ink, and 1 for pasted pictures."""
    contrasts = [*contrasts] or (CONTRASTS if displays.data.masks is None else [1])
    if not all(0 <= contrast <= 1 for contrast in contrasts):
        raise FoveaError("All contrasts must be from 0 to 1.")
    return [*dict.fromkeys(map(float, contrasts))]


class Cell(NamedTuple):
    """One condition of an experiment."""

    contrast: float | str | None
    eccentricity: float | None
    source: Any
    stream: int
    """Cells that share it show the same targets in the same clutter."""


def cells_for(
    displays: ClutterDisplays, contrasts: Sequence, eccentricities: Sequence
) -> list[Cell]:
    """Each contrast at each eccentricity, then as many empty displays as one contrast has."""
    config, side = displays.config, displays.data.images.shape[1]
    limit = (min(config.width, config.height) - side) // 2
    nine = [min(config.max_offset, limit) * k / 9 for k in range(1, 10)]
    radii = [*dict.fromkeys(map(float, [*eccentricities] or (nine if displays.disc else [])))]
    if not all(0 <= radius <= limit for radius in radii):
        raise FoveaError(
            f"Eccentricities must be from 0 to {limit} pixels, or targets leave the display."
        )
    shown = [(c, displays.replace(contrast=c)) for c in contrasts_for(displays, contrasts)]
    return [
        Cell(contrast, radius and round(radius, 2), source.replace(eccentricity=radius), stream)
        for contrast, source in [*shown, ("empty", displays.replace(contrast=0.0, absent=1.0))]
        for stream, radius in enumerate(radii or [None])
    ]


def evaluate(
    model: Model,
    data: Data,
    *,
    trials: int = 1000,
    contrasts: Sequence[float] = (),
    eccentricities: Sequence[float] = (),
    saccades: int = 3,
    stopping: bool = True,
    display: DisplayConfig | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Score `trials` single rollouts in each cell, after 0 to `saccades` saccades.

    Eccentricities default to the paper's nine in a disc, and to anywhere in a rectangle.
    With `stopping`, the agent also stops by itself on the same displays, and on empty ones.
    Real scenes are one cell, in which each scene is searched at most once.
    """
    displays = displays_for(model, data, display)
    if isinstance(displays, ClutterDisplays):
        cells, real = cells_for(displays, contrasts, eccentricities), False
    elif len(contrasts) or len(eccentricities):
        raise FoveaError("Real scenes have no contrasts or eccentricities to choose.")
    else:
        cells, real = [Cell(None, None, displays, 0)], True
        trials = min(trials, len(displays.data.labels))
    jobs = [(cell, saccades) for cell in cells if cell.contrast != "empty"]
    jobs += [(cell, None) for cell in cells if stopping]
    by_cell, pooled, done = defaultdict(Tally), defaultdict(Tally), 0
    for (contrast, eccentricity, source, stream), budget in jobs:
        key = jax.random.fold_in(jax.random.key(seed), stream)
        for outcome in run_trials(
            key, model, source, trials=trials, saccades=budget, in_order=real
        ):
            for look in [None] if budget is None else range(budget + 1):
                pooled[contrast, look].add(outcome, look)
                if look is not None:
                    by_cell[contrast, eccentricity, look].add(outcome, look)
            done += len(outcome.saccades)
            progress("evaluate", done, trials * len(jobs), "")
    accuracy = [
        {"contrast": contrast, "eccentricity": eccentricity, "saccades": look} | tally.accuracy()
        for (contrast, eccentricity, look), tally in by_cell.items()
    ]
    summary = [
        {"contrast": contrast, "saccades": "auto" if look is None else look} | tally.summary()
        for (contrast, look), tally in pooled.items()
    ]
    return Evaluation(accuracy, summary)
