"""One contract, for every kind of model, sensor and wrapper."""

import itertools
from functools import cache, partial
from pathlib import Path

import chex
import jax
import numpy as np
import pytest

import fovea_jax as fj
from fovea_jax.config import CONTROLS
from fovea_jax.geometry import centre
from fovea_jax.models.model import assemble
from fovea_jax.models.registry import kind_named, presets

KINDS = sorted({make_config().agent for make_config in presets().values()})
# Their own tests hold to it the kinds that need pretrained networks, or that read no pictures.
KINDS = [kind for kind in KINDS if kind not in ("photo", "human", "ideal")]
SENSORS = {
    "retina": lambda: fj.build_retina(fj.RetinaConfig(rings=5, azimuths=8)),
    "uniform": lambda: fj.UniformSensor(28, "mean"),
    "log-polar": lambda: fj.LogPolarSensor(fj.LogPolarConfig(image_side=32), "mean"),
}
LESIONS = {
    "scotoma": partial(fj.scotoma, radius=3),
    "tunnel": partial(fj.tunnel_vision, radius=20),
    "hemianopia": partial(fj.hemianopia, side="left"),
}


@cache
def untrained(kind):
    config_class, make_recipe = kind_named(kind)
    spec = fj.Spec(config_class(), tuple("0123456789"), 1)
    return assemble(spec, jax.jit(partial(make_recipe().init, spec=spec))(jax.random.key(0)))


def impaired(model):
    sensor = model.sensor
    for lesion in LESIONS.values():
        sensor = lesion(sensor)
    return model.replace(sensor=sensor, agent=fj.with_motor_noise(model.agent))


def assert_keeps_the_contract(model, folder):
    fj.check_agent(model.agent, model.sensor, channels=model.channels)
    fj.save_model(model, folder / "model.safetensors")
    chex.assert_trees_all_equal(fj.load_model(folder), model)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_each_kind_runs_and_is_saved(kind, tmp_path):
    assert_keeps_the_contract(untrained(kind), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_runs_is_saved_and_draws_inside_the_wrappers(kind, digits, tmp_path):
    model = impaired(fj.with_control(untrained(kind), "random"))
    assert_keeps_the_contract(model, tmp_path)
    figure = fj.trial_figure(model, fj.ClutterDisplays(digits), saccades=1)
    assert sum(bool(axes.images) for axes in figure.axes) >= 3


@pytest.mark.slow
@pytest.mark.parametrize(("width", "height"), [(400, 100), (200, 120), (100, 300)])
def test_no_labels_collide_in_the_figure_of_an_oblong_scene(paper, digits, width, height):
    source = fj.ClutterDisplays(digits, fj.DisplayConfig(width=width, height=height, disc=False))
    figure = fj.trial_figure(paper, source, saccades=1)
    figure.draw_without_rendering()
    boxes = [axes.get_tightbbox() for axes in figure.axes]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTROLS)
def test_each_control_runs_and_is_saved(name, tmp_path):
    belief = fj.load_model(Path(__file__).parent / "formats/1/belief.safetensors")
    assert_keeps_the_contract(fj.with_control(belief, name), tmp_path)


@pytest.mark.parametrize("name", SENSORS)
def test_each_sensor_keeps_the_contract(name):
    assert fj.check_sensor(SENSORS[name](), channels=3) is None


@pytest.mark.parametrize("name", LESIONS)
def test_each_lesion_keeps_the_contract(name):
    assert fj.check_sensor(LESIONS[name](fj.LogPolarSensor()), channels=3) is None


def test_annotated_shapes_are_enforced():
    with pytest.raises(TypeError, match="size"):
        centre(np.zeros(3))
