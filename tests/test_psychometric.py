import csv
from pathlib import Path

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
@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.long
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


@pytest.fixture(scope="module")
def with_zero():
    with (Path(__file__).parent / "inputs/trials-contrast-zero.csv").open() as file:
        return [
            {"contrast": float(row["contrast"]), "correct": trial < int(row["right"])}
            for row in csv.DictReader(file)
            for trial in range(int(row["trials"]))
        ]


def test_trials_at_contrast_zero_measure_the_guess_rate(with_zero):
    (fit,) = fj.fit_psychometric(with_zero)
    assert fit["trials"] == 240
    assert (fit["guess"], fit["threshold"]) == pytest.approx((0.107, 0.132), abs=0.001)
    assert fj.psychometric_curve(fit, [0]) == pytest.approx([fit["guess"]])
    assert fj.psychometric_figure(with_zero, [fit]).axes[0].get_xlim()[0] > 0


def test_missing_values_and_empty_displays_are_left_out(with_zero):
    others = [
        {"contrast": np.nan, "correct": True},
        {"contrast": 0.1, "correct": np.nan},
        {"contrast": None, "correct": False},
        {"contrast": 0.0, "correct": True, "target": None},
        {"contrast": 0.0, "correct": True, "target": np.nan},
    ]
    as_text = [{name: str(value) for name, value in row.items()} for row in with_zero]
    assert fj.fit_psychometric(others + as_text) == fj.fit_psychometric(with_zero)


def test_trials_whose_group_is_nan_stay_together(with_zero):
    trials = [row | {"eccentricity": float("nan")} for row in with_zero]
    (fit,) = fj.fit_psychometric(trials, by=["eccentricity"])
    assert (fit["eccentricity"], fit["trials"]) == (None, 240)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"contrast": -0.1, "correct": True}, r"contrast is negative \(-0.1\)"),
        ({"contrast": np.inf, "correct": True}, "finite number"),
        ({"contrast": 0.1, "correct": 17}, "true or false"),
        ({"contrast": 0.1, "right": True}, "no column 'correct'"),
    ],
)
def test_an_impossible_trial_is_refused_by_name(with_zero, row, cause):
    with pytest.raises(fj.FoveaError, match=cause):
        fj.fit_psychometric([*with_zero, row])
