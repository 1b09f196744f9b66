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
    """Totals over trials, at one look."""

    trials: int = 0
    correct: int = 0
    named: int = 0
    located: int = 0
    saccades: int = 0
    overconfidence: np.ndarray = field(default_factory=lambda: np.zeros(CALIBRATION_BINS))

    def add(self, outcome: Outcome, look: int | None) -> None:
        """Count a batch: a forced answer at `look`, or with None the agent's own last word.

        The class of any target shown is right. A forced answer on an empty display is not counted.
        """
        _, label, confidence, presence, position = (
            np.asarray(column)[:, -1 if look is None else look] for column in outcome.answers
        )
        named = label[:, None] == np.asarray(outcome.true_labels)
        error = np.linalg.norm(position[:, None] - outcome.true_positions, axis=-1)
        right, located = named.any(1), (named & (error <= LOCATED_WITHIN)).any(1)
        shown = np.asarray(outcome.true_labels >= 0).any(1)
        if look is None:
            found = presence > 0.5
            right, located = np.where(found, right, ~shown), located & found
            confidence = np.where(found, confidence * presence, 1 - presence)
        else:
            right, confidence = right[shown], confidence[shown]
        self.trials += len(right)
        self.correct += int(right.sum())
        self.named += int(right.sum() if look is not None else (right & shown).sum())
        self.located += int(located.sum())
        self.saccades += int(outcome.saccades.sum()) if look is None else look * len(right)
        bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        self.overconfidence += np.bincount(bins, confidence - right, CALIBRATION_BINS)

    def accuracy(self) -> Row:
        """The share of right answers, with its interval."""
        return proportion(self.correct, self.trials)

    def summary(self) -> Row:
        """Accuracy, effort, the share of right answers that were well placed, and calibration."""
        return self.accuracy() | {
            "mean_saccades": self.saccades / max(self.trials, 1),
            "located": self.located / self.named if self.named else None,
            "calibration_error": float(abs(self.overconfidence).sum() / max(self.trials, 1)),
        }
