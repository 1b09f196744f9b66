"""Searches among several targets: for all of them, and for a cued one."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from fovea_jax.config import DisplayConfig
from fovea_jax.data.load import Data
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import summarise_trials
from fovea_jax.evaluation.outcomes import Outcome
from fovea_jax.evaluation.sources import (
    Stimuli,
    TargetSize,
    contrast_levels,
    source_for,
    target_side,
    with_factor,
)
from fovea_jax.evaluation.statistics import Row, Table, proportion
from fovea_jax.models.model import Model
from fovea_jax.progress import Progress, silent
from fovea_jax.stimuli.scenes import SceneCrops
from fovea_jax.storage.journal import NO_JOURNAL, Journal

SAME_TARGET = 0.3  # A report has found a target of its class within this share of its side.
TARGETS_BY_DEFAULT = 3
Counts = list[list[int]]
"""For each of two measures: its successes, its chances, the saccades made, and the trials."""


def _matches(outcome: Outcome, labels: Any, positions: Any, side: float) -> np.ndarray:
    """Which reports have found which targets, shaped (trials, reports, targets)."""
    distance = np.linalg.norm(positions[:, :, None] - outcome.true_positions[:, None], axis=-1)
    same_class = (labels[:, :, None] == outcome.true_labels[:, None]) & (labels[:, :, None] >= 0)
    return same_class & (distance <= SAME_TARGET * side)


def _count_reports(outcome: Outcome, *, side: float) -> Counts:
    """Precision and recall."""
    reports = outcome.reports
    assert reports is not None
    hits = int(_matches(outcome, reports.labels, reports.positions, side).any(1).sum())
    reported, shown = int((reports.labels >= 0).sum()), int((outcome.true_labels >= 0).sum())
    effort = [int(outcome.saccades.sum()), len(outcome.saccades)]
    return [[hits, reported, *effort], [hits, shown, *effort]]


def _count_cued(outcome: Outcome, *, side: float, cue: int) -> Counts:
    """The accuracy on displays that hold the cued class, and on those that do not."""
    answers, is_shown = outcome.answers, (outcome.true_labels == cue).any(1)
    is_found = answers.presence[:, 0] > 0.5
    in_place = _matches(outcome, answers.label, answers.position, side).any((1, 2))
    right = np.where(is_shown, is_found & in_place, ~is_found)
    return [
        [int(n) for n in (right[rows].sum(), rows.sum(), outcome.saccades[rows].sum(), rows.sum())]
        for rows in (is_shown, ~is_shown)
    ]


def _row(measure: str, successes: int, chances: int, saccades: int, trials: int) -> Row:
    effort = {"mean_saccades": saccades / max(trials, 1)}
    return {"measure": measure} | proportion(successes, chances, "share") | effort


def evaluate_many(
    model: Model,
    data: Stimuli,
    *,
    targets: int | None = None,
    trials: int = 1000,
    contrasts: Sequence[float] = (),
    target_size: TargetSize = "known",
    display: DisplayConfig | None = None,
    seed: int = 0,
    progress: Progress = silent,
    journal: Journal = NO_JOURNAL,
) -> Table:
    """Precision and recall with several targets, and the accuracy of a cued search among them.

    A data set is shown three `targets` at a time by default, and a source as it is. The agent
    stops by itself. A target reported twice is one hit and one false report. A cued search is right
    if it finds a target of the class, or says "absent" when there is none.
    """
    model.require(cues=True, many=True)
    if targets is None and isinstance(data, Data):
        targets = TARGETS_BY_DEFAULT
    if targets is not None and targets < 1:
        raise FoveaError(f"The number of targets must be positive, not {targets}.")
    shown = source_for(model, data, display)
    if isinstance(shown, SceneCrops):
        raise FoveaError("This needs targets to place, not a table of real scenes.")
    shown = with_factor(shown, "targets", targets)
    side, classes, key = target_side(model, shown), len(model.classes), jax.random.key(seed)

    def total(count: Callable, key: Any, source: Any, **options: Any) -> np.ndarray:
        batches = summarise_trials(
            count, journal, key, model, source, target_size=target_size, **options
        )
        return sum((np.array(counts) for _, counts in batches), np.zeros((2, 4), int))

    table, levels = [], contrast_levels(shown, contrasts)
    for done, contrast in enumerate(levels, 1):
        source = with_factor(shown, "contrast", contrast)
        reports = total(partial(_count_reports, side=side), key, source, trials=trials, many=True)
        cued = np.zeros_like(reports)
        for cue in range(classes):
            count, cue_key = partial(_count_cued, side=side, cue=cue), jax.random.fold_in(key, cue)
            cued += total(count, cue_key, source, trials=math.ceil(trials / classes), cue=cue)
        measures = ("precision", "recall", "cued, present", "cued, absent")
        for measure, counts in zip(measures, reports.tolist() + cued.tolist(), strict=True):
            table.append({"contrast": contrast} | _row(measure, *counts))
        progress("several targets", done, len(levels), "")
    return table
