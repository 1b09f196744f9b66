"""A user's parts, kinds and stimuli are saved, loaded and tested like the shipped ones."""

import csv
import enum
import shutil
import sys
from collections import OrderedDict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import fovea_jax as fj
from fovea_jax import plugins
from fovea_jax.cli import main
from fovea_jax.cli.common import controlled
from fovea_jax.config import CONTROLS
from fovea_jax.storage import known_parts

STORED = Path(__file__).parent / "formats/1"
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def tiny():
    return fj.load_model(STORED / "belief.safetensors")


@pytest.fixture(autouse=True)
def no_parts_known(monkeypatch):
    monkeypatch.setattr(known_parts, "_REGISTERED", {})


def nearest(key, belief, *, reach=20.0):
    distance = jnp.linalg.norm(belief.prospects.positions - belief.seen[0], axis=1)
    return belief.prospects.positions[jnp.argmax(belief.prospects.gains / (reach + distance))], None


class Weighted(fj.Part):
    layer: nnx.Linear

    def __call__(self, key, belief):
        return belief.seen[0] + self.layer(belief.probabilities), None


class OwnWhat(nnx.Module):
    def __init__(self, rngs):
        conv = nnx.Conv(1, 2, (3, 3), 4, rngs=rngs)
        self.layers = nnx.Sequential(conv, jax.nn.gelu, jnp.ravel, nnx.Linear(98, 13, rngs=rngs))
        self.norm = nnx.LayerNorm(13, use_bias=False, rngs=rngs)
        self.unused = nnx.Dropout(0.1, rngs=rngs)

    def __call__(self, fovea):
        x = self.norm(self.layers(fovea))
        return fj.Reading(x[3:], x[2], x[:2])


def with_parts(model, **parts):
    return model.replace(agent=model.agent.replace(**parts))


