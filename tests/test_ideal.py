"""The Bayesian searchers, against Monte Carlo, the paper's formula, and its results."""

import csv
import math

import chex
import jax
import numpy as np
import pytest
from scipy import stats

import fovea_jax as fj
from fovea_jax.cli import main
from fovea_jax.models.ideal import policies
from fovea_jax.stimuli.visibility import grating_visibility

KEY, TASK = jax.random.key(0), fj.GratingDisplays(noise=0.2, d_prime=4.0)
chance_of_finding = jax.jit(policies.chance_of_finding)


def log_posterior(seed, spread, places=85):
    logits = np.random.default_rng(seed).normal(0, spread, places)
    return np.float32(logits - np.logaddexp.reduce(logits))


def test_visibility_follows_the_papers_formula():
    places, prior, d_primes = grating_visibility(TASK)
    assert len(places) == 85 and prior.sum() == pytest.approx(1)
    np.testing.assert_allclose(d_primes.diagonal(), 4, rtol=1e-4)
    contrast = math.sqrt((0.56 * 0.04 + 0.0015) * -math.log(2 * stats.norm.sf(4 / 2**0.5)))
    e = math.dist(places[0], places[9]) / TASK.pixels_per_degree
    threshold = math.sqrt(0.56 * math.exp(0.46 * e) * 0.04 + 0.0015 * math.exp(0.88 * e))
    right = 1 - 0.5 * math.exp(-((contrast / threshold) ** (2 + 2.8 * e / (e + 0.8))))
    assert d_primes[0, 9] == pytest.approx(2**0.5 * stats.norm.ppf(right), rel=1e-3)


@pytest.mark.parametrize("spread", [0, 1, 4])
def test_the_ideals_integral_agrees_with_monte_carlo(spread):
    logs, d_primes = log_posterior(1, spread), grating_visibility(TASK).d_primes
    chances, rng, draws = chance_of_finding(KEY, logs, d_primes), np.random.default_rng(0), 40_000
    for gaze in (0, 42, int(chances.argmax())):
        targets, d = (logs + rng.gumbel(size=(draws, 85))).argmax(1), d_primes[gaze]
        means = (np.arange(85) == targets[:, None]) - 0.5
        after = logs + d**2 * means + d * rng.normal(size=(draws, 85))
        assert chances[gaze] == pytest.approx(np.mean(after.argmax(1) == targets), abs=0.008)


def test_the_single_integral_agrees_with_the_papers_formula():
    plain, rng = jax.jit(policies.plain_chance_of_finding), np.random.default_rng(0)
    for seed in range(8):
        logs, d_primes = log_posterior(seed, seed, 12), np.float32(rng.uniform(0.2, 7, (12, 12)))
        expected = plain(KEY, logs, d_primes)
        np.testing.assert_allclose(chance_of_finding(KEY, logs, d_primes), expected, atol=1e-3)


def test_a_lesion_zeroes_the_visibility_that_it_covers():
    model, _ = fj.with_visibility(fj.load_model("elm"), TASK)
    sensor, middle = fj.hemianopia(fj.scotoma(model.sensor, radius=5), side="left"), TASK.places[42]
    seen = jax.jit(lambda sensor: sensor.look(np.zeros(85), middle).extras.now)(sensor)
    x, y = (TASK.places - middle).T
    np.testing.assert_array_equal(seen == 0, (x < 0) | (np.hypot(x, y) < 5))


@pytest.mark.parametrize(
    "text",
    [
        "eccentricity,threshold\n0,0.1\n4,0.4\n",
        "\ufeffObserver 1\n\nThreshold;Eccentricity\n0,4;4\n0,1;0\n",
    ],
)
def test_a_table_of_thresholds_is_interpolated_in_logs(text, tmp_path):
    (tmp_path / "own.csv").write_text(text)
    thresholds, _ = fj.read_thresholds(tmp_path / "own.csv")(np.array([0, 2, 6]), 0.05)
    np.testing.assert_allclose(thresholds, [0.1, 0.2, 0.8])


@pytest.mark.parametrize("rows", ["0,0.1", "0,0.1\n0,0.2", "0,-1\n2,-0.5", "0,0.1\n2,high"])
def test_a_table_that_gives_no_map_is_refused(rows, tmp_path):
    (tmp_path / "own.csv").write_text(f"eccentricity,threshold\n{rows}\n")
    with pytest.raises(fj.FoveaError, match=r"own\.csv"):
        fj.read_thresholds(tmp_path / "own.csv")


@pytest.mark.slow
def test_the_posterior_is_calibrated():
    trials = fj.run_task(fj.load_model("elm"), TASK, trials=6000, saccades=3).recording.trials
    sure, right = np.array([(t["confidence"], not t["false_detection"]) for t in trials]).T
    for chosen in np.array_split(sure.argsort(), 6):
        deviation = math.sqrt((sure[chosen] * (1 - sure[chosen])).sum())
        assert abs((sure - right)[chosen].sum()) < 3.5 * deviation + 1


@pytest.mark.slow
@pytest.mark.computes
def test_elm_is_near_the_ideal_and_map_and_random_are_slower():
    models = [fj.load_model(name) for name in ("ideal", "elm", "map")]
    models.append(fj.with_control(models[1], "random"))
    cells = [fj.run_task(model, TASK, trials=1500, confidence=0.9).cells[0] for model in models]
    ideal, elm, greedy, random = (cell["mean_fixations"] for cell in cells)
    assert elm == pytest.approx(ideal, rel=0.1) and 1.05 * ideal < greedy < random


@pytest.mark.slow
def test_a_searcher_is_saved_with_its_senses_and_lesions(tmp_path):
    model, _ = fj.with_visibility(fj.with_control(fj.load_model("map"), "random"), TASK)
    model = model.replace(sensor=fj.scotoma(model.sensor, radius=9))
    fj.check_agent(model.agent, model.sensor)
    fj.save_model(model, tmp_path / "model.safetensors")
    chex.assert_trees_all_equal(fj.load_model(tmp_path), model)


@pytest.mark.slow
@pytest.mark.computes
@pytest.mark.long
def test_the_command_gives_the_papers_twelve_medians(tmp_path):
    words = ["psychophysics", "--task", "gabor", "--model", "ideal", "--trials", "500"]
    assert main([*words, "--out", str(tmp_path)]) == 0
    with (tmp_path / "searches.csv").open() as file:
        cells = [{name: float(v) for name, v in row.items()} for row in csv.DictReader(file)]
    assert len({(cell["noise"], cell["d_prime"]) for cell in cells}) == 12
    for cell in cells:
        assert cell["median_fixations"] == pytest.approx(cell["published_median"], 0.2, 1.5)
        assert cell["error_rate"] <= cell["people_error_rate"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("psychophysics --task gabor --model belief", "has not learned"),
        ("psychophysics --task gabor --vary colour=1,2", "no factor 'colour'"),
        ("psychophysics --task gabor --vary frequency=2,4", "would not notice"),
        ("psychophysics --task feature --model elm", "measure an agent's senses"),
        ("psychophysics --task feature --vary set_size=99", "set_size must be"),
        ("evaluate --model ideal", "reads no pictures"),
        ("train ideal", "nothing to train"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(words, cause, tmp_path, capsys):
    assert main([*words.split(), "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())
