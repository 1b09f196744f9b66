import re
import runpy
from pathlib import Path

import jax
import numpy as np
import pytest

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
    assert len(text.splitlines()) <= 60
    assert not re.search(r"fovea_jax\.|from fovea_jax|fj\._", text)


def test_a_thrifty_policy_makes_shorter_saccades(run):
    shipped, thrifty = run("gaze_policy.py")["amplitudes"]
    assert thrifty < shipped


def test_another_what_learns_to_read(run):
    assert run("other_what.py", "150")["score"]["low"] > 0.3


@pytest.mark.parametrize("name", ["trial_and_error.py", "joint_training.py"])
def test_where_learns_without_an_accuracy_map(name, run):
    where = run(name, "8")["model"].agent.where
    # It starts by predicting even odds everywhere, and most saccades fail.
    assert where.output.bias[...].mean() < -1e-3
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(where))


def test_many_seeds_train_at_once(run):
    accuracies = run("many_seeds.py")["accuracies"].tolist()
    assert min(accuracies) > 0.85 and len(set(accuracies)) > 4


def test_a_moving_target_is_followed(run):
    assert np.median(run("moving_target.py")["errors"]) < 4
