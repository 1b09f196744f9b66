import re
import runpy
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy import stats

import fovea_jax as fj

FOLDER = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *arguments])
        return runpy.run_path(str(FOLDER / name), run_name="__main__")

    return run


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.py")), ids=lambda path: path.name)
def test_an_example_is_short_and_needs_only_public_names(path):
    text = path.read_text()
    assert len(text.splitlines()) <= {"own_agent.py": 120, "learned_gaze.py": 80}.get(path.name, 60)
    assert not re.search(r"fovea_jax\.|from fovea_jax|fj\._", text)


@pytest.mark.slow
def test_a_thrifty_policy_makes_shorter_saccades(run):
    shipped, thrifty = run("gaze_policy.py")["amplitudes"]
    assert thrifty < shipped


@pytest.mark.slow
@pytest.mark.computes
@pytest.mark.long
def test_another_what_learns_to_read(run):
    assert run("other_what.py", "150")["score"]["low"] > 0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps"), [("trial_and_error.py", 250), ("joint_training.py", 100)]
)
@pytest.mark.computes
@pytest.mark.long
def test_where_learns_where_the_target_is_without_an_accuracy_map(name, steps, run, digits):
    """So early, it still keeps its gaze at the centre. But its hopes rise at the target's site."""
    model, key = run(name, str(steps))["model"], jax.random.key(0)
    displays = fj.ClutterDisplays(digits, contrast=0.7, eccentricity=15.0)
    batches = list(fj.trace_trials(key, model, displays, trials=8192, saccades=0))
    offsets = np.concatenate([shown.positions[:, 0] - shown.size // 2 for shown, _ in batches])
    hopes = np.concatenate([trace.decision.extras.accuracy[:, 0] for _, trace in batches])
    sites = np.linalg.norm(offsets[:, None] - model.agent.sites, axis=-1).argmin(1)
    # For a Where that ignores the picture, these have a mean of zero.
    rises = (hopes - hopes.mean(0))[np.arange(len(sites)), sites]
    assert rises.mean() > 5 * stats.sem(rises)


@pytest.mark.slow
@pytest.mark.computes
def test_many_seeds_train_at_once(run):
    accuracies = run("many_seeds.py")["accuracies"].tolist()
    assert min(accuracies) > 0.85 and len(set(accuracies)) > 4


@pytest.mark.slow
def test_a_moving_target_is_followed(run):
    assert np.median(run("moving_target.py")["errors"]) < 4


@pytest.mark.slow
@pytest.mark.computes
@pytest.mark.long
def test_a_gaze_policy_learned_from_reward_comes_near_to_elm(run):
    fixations = run("learned_gaze.py", "150")["fixations"]
    assert fixations["learned"] < 1.25 * fixations["elm"] < fixations["untrained"]
