"""Files as each release wrote them must open, whole, in every later one. Never rewrite them."""

import json
import shutil
from pathlib import Path

import chex
import numpy as np
import pytest

import fovea_jax as fj
from fovea_jax.storage.configs import config_to_toml
from fovea_jax.training.earlier_runs import as_begun

FORMATS = Path(__file__).parent / "formats"
MODELS = [
    (path.parent, name)
    for path in sorted(FORMATS.glob("*/answers.json"))
    for name in json.loads(path.read_text())
]


@pytest.fixture
def stored():
    """Runs and sweeps are the same in version 2, but for its number."""
    return FORMATS / "1"


@pytest.mark.parametrize(("stored", "name"), MODELS)
def test_a_stored_model_gives_its_stored_answer(stored, name, digits):
    picture = np.pad(digits.images[0], ((20, 16), (10, 26), (0, 0)))
    (result,) = fj.search_images(fj.load_model(stored / name), [picture], saccades=1)
    label, *numbers = json.loads((stored / "answers.json").read_text())[name]
    assert result.targets[0].label == label
    assert result.targets[0][1:4] == pytest.approx(numbers, rel=1e-3)


@pytest.mark.slow
def test_a_stored_run_resumes_from_its_checkpoint(stored, tmp_path):
    run = shutil.copytree(stored / "run", tmp_path / "run")
    (run / "model.safetensors").unlink()
    steps = []
    model = fj.train(
        fj.read_config(run / "config.toml"), run, progress=lambda *a: steps.append(a[1])
    )
    assert steps[0] > 0
    expected = fj.load_model(stored / "run")
    # A softmax ignores this bias, so its gradient is only rounding, which Adam then magnifies.
    for each in (model, expected):
        each.agent.network.localiser_output.bias[...] *= 0
    chex.assert_trees_all_close(model, expected, atol=1e-4)


def test_a_stored_sweep_keeps_its_scores(stored, tmp_path, monkeypatch):
    monkeypatch.setattr("fovea_jax.experiments.sweeps.tally_trials", None)
    out, model = (
        shutil.copytree(stored / "sweep", tmp_path / "sweep"),
        fj.load_model(stored / "run"),
    )
    table = fj.sweep(model.config, {"upright": [0.2]}, out, model=model, trials=9)
    fj.write_csv(table, tmp_path / "sweep.csv")
    assert (tmp_path / "sweep.csv").read_text() == (out / "sweep.csv").read_text()


@pytest.mark.parametrize(
    ("name", "text"), [("config.toml", "format = "), ("record.json", '"format": ')]
)
def test_a_newer_run_is_refused_by_name(stored, name, text, tmp_path):
    run = shutil.copytree(stored / "run", tmp_path / "run")
    (run / name).write_text((run / name).read_text().replace(text, f"{text}9"))
    with pytest.raises(fj.FoveaError, match=f"{name} has format version 9{stored.name}"):
        fj.train(fj.read_config(stored / "run/config.toml"), run)


@pytest.mark.parametrize("steps", [None, 7])
@pytest.mark.parametrize("name", ["quick", "belief", "belief-uniform"])
def test_the_command_that_began_a_run_resumes_it_though_its_preset_has_changed(
    stored, name, steps, tmp_path
):
    def commanded(config, data="sample"):
        return fj.override(fj.with_steps(config, steps) if steps else config, {"data": data})

    then = commanded(fj.read_config(stored / f"{name}.toml"))
    (tmp_path / "config.toml").write_text(config_to_toml(then))
    (tmp_path / "model.safetensors").touch()
    assert as_begun(commanded(fj.preset(name)), tmp_path) == then
    another = commanded(fj.preset(name), data="fashion-mnist")
    assert as_begun(another, tmp_path) == another


def test_a_runs_config_takes_no_newer_setting_from_the_preset(stored):
    path = stored / "quick.toml"
    assert fj.read_config(path, fj.preset("quick")) == fj.read_config(path)
