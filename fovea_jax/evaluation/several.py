"""Searches among several targets: for all of them, and for a cued one."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from fovea_jax.config import DisplayConfig
from fovea_jax.data.load import Data
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import run_trials
from fovea_jax.evaluation.outcomes import Outcome
from fovea_jax.evaluation.searches import contrasts_for, displays_for
from fovea_jax.evaluation.statistics import Row, Table, proportion
from fovea_jax.models.model import Model
from fovea_jax.progress import Progress, silent
from fovea_jax.stimuli.displays import ClutterDisplays

SAME_TARGET = 0.3  # A report has found a target of its class within this share of its side.


def _matches(outcome: Outcome, labels: Any, positions: Any, source: ClutterDisplays) -> np.ndarray:
    """Which reports have found which targets, shaped (trials, reports, targets)."""
    distance = np.linalg.norm(positions[:, :, None] - outcome.true_positions[:, None], axis=-1)
    near = distance <= SAME_TARGET * source.data.images.shape[1]
    return (labels[:, :, None] == outcome.true_labels[:, None]) & near


def _row(measure: str, right: Any, count: Any, saccades: Any) -> Row:
    return {
        "measure": measure,
        **proportion(right, count, "share"),
        "mean_saccades": float(saccades),
    }


def _find_all(key: PRNGKeyArray, model: Model, source: ClutterDisplays, trials: int) -> Table:
    hits = reported = saccades = 0
    for outcome in run_trials(key, model, source, trials=trials, many=True):
        assert outcome.reports is not None
        labels, positions, _ = outcome.reports
        hits += _matches(outcome, labels, positions, source).any(1).sum()
        reported += (labels >= 0).sum()
        saccades += outcome.saccades.sum()
    return [
        _row("precision", hits, reported, saccades / trials),
        _row("recall", hits, trials * source.targets, saccades / trials),
    ]


def _find_cued(key: PRNGKeyArray, model: Model, source: ClutterDisplays, trials: int) -> Table:
    classes = len(model.classes)
    totals = {"cued, present": np.zeros(3), "cued, absent": np.zeros(3)}
    for cue in range(classes):
        cue_key = jax.random.fold_in(key, cue)
        for outcome in run_trials(cue_key, model, source, trials=-(-trials // classes), cue=cue):
            answers, shown = outcome.answers, (outcome.true_labels == cue).any(1)
            found = answers.presence[:, 0] > 0.5
            there = _matches(outcome, answers.label, answers.position, source).any((1, 2))
            right = np.where(shown, found & there, ~found)
            for total, rows in zip(totals.values(), (shown, ~shown), strict=True):
                total += right[rows].sum(), rows.sum(), outcome.saccades[rows].sum()
    return [_row(name, right, n, spent / max(n, 1)) for name, (right, n, spent) in totals.items()]


def evaluate_many(
    model: Model,
    data: Data,
    *,
    targets: int = 3,
    trials: int = 1000,
    contrasts: Sequence[float] = (),
    display: DisplayConfig | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Table:
    """Precision and recall with several targets, and the accuracy of a cued search among them.

    The agent stops by itself. A target reported twice is one hit and one false report. A cued
    search is right if it finds a target of the class, or says "absent" when there is none.
    """
    model.require(many=True)
    displays = displays_for(model, data, display)
    if targets < 1 or not isinstance(displays, ClutterDisplays):
        raise FoveaError("This needs one or more targets to place, not real scenes.")
    table, key, contrasts = [], jax.random.key(seed), contrasts_for(displays, contrasts)
    for done, contrast in enumerate(contrasts, 1):
        source = displays.replace(contrast=contrast, targets=targets)
        rows = _find_all(key, model, source, trials) + _find_cued(key, model, source, trials)
        table += [{"contrast": contrast} | row for row in rows]
        progress("several targets", done, len(contrasts), "")
    return table