CHANGES = {
    **{name: partial(fj.with_control, name=name) for name in CONTROLS},
    "function": partial(with_parts, policy=nearest),
    "policy with weights": lambda m: with_parts(
        m, policy=Weighted(nnx.Linear(10, 2, rngs=nnx.Rngs(0)))
    ),
    "stopping rule": partial(with_parts, stopping=fj.Confident(0.5)),
    "motor noise": lambda m: m.replace(agent=fj.with_motor_noise(m.agent, share=0.3)),
    "lesions": lambda m: m.replace(
        sensor=fj.hemianopia(fj.scotoma(m.sensor, radius=3), side="left")
    ),
    "another retina": lambda m: m.replace(sensor=m.sensor.replace(fill=0.25)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_opens_whole(change, tiny, tmp_path):
    model = CHANGES[change](tiny)
    fj.save_model(model, tmp_path / "model.safetensors")
    chex.assert_trees_all_equal(fj.load_model(tmp_path), model)


def test_a_users_network_and_a_partial_policy_give_the_same_search(tiny, digits, tmp_path):
    model = with_parts(tiny, what=OwnWhat(nnx.Rngs(0)), policy=partial(nearest, reach=3.0))
    fj.save_model(model, tmp_path / "model.safetensors")
    loaded, fovea = fj.load_model(tmp_path), digits.images[0] / np.float32(255)
    assert jax.tree.structure(loaded.agent.what) == jax.tree.structure(model.agent.what)
    chex.assert_trees_all_equal(loaded.agent.what(fovea), model.agent.what(fovea))
    assert (loaded.agent.policy.func, loaded.agent.policy.keywords) == (nearest, {"reach": 3.0})


class Side(enum.Enum):
    LEFT = 0


def test_flaxs_other_layers_and_pythons_other_values_open_whole(tiny, tmp_path):
    rngs = nnx.Rngs(0)
    layers = OrderedDict(
        embed=nnx.Embed(3, 2, rngs=rngs),
        attention=nnx.MultiHeadAttention(1, 2, decode=False, rngs=rngs),
        exact=nnx.Linear(2, 2, precision=jax.lax.Precision.HIGHEST, rngs=rngs),
        side=Side.LEFT,
    )
    fj.save_model(tiny.replace(agent=layers), tmp_path / "model.safetensors")
    loaded = fj.load_model(tmp_path).agent
    assert (list(loaded), loaded.pop("side")) == (list(layers), layers.pop("side"))
    chex.assert_trees_all_equal(loaded, layers)


def test_a_function_with_other_defaults_is_not_taken_for_the_saved_one(tiny, tmp_path):
    for level in (0.5, 0.9):

        def sure(belief, level=level):
            return belief.presence > level

        fj.save_model(with_parts(tiny, stopping=sure), tmp_path / f"{level}.safetensors")
    with pytest.raises(fj.FoveaError, match=r"other default arguments: \[0.5\]"):
        fj.load_model(tmp_path / "0.5.safetensors")


def test_a_part_that_is_not_known_is_refused_by_name(tiny, tmp_path):
    fj.save_model(with_parts(tiny, policy=nearest), tmp_path / "model.safetensors")
    known_parts._REGISTERED.clear()  # As in another process.
    with pytest.raises(fj.FoveaError, match=r"'nearest'.*--plugin"):
        fj.load_model(tmp_path)
    fj.register_part(nearest)
    assert fj.load_model(tmp_path).agent.policy is nearest


@pytest.mark.parametrize("name", ["this", "os.system", "os:system", "fovea_jax:load_plugin"])
def test_a_file_cannot_name_other_code(name, tiny, tmp_path, rewrite_header):
    fj.save_model(with_parts(tiny, policy=nearest), tmp_path / "model.safetensors")
    rewrite_header(
        tmp_path / "model.safetensors",
        lambda header: header["parts"]["agent"]["fields"].update(policy={"code": name}),
    )
    with pytest.raises(fj.FoveaError, match="not known here"):
        fj.load_model(tmp_path)
    assert "this" not in sys.modules


def test_a_function_that_would_lose_its_values_is_not_saved(tiny, tmp_path):
    def closure(belief):
        return belief.doubt < len(tiny.classes)

    for rule in (closure, lambda belief: True, Patient().init):
        with pytest.raises(fj.FoveaError, match="cannot be saved"):
            fj.save_model(with_parts(tiny, stopping=rule), tmp_path / "model.safetensors")


@pytest.mark.parametrize("name", CONTROLS)
def test_a_control_and_motor_noise_nest_in_either_order(name, tiny):
    def noisy(model):
        return model.replace(agent=fj.with_motor_noise(model.agent))

    one, other = fj.with_control(noisy(tiny), name), noisy(fj.with_control(tiny, name))
    chex.assert_trees_all_equal(one, other)
    assert one.abilities == tiny.abilities._replace(needs_truth=name == "oracle")


class Drifting(NamedTuple):
    agent: object

    def init(self, key, task):
        return self.agent.init(key, task)

    def step(self, key, state, glimpse):
        state, decision = self.agent.step(key, state, glimpse)
        return state, decision._replace(gaze=glimpse.gaze + 5)


def test_a_control_overrules_a_users_wrapper(patient):
    still = fj.with_control(patient.replace(agent=Drifting(patient.agent)), "no-saccade")
    (outcome,) = fj.run_trials(KEY, still, Halves(), trials=1, saccades=2)
    assert outcome.scanpath.tolist() == [[[20, 16]] * 3]


def test_a_blind_control_roams_the_whole_of_a_users_picture(tiny):
    assert controlled(tiny, "random", own_displays=True).agent.policy.radius == 40
    assert controlled(tiny, "random", own_displays=False).agent.policy.radius == np.inf


def test_a_new_config_rebuilds_the_parts_or_is_refused(tiny):
    config = fj.override(tiny.config, {"confidence": 0.5})
    assert tiny.replace(config=config).agent.stopping == fj.Confident(0.5)
    with pytest.raises(fj.FoveaError, match="do not fit"):
        tiny.replace(config=fj.override(config, {"where_width": 99}))
    swapped = with_parts(tiny, policy=nearest)
    with pytest.raises(fj.FoveaError, match="config first"):
        swapped.replace(config=config)
    assert swapped.replace(config=fj.override(tiny.config, {"seed": 3})).agent.policy is nearest


class Halves(fj.Part):
    """A picture that is bright or dark, and whose class says which. It has no factors."""

    def draw(self, key, item):
        label = jax.random.bernoulli(key).astype(int)
        position = jnp.array([[30.0, 20.0]])
        return fj.Display(
            jnp.full((32, 40, 1), 1.0 * label), jnp.array([40, 32]), position, label[None]
        )


class Faint(NamedTuple):
    contrast: float | None = None

    def draw(self, key, item):
        display = Halves().draw(key, item)
        return display._replace(image=0.5 + self.contrast * (display.image - 0.5))


class Patient(fj.Part):
    """Its belief in the right class is 0.2 at first and 0.8 after a saccade, when it stops.

    A picture too near mid grey is taken for a dark one.
    """

    def init(self, key, task):
        return jnp.int32(0)

    def step(self, key, looks, glimpse):
        seen = (glimpse.fovea[14, 14, 0] > 0.7).astype(int)
        right = jnp.where(looks == 0, 0.2, 0.8)
        probabilities = jnp.zeros(10).at[seen].set(right).at[1 - seen].set(1 - right)
        return looks + 1, fj.Decision(glimpse.gaze + 1, probabilities, glimpse.gaze, looks > 0)


@pytest.fixture
def patient(tiny):
    return tiny.replace(sensor=fj.UniformSensor(), agent=Patient())


def test_each_experiment_gives_the_known_values_on_a_users_source(patient):
    summary = fj.evaluate(patient, Halves(), trials=20, saccades=1).summary
    assert [(row["saccades"], row["accuracy"]) for row in summary] == [(0, 0), (1, 1), ("auto", 1)]
    speed = fj.speed_accuracy(patient, Halves(), trials=20, saccades=1)
    assert [(row["rule"], row["mean_saccades"], row["accuracy"]) for row in speed] == [
        ("deadline", 0, 0),
        ("deadline", 1, 1),
        ("confidence", 1, 1),
    ]
    (gain,) = fj.information_gain(patient, Halves(), trials=20)
    assert (gain["gain"], gain["low"]) == pytest.approx((np.log(4),) * 2)
    trials, saccades, _ = fj.record_trials(patient, Halves(), trials=20)
    assert {(row["target"], row["answer"]) for row in trials} == {("0", "0"), ("1", "1")}
    assert [row["amplitude"] for row in saccades] == pytest.approx([2**0.5] * 20)


def test_a_sources_field_is_a_factor(patient, tmp_path):
    options = {"trials": 200, "saccades": 1}
    rows = fj.evaluate(patient, Faint(), contrasts=[0.1, 1], stopping=False, **options).accuracy
    assert [row["accuracy"] for row in rows[1::2]] == [pytest.approx(0.5, abs=0.12), 1]
    with pytest.raises(fj.FoveaError, match="no eccentricity"):
        fj.evaluate(patient, Faint(1.0), eccentricities=[3])
    (row,) = fj.sweep(
        patient.config,
        {"precision": ["float32"]},
        tmp_path,
        model=patient,
        source=Faint(1.0),
        **options,
    )
    assert row["accuracy"] == 1


class Lost(Patient):
    def step(self, key, looks, glimpse):
        looks, decision = super().step(key, looks, glimpse)
        return looks, decision._replace(gaze=jnp.full(2, jnp.nan))


class Coloured(Halves):
    def draw(self, key, item):
        display = super().draw(key, item)
        return display._replace(image=display.image.repeat(3, -1))


def test_mistakes_in_a_request_are_named(patient, tiny):
    def run(model, source, **options):
        return list(fj.run_trials(KEY, model, source, trials=2, **options))

    lost = patient.replace(agent=Lost())
    mistakes = {
        "gaze that is not a number": lambda: run(lost, Halves(), saccades=1),
        "gaze policy": lambda: fj.search_images(lost, [np.zeros((9, 9))], saccades=1),
        "as_image": lambda: run(patient, Coloured()),
        "0 to 9, not 99": lambda: run(tiny, Halves(), cue=99),
        "cannot seek a cued": lambda: run(patient, Halves(), cue=1),
        "must be a pytree": lambda: run(patient, object()),
        "greater than or equal": lambda: fj.RetinaConfig(rings=0),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(fj.FoveaError, match=cause):
            mistake()


def test_a_broken_plugin_is_named_with_its_line(tmp_path):
    (tmp_path / "broken.py").write_text("import math\nmath.nonsense\n")
    with pytest.raises(fj.FoveaError, match=r"broken.py, line 2 failed. AttributeError"):
        fj.load_plugin(tmp_path / "broken.py")


def test_an_installed_plugin_is_found_by_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "lab.py").write_text("import fovea_jax\nfovea_jax.register_stimulus('lab', str)\n")
    about = tmp_path / "lab-1.0.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[fovea_jax.plugins]\nlab = lab\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(plugins, "LOADED", [])
    monkeypatch.setattr("fovea_jax.stimuli.registry._STIMULI", stimuli := {})
    plugins.load_installed_plugins()
    assert stimuli == {"lab": str}


TASK = """
import fovea_jax as fj
fj.register_stimulus("moved", lambda data: fj.PlacedPictures(data, fj.PlacementConfig(side=40)))
"""


@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
def test_a_kind_in_a_plugin_goes_through_every_command(digits, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plugins, "LOADED", [])
    for registry in ("_KINDS", "_PRESETS"):
        module = sys.modules["fovea_jax.models.registry"]
        module.discover()
        monkeypatch.setattr(module, registry, dict(getattr(module, registry)))
    shutil.copy(Path(__file__).parents[1] / "examples/own_agent.py", "mine.py")
    Path("task.py").write_text(TASK)
    np.save("digits.npy", digits.images[:3])
    train = "train gru --data sample --steps 2 --hidden 8 --learn.batch 2 --out run"
    assert main([*train.split(), "--plugin", "mine.py"]) == 0
    for command in (
        "evaluate --trials 2 --contrasts 0.7 --pictures 1 --control random --out own",
        "evaluate --trials 2 --plugin task.py --task moved --fixed-only --out moved",
        "search digits.npy --out found.csv --draw drawings",
        "psychophysics --trials 2 --task moved --scotoma 2",
    ):
        assert main([*command.split(), "--model", "run", "--plugin=mine.py"]) == 0
    assert len(list(csv.DictReader(Path("found.csv").read_text().splitlines()))) == 3
    Path("mine.py").write_text(Path("mine.py").read_text().replace("total / 3", "total"))
    assert main([*train.split(), "--plugin", "mine.py"]) == 2
    del module._KINDS["gru"]
    assert main(["search", "digits.npy", "--model", "run"]) == 2
    assert "no kind of model 'gru'" in capsys.readouterr().err
