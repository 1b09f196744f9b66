import json
import os
import signal
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import fovea_jax as fj
from fovea_jax.geometry import site_offsets
from fovea_jax.models.paper.training import shifted_answers, true_accuracies
from fovea_jax.storage.runs import Checkpoint, Run, open_run
from fovea_jax.training import fit as fitting

KEY = jax.random.key(0)
STAGE = fj.StageConfig(steps=120, batch=16, learning_rate=0.25, weight_decay=0)
TRUE_KERNEL = jnp.array([[1.0, -2.0], [0.5, 0.0], [0.0, 1.5]])


def line():
    return nnx.Linear(3, 2, rngs=nnx.Rngs(0))


def regression(key, network, kernel, progress):
    x = jax.random.normal(key, (3,))
    return {"loss": ((network(x) - x @ kernel) ** 2).sum()}


def fit(run=None, loss=regression, **options):
    return fj.fit(KEY, line(), loss, TRUE_KERNEL, STAGE, run=run, **options)


def signal_at(step, number=signal.SIGINT):
    return lambda name, done, total, note: done == step and os.kill(os.getpid(), number)


def test_fit_finds_a_known_answer():
    np.testing.assert_allclose(fit().kernel[...], TRUE_KERNEL, atol=0.02)


def test_ctrl_c_saves_and_the_resumed_run_is_bit_identical(tmp_path):
    run = Run(tmp_path)
    for step in (7, 63):
        with pytest.raises(KeyboardInterrupt):
            fit(run, progress=signal_at(step))
    steps = []
    resumed = fit(run, progress=lambda name, done, *_: steps.append(done))
    assert steps[0] == 64
    chex.assert_trees_all_equal(resumed, fit())
    log = [json.loads(row) for row in (tmp_path / "metrics-fit.jsonl").read_text().splitlines()]
    assert [row["step"] for row in log] == [8, 50, 64, 100, 120]


