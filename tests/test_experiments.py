import csv
import math

import numpy as np
import pytest

import fovea_jax as fj
from fovea_jax.cli import main

TINY = {"data": "sample", "what_from": "paper", "where_widths": (100, 100), "where.steps": 1}


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.slow
def test_a_recording_agrees_with_its_scanpaths_in_degrees(belief, digits):
    shown = {"contrasts": [0.7], "trials": 20, "empty": True}
    trials, saccades, paths = fj.record_trials(
        belief, digits, eccentricities=[4], pixels_per_degree=8, **shown
    )
    in_pixels = fj.record_trials(belief, digits, eccentricities=[32], **shown)
    assert [row["answer"] for row in trials] == [row["answer"] for row in in_pixels.trials]
    assert [row["target"] is None for row in trials] == [False] * 20 + [True] * 20
    assert len(saccades) == sum(row["saccades"] for row in trials) > 40
    for row in saccades:
        dx, dy = np.diff(paths[row["trial"]].gazes, axis=0)[row["saccade"] - 1]
        angle = math.radians(row["direction"] or 0)
        polar = 8 * row["amplitude"] * np.array([math.cos(angle), -math.sin(angle)])
        assert polar == pytest.approx([dx, dy], abs=1e-3)
    first = [row for row in saccades if row["saccade"] == 1 and row["contrast"]]
    assert np.median([row["amplitude"] for row in first]) == pytest.approx(4, abs=0.4)
    assert np.median([row["landing_error"] for row in first]) < 0.5
    assert not any(row["false_detection"] for row in trials)


def test_the_sign_change_is_interpolated():
    gains = {0: -1.0, 2: -0.5, 4: 1.5, 8: 2.0}
    table = [{"kind": "measured", "eccentricity": e, "gain": g} for e, g in gains.items()]
    assert (fj.sign_change(table), fj.sign_change(table[2:])) == (2.5, None)


@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
def test_psychophysics_writes_every_table_and_figure(tmp_path):
    command = "psychophysics --model paper --data sample --trials 16 --eccentricities 1 4"
    command += " --contrasts 0.05 0.1 0.3 0.7 --pixels-per-degree 8 --hemianopia left"
    assert main([*command.split(), "--out", str(tmp_path)]) == 0
    names = "psychometric-contrast", "thresholds-contrast", "saccades", "false-detections"
    for name in (*names, "speed-accuracy", "information-gain"):
        assert {path.suffix for path in tmp_path.glob(f"{name}.*")} == {".csv", ".pdf", ".png"}
    assert len(rows(tmp_path / "trials.csv")) == 16 * 2 * 5
    assert [row["eccentricity"] for row in rows(tmp_path / "thresholds-contrast.csv")] == ["1", "4"]
    assert main([*command.split(), "--scotoma", "1", "--out", str(tmp_path)]) == 2


@pytest.mark.slow
def test_a_sweep_trains_each_cell_once_and_resumes(tmp_path, monkeypatch):
    config, vary = fj.override(fj.preset("paper"), TINY), {"where.learning_rate": [1e-3]}
    table = fj.sweep(config, vary, tmp_path, seeds=[0, 1], trials=30, saccades=1)
    assert [(row["seed"], row["trials"]) for row in table] == [(0, 30), (1, 30)]
    assert len({row["run"] for row in table}) == 2
    for work in ("training.fit._steps", "experiments.sweeps.tally_trials"):
        monkeypatch.setattr(f"fovea_jax.{work}", None)
    assert fj.sweep(config, vary, tmp_path, seeds=[0, 1], trials=30, saccades=1) == table


@pytest.mark.slow
def test_a_trained_model_is_swept_without_training(tmp_path, capsys):
    command = ["sweep", "--model", "paper", "--data", "sample", "--out", str(tmp_path)]
    flags = "--display.min-contrast 0.1 --trials 200 --after 1 --vary display.max_contrast=0.1,1"
    assert main([*command, *flags.split()]) == 0
    faint, plain = rows(tmp_path / "sweep.csv")
    assert float(faint["high"]) < float(plain["low"])
    assert (tmp_path / "sweep.pdf").exists()
    assert main([*command, "--vary", "retina.azimuths=12"]) == 2
    assert "needs training" in capsys.readouterr().err
