"""Running totals of trials, and the figures that follow from them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.outcomes import Outcome
from fovea_jax.storage.tables import Row

Table = list[Row]
"""Results are lists of rows; `pandas.DataFrame(table)` takes them as they are."""

Z_95 = 1.959964
CALIBRATION_BINS = 15
LOCATED_WITHIN = 4.0  # Pixels.


def wilson_interval(successes: float, trials: float) -> tuple[float, float]:
    """The 95% Wilson score interval of a proportion."""
    middle = successes + Z_95**2 / 2
    half = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    total = trials + Z_95**2
    return max(0.0, (middle - half) / total), min(1.0, (middle + half) / total)


def proportion(successes: float, trials: float, name: str = "accuracy") -> Row:
    """The columns for a proportion: its count of trials, its value and its interval."""
    low, high = wilson_interval(successes, trials) if trials else (0.0, 1.0)
    value = float(successes / trials) if trials else math.nan
    return {"trials": int(trials), name: value, "low": low, "high": high}


def mean_interval(values: Sequence[float] | np.ndarray, name: str) -> Row:
    """The columns for a mean: its count of trials, its value and its 95% normal interval."""
    mean = float(np.mean(values))
    half = (
        Z_95 * float(np.std(values, ddof=1)) / len(values) ** 0.5 if len(values) > 1 else math.inf
    )
    return {"trials": len(values), name: mean, "low": mean - half, "high": mean + half}


def grouped(table: Table, by: Sequence[str]) -> list[tuple[Row, Table]]:
    """Each combination of the columns `by`, in order of first appearance, and its rows."""
    groups = defaultdict(list)
    for row in table:
        if missing := [name for name in by if name not in row]:
            raise FoveaError(f"There is no column {missing[0]!r}. Use one of: {', '.join(row)}.")
        groups[tuple(row[name] for name in by)].append(row)
    return [(dict(zip(by, values, strict=True)), rows) for values, rows in groups.items()]


def proportions(table: Table, column: str, *, by: Sequence[str] = ()) -> Table:
    """The share of rows in which `column` is true, with its interval, for each group."""
    counted = [row for row in table if row[column] is not None]
    return [
        group | proportion(sum(row[column] for row in rows), len(rows), column)
        for group, rows in grouped(counted, by)
    ]


class Scores(NamedTuple):
    """How each trial of a batch went."""

    right: np.ndarray
    located: np.ndarray
    """Whether a right answer was also within `LOCATED_WITHIN` of the target's centre."""
    confidence: np.ndarray
    """The probability that the agent gave to its answer."""
    shown: np.ndarray
    """Whether the display held a target."""


def judge(outcome: Outcome, look: int | None) -> Scores:
    """Score a forced answer at `look`, or with None the agent's own last word.

    The class of any target shown is right.
    """
    answers = outcome.answers
    label, confidence, presence, position = (
        np.asarray(column)[:, -1 if look is None else look]
        for column in (answers.label, answers.probability, answers.presence, answers.position)
    )
    is_named = label[:, None] == np.asarray(outcome.true_labels)  # (trials, targets)
    error = np.linalg.norm(position[:, None] - outcome.true_positions, axis=-1)
    right, located = is_named.any(1), (is_named & (error <= LOCATED_WITHIN)).any(1)
    shown = np.max(outcome.true_labels, 1) >= 0
    if look is None:
        found = presence > 0.5
        right, located = np.where(found, right, ~shown), located & found
        confidence = np.where(found, confidence * presence, 1 - presence)
    return Scores(right, located, confidence, shown)


def count_batch(outcome: Outcome, look: int | None) -> list[float]:
    """A batch's share of a `Tally`. A forced answer on an empty display is not counted."""
    right, located, confidence, shown = judge(outcome, look)
    named = right & shown
    if look is not None:
        right, confidence = right[shown], confidence[shown]
    saccades = outcome.saccades.sum() if look is None else look * len(right)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    overconfidence = np.bincount(bins, confidence - right, CALIBRATION_BINS)
    counts = len(right), right.sum(), named.sum(), located.sum(), saccades
    return [*map(int, counts), *overconfidence.tolist()]


class Tally:
    """Totals over trials, at one look.

    They are the numbers of trials, right answers, targets named, targets located and saccades. Then
    comes the sum of confidence - right in each bin of confidence.
    """

    def __init__(self) -> None:
        self.totals = np.zeros(5 + CALIBRATION_BINS)

    def add(self, counts: Sequence[float] | np.ndarray) -> None:
        """Take in what `count_batch` gave, or another tally's totals."""
        self.totals += counts

    def accuracy(self) -> Row:
        """The share of right answers, with its interval."""
        trials, right, *_ = self.totals.tolist()
        return proportion(right, trials)

    def summary(self) -> Row:
        """Accuracy, effort, the share of right answers that were well placed, and calibration.

        The expected calibration error is `sum over bins |sum of (confidence - right)| / trials`.
        """
        trials, _, named, located, saccades, *overconfidence = self.totals.tolist()
        return self.accuracy() | {
            "mean_saccades": saccades / max(trials, 1),
            "located": located / named if named else None,
            "calibration_error": sum(map(abs, overconfidence)) / max(trials, 1),
        }