def test_a_damaged_newest_checkpoint_falls_back_to_the_one_before(tmp_path, caplog):
    with pytest.raises(KeyboardInterrupt):
        fit(Run(tmp_path), progress=signal_at(30))
    finished = fit(Run(tmp_path))
    newest = max((tmp_path / "checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:-5])
    chex.assert_trees_all_equal(fit(Run(tmp_path)), finished)
    assert "damaged" in caplog.text


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path, monkeypatch):
    def failing(key, network, kernel, progress):
        return regression(key, network, jnp.where(progress > 0.105, jnp.nan, kernel), progress)

    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(fj.FoveaError, match="NaN"):
        fit(Run(tmp_path), failing)
    kept = Run(tmp_path).restore("fit", fj.start_training(line(), STAGE))
    assert kept.step == 13
    chex.assert_tree_all_finite(kept.state)


def test_a_run_folder_takes_only_its_own_run(tmp_path):
    config = fj.preset("paper")
    with open_run(tmp_path, fj.preset("quick"), "a"):
        pass
    with open_run(tmp_path, config, "a") as run:
        run.save("what", Checkpoint(1, {"a": np.zeros(1)}, []))
        with pytest.raises(fj.FoveaError, match="Another process"), open_run(tmp_path, config, "a"):
            pass
    for other, checksum, cause in [
        (fj.override(config, {"seed": 4}), "a", "seed was 0, not 4"),
        (fj.preset("belief"), "a", "agent was paper"),
        (config, "b", "the data"),
    ]:
        with pytest.raises(fj.FoveaError, match=cause), open_run(tmp_path, other, checksum):
            pass
    assert fj.read_config(tmp_path / "config.toml") == config


@pytest.mark.parametrize("name", ["model.safetensors", "record.json", "config.toml"])
def test_a_users_own_file_is_never_overwritten(name, tmp_path):
    (tmp_path / name).write_text("precious")
    with pytest.raises(fj.FoveaError, match="would replace"):
        fj.train(fj.override(fj.preset("paper"), {"data": "sample"}), tmp_path)
    assert (tmp_path / name).read_text() == "precious"


def test_a_run_is_not_reused_once_its_starting_weights_have_changed(tmp_path):
    model, source = (
        fj.load_model(Path(__file__).parent / "formats/1/run"),
        tmp_path / "a.safetensors",
    )
    config = fj.override(model.config, {"start_from": str(source), "greedy.steps": 0})
    fj.save_model(model, source)
    fj.train(config, tmp_path / "run")
    fj.save_model(jax.tree.map(np.zeros_like, model), source)
    with pytest.raises(fj.FoveaError, match="weights that it starts from"):
        fj.train(config, tmp_path / "run")


@pytest.mark.slow
def test_wheres_teacher_points_to_where_what_reads_best():
    """A What that is right only with the target 5 pixels right of the gaze and 3 above it."""
    dot = np.zeros((1, 28, 28, 1), np.uint8)
    dot[0, 14, 14] = 255
    data = fj.Dataset(dot, np.ones(1, np.int32), ("no", "yes"))
    displays = fj.ClutterDisplays(data, fj.DisplayConfig(noise=0), eccentricity=0.0)
    config = fj.PaperConfig(max_shift=8)
    accuracy_map = shifted_answers(
        KEY, lambda fovea: jnp.stack([0.9, fovea[11, 19, 0]]), displays, config=config
    )
    assert np.argwhere(accuracy_map).tolist() == [[8 - 3, 8 + 5]]
    retina = fj.build_retina()
    teacher = true_accuracies(retina, accuracy_map, jnp.array([2.0, 2.0]), chance=0.0)
    landing = site_offsets(retina.config).reshape(-1, 2)[teacher.argmax()]
    np.testing.assert_allclose(landing, (2 - 5, 2 + 3), atol=1.2)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("paper", {"what_widths": (4, 8, 32), "where_widths": (32,), "max_shift": 4}),
        (
            "quick",
            {"what_widths": (8, 8, 32), "where_width": 8, "where_blocks": 1},
        ),
        ("retinotopic-mnist", {"widths": (8, 16, 32), "depth": 0, "saccades": 2}),
    ],
)
@pytest.mark.slow
@pytest.mark.computes
def test_each_kind_of_model_learns_and_is_saved(name, changes, tmp_path):
    config = fj.with_steps(fj.override(fj.preset(name), {"data": "sample", **changes}), 100)
    stages = ("greedy", "joint") if "widths" in changes else ("what", "where")
    smaller = {f"{stage}.batch": 8 for stage in stages}
    if name == "quick":
        smaller |= {"plain.steps": 3, "plain.batch": 2, "varied.steps": 0}  # test_pages.py runs it.
    if name == "paper":
        smaller |= {"shift_deviation": 0, "map_trials": 20}
    model = fj.train(fj.override(config, smaller), tmp_path)
    for stage in stages[: 1 if "widths" in changes else 2]:
        first, *_, last = map(
            json.loads, (tmp_path / f"metrics-{stage}.jsonl").read_text().splitlines()
        )
        assert last["loss"] < first["loss"]
    assert (tmp_path / "metrics-plain.jsonl").exists() == (name == "quick")
    chex.assert_trees_all_equal(fj.load_model(tmp_path), model)


@pytest.mark.slow
def test_the_borders_stage_trains_where_alone():
    source = Path(__file__).parent / "formats/1/belief.safetensors"
    before = fj.load_model(source)
    changes = {f"{stage}.steps": 0 for stage in ("what", "where", "plain")}
    changes |= {"borders": {"steps": 2, "batch": 2, "optimiser": "adam"}, "start_from": str(source)}
    after = fj.train(fj.override(before.config, changes | {"data": "sample"}))
    chex.assert_trees_all_equal(after.agent.what, before.agent.what)
    assert (after.agent.where.head.kernel[...] != before.agent.where.head.kernel[...]).all()
