"""A search agent's accuracy by contrast, eccentricity and number of saccades."""

import csv
import itertools
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import jax
import numpy as np

from fovea_jax.agents.model import Model
from fovea_jax.config import DisplayConfig
from fovea_jax.data.datasets import Dataset
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import Outcome, run_trials
from fovea_jax.evaluation.statistics import Table, Tally, proportion
from fovea_jax.progress import Progress, silent
from fovea_jax.stimuli.displays import ClutterDisplays

CONTRASTS = (0.7, 0.5, 0.3)
SAME_TARGET = 8.0  # A report this many pixels from a target of its class has found it.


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
    model: Model, data: Dataset, display: DisplayConfig | None = None
) -> ClutterDisplays:
    """Displays of `data` like those that a model was trained on, or like `display`."""
    if data.classes != model.classes or data.images.shape[-1] != model.channels:
        raise FoveaError(
            f"The model knows the classes {', '.join(model.classes)} in {model.channels} "
            "channel(s), and this data differs. Evaluate it on data of its own kind."
        )
    return jax.device_put(ClutterDisplays(data, display or model.config.display))


def _check(config: DisplayConfig, side: int, contrasts: Sequence, eccentricities: Sequence) -> None:
    if not contrasts or not all(0 <= contrast <= 1 for contrast in contrasts):
        raise FoveaError("Give one or more contrasts, each from 0 to 1.")
    limit = (min(config.width, config.height) - side) // 2
    if not all(e is None or 0 <= e <= limit for e in eccentricities):
        raise FoveaError(f"Eccentricities must be from 0 to {limit}, or targets leave the display.")


def evaluate(
    model: Model,
    data: Dataset,
    *,
    trials: int = 1000,
    contrasts: Sequence[float] = CONTRASTS,
    eccentricities: Sequence[float] | None = None,
    saccades: int = 3,
    stopping: bool = True,
    display: DisplayConfig | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Score `trials` single rollouts in each cell, after 0 to `saccades` saccades.

    Eccentricities default to the paper's nine in a disc, and to anywhere in a rectangle.
    With `stopping`, the agent also stops by itself on the same displays, and on empty ones.
    """
    displays = displays_for(model, data, display)
    config = displays.config
    nine = [config.max_offset * k / 9 for k in range(1, 10)]
    radii = [*dict.fromkeys(eccentricities or (nine if config.disc else [None]))]
    contrasts = [*dict.fromkeys(map(float, contrasts))]
    _check(config, data.images.shape[1], contrasts, radii)
    cells = list(itertools.product(contrasts, enumerate(radii)))
    budgets = [saccades, None] if stopping else [saccades]
    total, done = trials * (len(cells) * len(budgets) + stopping * len(radii)), 0
    by_cell, pooled = defaultdict(Tally), defaultdict(Tally)

    def count(contrast: float | None, place: int, radius: float | None, budget: int | None) -> None:
        nonlocal done
        eccentricity = None if radius is None else float(radius)
        source = displays.replace(
            contrast=contrast or 0.0, eccentricity=eccentricity, absent=float(contrast is None)
        )
        key = jax.random.fold_in(jax.random.key(seed), place)
        for outcome in run_trials(key, model, source, trials=trials, saccades=budget):
            for look in [None] if budget is None else range(budget + 1):
                pooled[contrast, look].add(outcome, look)
                if look is not None:
                    by_cell[contrast, radius, look].add(outcome, look)
            done += len(outcome.saccades)
            progress("evaluate", done, total, "")

    for budget, (contrast, (place, radius)) in itertools.product(budgets, cells):
        count(contrast, place, radius, budget)
    for place, radius in enumerate(radii if stopping else []):
        count(None, place, radius, None)
    accuracy = [
        {"contrast": c, "eccentricity": e and round(e, 2), "saccades": look} | tally.accuracy()
        for (c, e, look), tally in by_cell.items()
    ]
    summary = [
        {"contrast": "empty" if c is None else c, "saccades": "auto" if look is None else look}
        | tally.summary()
        for (c, look), tally in pooled.items()
    ]
    return Evaluation(accuracy, summary)


def evaluate_many(
    model: Model,
    data: Dataset,
    *,
    targets: int = 3,
    trials: int = 1000,
    contrasts: Sequence[float] = CONTRASTS,
    display: DisplayConfig | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Table:
    """Precision and recall with several targets, and the accuracy of a cued search among them.

    The agent stops by itself. A target reported twice is one hit and one false report. A cued
    search is right if it finds a target of the class, or says "absent" when there is none.
    """
    model.require_belief("Several targets")
    if targets < 1:
        raise FoveaError("There must be at least one target.")
    displays = displays_for(model, data, display).replace(targets=targets)
    _check(displays.config, data.images.shape[1], contrasts, [])
    table, key, classes = [], jax.random.key(seed), len(model.classes)
    for contrast in contrasts:
        source = displays.replace(contrast=float(contrast))
        hits = reported = looks = 0
        for outcome in run_trials(key, model, source, trials=trials, many=True):
            assert outcome.reports is not None
            labels, positions, _ = outcome.reports
            hits += _matches(outcome, labels, positions).any(1).sum()
            reported += (labels >= 0).sum()
            looks += outcome.saccades.sum()
        cued = defaultdict(list)
        for cue in range(classes):
            share, cue_key = -(-trials // classes), jax.random.fold_in(key, cue)
            for outcome in run_trials(cue_key, model, source, trials=share, cue=cue):
                answers, shown = outcome.answers, (outcome.true_labels == cue).any(1)
                found = answers.presence[:, 0] > 0.5
                there = _matches(outcome, answers.label, answers.position).any((1, 2))
                right = np.where(shown, found & there, ~found)
                for name, rows in (("cued, present", shown), ("cued, absent", ~shown)):
                    cued[name].append([right[rows].sum(), rows.sum(), outcome.saccades[rows].sum()])
        counts = {"precision": (hits, reported), "recall": (hits, trials * targets)}
        effort = dict.fromkeys(counts, looks / trials)
        for name, sums in cued.items():
            right, count, spent = np.sum(sums, 0)
            counts[name], effort[name] = (right, count), spent / max(count, 1)
        table += [
            {"contrast": contrast, "measure": name}
            | proportion(*counts[name], "value")
            | {"mean_saccades": float(effort[name])}
            for name in counts
        ]
        progress("several targets", len(table) // len(counts), len(contrasts), "")
    return table


def _matches(outcome: Outcome, labels: Any, positions: Any) -> np.ndarray:
    """Which reports have found which targets, shaped (trials, reports, targets)."""
    distance = np.linalg.norm(positions[:, :, None] - outcome.true_positions[:, None], axis=-1)
    return (labels[:, :, None] == outcome.true_labels[:, None]) & (distance <= SAME_TARGET)
