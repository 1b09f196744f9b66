"""What saccades buy: accuracy for their number, and the information in the first one."""

import itertools
from collections.abc import Sequence

import jax
import numpy as np

from fovea_jax.data.load import Data
from fovea_jax.evaluation.batches import trace_trials
from fovea_jax.evaluation.searches import evaluate
from fovea_jax.evaluation.statistics import Table, mean_interval, proportions
from fovea_jax.experiments.trials import experiment_cells, record_trials
from fovea_jax.geometry import length_unit
from fovea_jax.models.belief.config import BeliefConfig
from fovea_jax.models.model import Model
from fovea_jax.models.paper.agent import Prediction
from fovea_jax.progress import Progress, silent

CONFIDENCES = (0.5, 0.9, 0.98, 0.999)
NEAR_PIXELS = (0, 1.5, 2.5, 3.5, 5, 7, 10, 14)
LEAST_PROBABILITY = 1e-6


def speed_accuracy(
    model: Model,
    data: Data,
    *,
    contrast: float = 0.3,
    saccades: int = 6,
    confidences: Sequence[float] = CONFIDENCES,
    trials: int = 200,
    seed: int = 0,
    progress: Progress = silent,
) -> Table:
    """Accuracy against mean saccades, with `trials` at each of the default eccentricities.

    The `rule` is a `deadline` of 0 to `saccades`, or the agent's own `confidence`. Only a belief
    model has `confidences` to set.
    """
    shared = {"contrasts": [contrast], "trials": trials, "seed": seed, "progress": progress}
    columns = "mean_saccades", "trials", "accuracy", "low", "high"
    table = [
        {"rule": "deadline", "setting": row["saccades"]} | {name: row[name] for name in columns}
        for row in evaluate(model, data, saccades=saccades, stopping=False, **shared).summary
    ]
    for confidence in confidences if isinstance(model.config, BeliefConfig) else [None]:
        stopping = model if confidence is None else model.with_confidence(confidence)
        rows = record_trials(stopping, data, **shared).trials
        (share,) = proportions(rows, "correct")
        share["accuracy"] = share.pop("correct")
        effort = float(np.mean([row["saccades"] for row in rows]))
        table.append({"rule": "confidence", "setting": confidence, "mean_saccades": effort} | share)
    return table


def information_gain(
    model: Model,
    data: Data,
    *,
    contrast: float = 0.7,
    eccentricities: Sequence[float] = (),
    trials: int = 500,
    pixels_per_degree: float | None = None,
    seed: int = 0,
) -> Table:
    """The mean gain from the first saccade, in nats, at each eccentricity; by default near ones.

    The `measured` gain is the rise in the log probability of the true class. The paper agent also
    has a `predicted` one, its Equation 1.
    """
    (scale, unit), tables = length_unit(pixels_per_degree), {"measured": [], "predicted": []}
    radii = [*eccentricities] or [radius / scale for radius in NEAR_PIXELS]
    cells = experiment_cells(model, data, [contrast], sorted(radii), pixels_per_degree)
    for _, radius, source, stream in (cell for cell in cells if cell.contrast != "empty"):
        key, gains = jax.random.fold_in(jax.random.key(seed), stream), {name: [] for name in tables}
        for shown, trace in trace_trials(key, model, source, trials=trials, saccades=1):
            decision = trace.decision
            truth = decision.probabilities[np.arange(len(shown.labels)), :, shown.labels[:, 0]]
            gains["measured"].extend(np.diff(np.log(np.maximum(truth, LEAST_PROBABILITY)))[:, 0])
            if isinstance(decision.extras, Prediction):
                gains["predicted"].extend(decision.extras.information_gain[:, 0])
        for kind, values in filter(lambda pair: pair[1], gains.items()):
            about = {"kind": kind, "eccentricity": radius, "unit": unit}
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
