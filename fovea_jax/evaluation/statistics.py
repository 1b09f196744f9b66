"""Running totals of trials, and the figures that follow from them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fovea_jax.evaluation.batches import Outcome

Row = dict[str, Any]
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


@dataclass
class Tally:
    """Totals over single-target trials, at one look."""

    trials: int = 0
    correct: int = 0
    located: int = 0
    saccades: int = 0
    overconfidence: np.ndarray = field(default_factory=lambda: np.zeros(CALIBRATION_BINS))

    def add(self, outcome: Outcome, look: int | None) -> None:
        """Count a batch: a forced answer at `look`, or with None the agent's own last word."""
        _, label, confidence, presence, position = (
            np.asarray(column)[:, -1 if look is None else look] for column in outcome.answers
        )
        truth = np.asarray(outcome.true_labels)[:, 0]
        if look is None:
            found = presence > 0.5
            label = np.where(found, label, -1)
            confidence = np.where(found, confidence * presence, 1 - presence)
        right = label == truth
        error = np.linalg.norm(position - outcome.true_positions[:, 0], axis=1)
        self.trials += len(right)
        self.correct += int(right.sum())
        self.located += int((right & (truth >= 0) & (error <= LOCATED_WITHIN)).sum())
        self.saccades += int(outcome.saccades.sum()) if look is None else look * len(right)
        bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        self.overconfidence += np.bincount(bins, confidence - right, CALIBRATION_BINS)

    def accuracy(self) -> Row:
        """The share of right answers, with its interval."""
        return proportion(self.correct, self.trials)

    def summary(self) -> Row:
        """Accuracy, effort, the share of right answers that were well placed, and calibration."""
        return self.accuracy() | {
            "mean_saccades": self.saccades / self.trials,
            "located": self.located / self.correct if self.located else None,
            "calibration_error": float(abs(self.overconfidence).sum() / self.trials),
        }
