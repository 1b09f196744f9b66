import numpy as np
import pytest
from scipy.special import expit

import fovea_jax as fj
from fovea_jax.experiments.psychometric import _fit

TRUTH = {"threshold": 0.12, "width": 0.8, "guess": 0.1, "lapse": 0.04}
CONTRASTS = np.geomspace(0.01, 1, 9)


def chance_right(contrast):
    rise = expit(2 * np.log(19) * np.log10(contrast / 0.12) / 0.8)
    return 0.1 + 0.86 * rise


def simulated(levels, chances, count, along="contrast"):
    rng = np.random.default_rng(0)
    return [
        {along: level, "correct": bool(right)}
        for level, chance in zip(levels, chances, strict=True)
        for right in rng.random(count) < chance
    ]


@pytest.mark.parametrize("guess", [None, 0.1])
def test_a_fit_recovers_known_parameters(guess):
    (fit,) = fj.fit_psychometric(simulated(CONTRASTS, chance_right(CONTRASTS), 30_000), guess=guess)
    assert {name: fit[name] for name in TRUTH} == pytest.approx(TRUTH, rel=0.03, abs=0.005)
    assert fj.psychometric_curve(fit, CONTRASTS) == pytest.approx(chance_right(CONTRASTS), abs=0.01)
    assert fit["fit_p"] > 0.01


def test_accuracy_may_fall_with_eccentricity():
    radii = np.arange(0.0, 41, 5)
    trials = simulated(radii, 0.1 + 0.88 * expit((18 - radii) / 3), 2000, "eccentricity")
    (fit,) = fj.fit_psychometric(trials, along="eccentricity")
    assert fit["threshold_low"] < fit["threshold"] < fit["threshold_high"]
    assert fit["threshold"] == pytest.approx(18, abs=0.4)


def test_intervals_cover_the_truth_95_times_in_100():
    rng, repeats, covered = np.random.default_rng(1), 200, []
    for shares in rng.binomial(150, chance_right(CONTRASTS), (repeats, len(CONTRASTS))) / 150:
        pairs = zip(CONTRASTS, shares, strict=True)
        levels = [{"contrast": c, "trials": 150, "correct": share} for c, share in pairs]
        fit = _fit(levels, "contrast", None)
        covered.append([fit[f"{n}_low"] <= value <= fit[f"{n}_high"] for n, value in TRUTH.items()])
    assert np.mean(covered, 0).min() >= 0.9  # A true 95% falls below that once in 800.
    assert 0.92 <= np.mean(covered) <= 0.98


def test_flat_data_leave_the_threshold_unbounded():
    (fit,) = fj.fit_psychometric(simulated(CONTRASTS, [0.5] * 9, 100))
    assert (fit["threshold_low"], fit["threshold_high"]) == (0, np.inf)


@pytest.mark.parametrize("chances", [[0.1, 0.9, 0.2] * 3, chance_right(CONTRASTS)[::-1]])
def test_a_curve_that_misfits_or_runs_backwards_is_flagged(chances):
    (fit,) = fj.fit_psychometric(simulated(CONTRASTS, chances, 200))
    assert fit["fit_p"] < 1e-6


def test_too_few_levels_are_refused():
    with pytest.raises(fj.FoveaError, match="4 or more levels"):
        fj.fit_psychometric(simulated([0.1, 0.2], [0.3, 0.8], 10))
