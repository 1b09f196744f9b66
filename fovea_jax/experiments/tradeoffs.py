"""What saccades buy: accuracy for their number, and the information in the first one."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from fovea_jax.abilities import innermost
from fovea_jax.evaluation.batches import trace_trials
from fovea_jax.evaluation.searches import evaluate
from fovea_jax.evaluation.sources import Stimuli, distinct_trials, source_for
from fovea_jax.evaluation.statistics import Table, mean_interval, proportion
from fovea_jax.experiments.trials import experiment_cells, record_trials
from fovea_jax.geometry import length_unit
from fovea_jax.models.model import Model
from fovea_jax.progress import Progress, silent
from fovea_jax.storage.journal import NO_JOURNAL, Journal, without_table

CONFIDENCES = (0.5, 0.9, 0.98, 0.999)
NEAR_PIXELS = (0, 1.5, 2.5, 3.5, 5, 7, 10, 14)
LEAST_PROBABILITY = 1e-6  # Keeps one hopeless trial from swamping a mean of logarithms.


def _contrasts(source: Any, given: float | None, *, otherwise: float) -> list[float]:
    """The one contrast of a measurement, or none if the source has its own or no such factor."""
    if given is not None:
        return [given]
    return [otherwise] if hasattr(source, "contrast") and source.contrast is None else []


def speed_accuracy(
    model: Model,
    data: Stimuli,
    *,
    contrast: float | None = None,
    saccades: int = 6,
    confidences: Sequence[float] = CONFIDENCES,
    trials: int = 200,
    seed: int = 0,
    progress: Progress = silent,
    journal: Journal = NO_JOURNAL,
) -> Table:
    """Accuracy against mean saccades, with `trials` at each of the default eccentricities.

    The `rule` is a `deadline` of 0 to `saccades`, or the agent's own stopping at each `confidence`,
    if it has one to set. The contrast is by default the source's own, or else 0.3.
    """
    source = source_for(model, data)
    contrasts = _contrasts(source, contrast, otherwise=0.3)
    shared: dict[str, Any] = {"contrasts": contrasts, "trials": trials, "seed": seed}
    shared |= {"progress": progress, "journal": without_table(journal)}
    columns = "mean_saccades", "trials", "accuracy", "low", "high"
    table = [
        {"rule": "deadline", "setting": row["saccades"]} | {name: row[name] for name in columns}
        for row in evaluate(model, source, saccades=saccades, stopping=False, **shared).summary
    ]
    has_confidence = hasattr(innermost(model.agent), "with_confidence")
    for confidence in confidences if has_confidence else [None]:
        stopping = model if confidence is None else model.with_confidence(confidence)
        rows = record_trials(stopping, source, **shared).trials
        effort = float(np.mean([row["saccades"] for row in rows]))
        accuracy = proportion(sum(row["correct"] for row in rows), len(rows))
        rule = {"rule": "confidence", "setting": confidence, "mean_saccades": effort}
        table.append(rule | accuracy)
    return table


def _first_gains(shown: Any, trace: Any) -> dict[str, np.ndarray]:
    """Each kind of gain, for the trials of a batch whose first target is there."""
    (trials,) = np.nonzero(shown.labels[:, 0] >= 0)
    decision = trace.decision
    of_true_class = decision.probabilities[trials, :, shown.labels[trials, 0]]  # (trials, looks)
    before, after = np.log(np.maximum(of_true_class, LEAST_PROBABILITY)).T
    gains = {"measured": after - before}
    if hasattr(decision.extras, "information_gain"):
        gains["predicted"] = decision.extras.information_gain[trials, 0]
    return gains


def information_gain(
    model: Model,
    data: Stimuli,
    *,
    contrast: float | None = None,
    eccentricities: Sequence[float] = (),
    trials: int = 500,
    pixels_per_degree: float | None = None,
    seed: int = 0,
) -> Table:
    """The mean gain from the first saccade, in nats, at each eccentricity; by default near ones.

    The `measured` gain is `ln p(true class after it) - ln p(true class before it)`. An agent whose
    extras hold an `information_gain`, such as the paper's Equation 1, also has a `predicted` one.
    The contrast is by default the source's own, or else 0.7.
    """
    (scale, unit), source = length_unit(pixels_per_degree), source_for(model, data)
    radii = sorted(eccentricities)
    if not radii and hasattr(source, "eccentricity"):
        radii = [radius / scale for radius in NEAR_PIXELS]
    cells = experiment_cells(source, _contrasts(source, contrast, otherwise=0.7), radii, scale)
    trials, _ = distinct_trials(source, trials)
    tables = defaultdict(list)
    for cell in (cell for cell in cells if not cell.is_empty):
        key, gains = jax.random.fold_in(jax.random.key(seed), cell.stream), defaultdict(list)
        for batch in trace_trials(key, model, cell.source, trials=trials, saccades=1):
            for kind, values in _first_gains(*batch).items():
                gains[kind].extend(values)
        for kind, values in gains.items():
            about = {"kind": kind, "eccentricity": cell.eccentricity, "unit": unit}
            tables[kind].append(about | mean_interval(values, "gain"))
    return tables["measured"] + tables["predicted"]


def sign_change(table: Table, *, kind: str = "measured", column: str = "gain") -> float | None:
    """The eccentricity beyond which a gain stays positive, or None if it never changes sign.

    With `column` as `high`, then `low`, it gives the ends of a 95% interval.
    """
    points = [(row["eccentricity"], row[column]) for row in table if row["kind"] == kind]
    crossings = [
        near + (far - near) * before / (before - after)
        for (near, before), (far, after) in itertools.pairwise(points)
        if before <= 0 < after
    ]
    return crossings[-1] if crossings and points[-1][1] > 0 else None
