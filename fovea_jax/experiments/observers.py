"""Giving a searcher with a noisy sensor its senses for a task, and its criterion."""

from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray
from scipy.special import expit, logit

from fovea_jax.abilities import change_innermost
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import run_trials
from fovea_jax.models.model import Model
from fovea_jax.sensors.noisy import NoisySensor
from fovea_jax.stimuli.base import Source
from fovea_jax.stimuli.marks import Marks
from fovea_jax.stimuli.visibility import Thresholds, Visibility, grating_visibility
from fovea_jax.wrappers.lesions import change_intact, intact

MOST_SACCADES = 300
FITTING_TRIALS, FITTING_ROUNDS = 512, 3
SLOPES = (0.5, 3.0)  # Bounds on the secant, which sampling noise could otherwise flatten.
DOUBTS = (1e-6, 0.99)  # The least and the greatest 1 - criterion.


def is_observer(model: Model) -> bool:
    """Whether a model sees through a map of visibility, rather than seeing pictures."""
    return isinstance(intact(model.sensor), NoisySensor)


def check_one_target(source: Source) -> None:
    """Refuse displays that a Bayesian searcher's posterior does not describe."""
    if np.any(np.asarray(getattr(source, "absent", 0)) > 0) or getattr(source, "targets", 1) != 1:
        raise FoveaError("This searcher supposes that there is one target, which is never absent.")


def with_visibility(
    model: Model, source: Source, visibility: Visibility | Thresholds | None = None
) -> tuple[Model, Marks]:
    """A searcher such as `ideal` with senses for this source, and the displays to show it.

    `visibility` is a measured map; or for gratings, a table of thresholds, and by default the
    paper's. Any lesions, controls and motor noise are kept.
    """
    if not is_observer(model):
        raise FoveaError("This model sees pictures. A map of visibility is for ideal, elm or map.")
    check_one_target(source)
    if not isinstance(visibility, Visibility):
        visibility = grating_visibility(source, visibility)
    places, prior, d_primes = visibility

    def told(agent: Any) -> Any:
        return agent.replace(places=places, log_prior=np.log(prior))

    sensor = change_intact(model.sensor, lambda _: NoisySensor(places, d_primes))
    gaps = np.linalg.norm(places - places[:, None], axis=2)
    marks = Marks(source, places, round(float(gaps[gaps > 0].min(initial=1e4)), 2))
    return model.replace(sensor=sensor, agent=change_innermost(model.agent, told)), marks


def fit_criterion(key: PRNGKeyArray, model: Model, marks: Marks, *, error_rate: float) -> float:
    """The confidence at which a Bayesian searcher must stop, to err this often.

    Its posterior is exact, so its mean doubt on stopping is its error rate, and is far less noisy
    than a count of errors. The log odds of an error are nearly linear in those of 1 - confidence,
    so a few steps of the secant method find the confidence.
    """
    if not 0 < error_rate < 1:
        raise FoveaError(f"An error rate must lie between 0 and 1, not {error_rate}.")

    def miss(doubt: float) -> float:
        """Both the doubt allowed, and the excess of errors that it gives, are in log odds."""
        trying = model.with_confidence(float(expit(-doubt)))
        runs = run_trials(key, trying, marks, trials=FITTING_TRIALS, most_saccades=MOST_SACCADES)
        sure = np.concatenate([run.reports.confidences for run in runs if run.reports is not None])
        return logit(np.clip(1 - sure.mean(dtype=float), *DOUBTS)) - logit(error_rate)

    # A search overshoots its criterion, so it errs less often than that would allow.
    doubt, slope, last = np.clip(logit(error_rate) + 1, *logit(DOUBTS)), 1.0, None
    for _ in range(FITTING_ROUNDS):
        excess = miss(doubt)
        if last and last[0] != doubt:
            slope = np.clip((excess - last[1]) / (doubt - last[0]), *SLOPES)
        last, doubt = (doubt, excess), np.clip(doubt - excess / slope, *logit(DOUBTS))
    return float(expit(-doubt))
