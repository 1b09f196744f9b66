import jax
import jax.numpy as jnp
import pytest
import skimage.data
from flax import struct
from tiny_networks import skip_if_offline

import fovea_jax as fj
from fovea_jax.storage.models import shipped_models

PATCHES = fj.LogPolarSensor()


@pytest.mark.parametrize("name", shipped_models())
@pytest.mark.slow
def test_our_agents_keep_the_contract(name):
    if name in ("photo", "human"):
        skip_if_offline()
    model = fj.load_model(name)
    if name == "photo":
        model = model.with_examples(skimage.data.coffee()[:64, :64])
    assert fj.check_agent(model.agent, model.sensor, channels=model.channels) is None


class Faulty(struct.PyTreeNode):
    fault: object = struct.field(pytree_node=False)

    def init(self, key, task):
        return jnp.zeros(1)

    def step(self, key, state, glimpse):
        sound = fj.Decision(glimpse.gaze, jnp.ones(2) / 2, glimpse.gaze, jnp.bool_(False))
        return self.fault(state, sound)

    def prepare(self, image, size=None):
        return image

    def look(self, scene, gaze):
        return self.fault(scene, gaze)


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        (lambda s, d: (s, d if s[0] > 0 else None), "under jit"),
        (lambda s, d: (jnp.append(s, 1), d), "same structure"),
        (lambda s, d: (s, d._replace(gaze=d.gaze.astype(int))), "two floats"),
        (lambda s, d: (s, d._replace(stop=jnp.zeros(2))), "one boolean"),
        (lambda s, d: (s, d._replace(position=d.gaze / 0)), "finite"),
        (lambda s, d: (s, d._replace(probabilities=jnp.ones(2))), "sums to 1"),
        (lambda s, d: (s, d._replace(maps={"gaze": fj.Map(jnp.ones((3, 2)), jnp.ones(3))})), "map"),
    ],
)
def test_a_faulty_agent_is_told_which_rule_it_breaks(fault, rule):
    with pytest.raises(fj.FoveaError, match=rule):
        fj.check_agent(Faulty(fault), PATCHES)


def _unbatchable(scene, gaze):
    return fj.Glimpse(gaze, None, jax.pure_callback(abs, gaze, gaze))


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        (lambda scene, gaze: scene[int(gaze[0])], "under jit"),
        (lambda scene, gaze: scene, "return a Glimpse"),
        (_unbatchable, "under vmap"),
        (lambda scene, gaze: fj.Glimpse(gaze, None, 1 / gaze), "finite"),
        (lambda scene, gaze: fj.Glimpse(gaze, None, scene.mean()), "padding"),
    ],
)
def test_a_faulty_sensor_is_told_which_rule_it_breaks(fault, rule):
    with pytest.raises(fj.FoveaError, match=rule):
        fj.check_sensor(Faulty(fault))
