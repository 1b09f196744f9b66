from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fovea_jax as fj
from fovea_jax.evaluation.batches import run_batch
from fovea_jax.evaluation.outcomes import Answer, Outcome
from fovea_jax.evaluation.statistics import Tally, count_batch, wilson_interval

KEY = jax.random.key(5)


def trials(model, source, count, **options):
    batches = fj.run_trials(KEY, model, source, trials=count, **options)
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *batches)


def rows(table, **wanted):
    return [row for row in table if all(row[name] == value for name, value in wanted.items())]


@given(st.integers(1, 5000), st.floats(0, 1))
def test_intervals_agree_with_scipy(count, share):
    successes = round(share * count)
    expected = stats.binomtest(successes, count).proportion_ci(method="wilson")
    np.testing.assert_allclose(wilson_interval(successes, count), expected, atol=1e-6)


def test_a_tally_of_known_trials():
    label, confidence = np.array([[1], [1], [2], [2]]), np.array([[0.9], [0.9], [0.9], [0.5]])
    position = np.array([[[0.0, 3]], [[5, 0]], [[0, 0]], [[0, 0]]])
    answers = Answer(position, label, confidence, np.ones((4, 1)), position)
    tally = Tally()
    outcome = Outcome(answers, None, np.zeros(4), position, np.ones((4, 1)), 0 * position)
    tally.add(count_batch(outcome, 0))
    summary = tally.summary()
    assert (summary["accuracy"], summary["located"]) == (0.5, 0.5)
    assert summary["calibration_error"] == pytest.approx((abs(2.7 - 2) + 0.5) / 4)


@pytest.mark.slow
def test_a_trial_does_not_depend_on_its_batch_and_stopping_only_cuts_it_short(belief, digits):
    source = fj.ClutterDisplays(digits, contrast=0.3, eccentricity=30.0, absent=0.0)
    whole, small = (
        trials(belief, source, 70, saccades=3),
        trials(belief, source, 70, saccades=3, batch=9),
    )
    np.testing.assert_array_equal(whole.true_positions, small.true_positions)
    np.testing.assert_array_equal(whole.answers.label, small.answers.label)
    np.testing.assert_allclose(whole.scanpath, small.scanpath, atol=1)

    stopped = trials(belief, source, 70)
    assert len(set(stopped.saccades)) > 2
    for trial in np.flatnonzero(stopped.saccades <= 3):
        last = stopped.saccades[trial]
        assert stopped.answers.label[trial, 0] == whole.answers.label[trial, last]
        np.testing.assert_allclose(
            stopped.scanpath[trial, : last + 1], whole.scanpath[trial, : last + 1], atol=1
        )


def test_nothing_recompiles_for_a_new_contrast_seed_or_count(paper, digits):
    options = {"eccentricities": [9], "stopping": False}
    fj.evaluate(paper, digits, trials=3, contrasts=[0.7], **options)
    compiled = run_batch.jitted(False)._cache_size()
    fj.evaluate(paper, digits, trials=70, contrasts=[0.4, 1], seed=9, **options)
    assert run_batch.jitted(False)._cache_size() == compiled


@pytest.mark.slow
def test_the_paper_model_beats_the_paper_and_is_blind_without_saccades(paper, digits):
    evaluation = fj.evaluate(paper, digits, trials=64, stopping=False)
    for contrast in (0.7, 0.5, 0.3):
        for saccades in (1, 3):
            cell = {"contrast": contrast, "saccades": saccades}
            published = np.mean([row["accuracy"] for row in rows(fj.published_accuracy(), **cell)])
            assert rows(evaluation.summary, **cell)[0]["accuracy"] >= published
    far = [r["accuracy"] for r in rows(evaluation.accuracy, saccades=0) if r["eccentricity"] > 26]
    assert np.mean(far) < 0.15


@pytest.mark.slow
@pytest.mark.computes
@pytest.mark.long
def test_the_belief_model_keeps_its_published_figures(belief, digits):
    summary = fj.evaluate(belief, digits, trials=256, contrasts=[0.7, 0.3]).summary
    for contrast, saccades, target in [
        (0.7, 1, 0.98),
        (0.7, 3, 0.991),
        (0.3, 1, 0.86),
        (0.3, 3, 0.96),
        (0.7, "auto", 0.988),
        ("empty", "auto", 0.99),
    ]:
        (row,) = rows(summary, contrast=contrast, saccades=saccades)
        assert row["accuracy"] >= target, row
    (stopping,) = rows(summary, contrast=0.7, saccades="auto")
    assert stopping["mean_saccades"] <= 1.5
    assert stopping["located"] >= 0.95
    assert stopping["calibration_error"] <= 0.02


@pytest.mark.slow
@pytest.mark.computes
def test_three_targets_are_found_and_a_cue_picks_one(belief, digits):
    table = fj.evaluate_many(belief, digits, trials=600, contrasts=[0.7])
    assert [row["measure"] for row in table] == [
        "precision",
        "recall",
        "cued, present",
        "cued, absent",
    ]
    assert min(row["share"] for row in table) >= 0.97


@pytest.mark.slow
def test_the_same_weights_search_a_large_rectangle(belief, digits):
    display = replace(belief.config.display, width=400, height=250, disc=False)
    outcome = trials(belief, fj.ClutterDisplays(digits, display, contrast=0.7), 48)
    assert (outcome.answers.label == outcome.true_labels).mean() >= 0.9
    assert outcome.saccades.mean() < 16


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"contrasts": [1.5]}, "contrasts"),
        ({"eccentricities": [70]}, "Eccentricities"),
        ({"trials": 0}, "trials"),
        ({"saccades": -1}, "saccades"),
    ],
)
def test_impossible_requests_are_refused(options, cause, paper, digits):
    with pytest.raises(fj.FoveaError, match=cause):
        fj.evaluate(paper, digits, **options)


def test_data_of_other_classes_is_refused(paper, digits):
    with pytest.raises(fj.FoveaError, match="classes"):
        fj.evaluate(paper, digits.replace(classes=tuple("abcdefghij")))
