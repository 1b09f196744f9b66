import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

import fovea_jax as fj

KEY = jax.random.key(0)
IMAGE = np.random.default_rng(0).random((70, 90, 3), np.float32)
GAZE = np.array([41.0, 30.0], np.float32)
Y, X = np.mgrid[:70, :90] - GAZE[::-1, None, None]
look = jax.jit(lambda sensor, image: sensor.look(sensor.prepare(image), GAZE))


@pytest.mark.parametrize(
    ("lesion", "extent", "blind"),
    [
        (fj.scotoma, {"radius": 9}, np.hypot(X, Y) < 9),
        (fj.tunnel_vision, {"radius": 9}, np.hypot(X, Y) >= 9),
        (fj.hemianopia, {"side": "left"}, X < 0),
        (fj.hemianopia, {"side": "right"}, X > 0),
    ],
)
def test_a_lesion_sees_what_an_intact_sensor_sees_of_a_masked_image(lesion, extent, blind):
    sensor = fj.build_retina()
    seen, expected = (
        look(lesion(sensor, **extent), IMAGE),
        look(sensor, np.where(blind[..., None], np.float32(0.5), IMAGE)),
    )
    np.testing.assert_allclose(seen.fovea, expected.fovea, atol=1e-6)
    np.testing.assert_allclose(seen.features, expected.features, atol=1e-4)


def test_lesions_combine():
    ring = fj.scotoma(fj.tunnel_vision(fj.LogPolarSensor(), radius=12), radius=6)
    masked = IMAGE * ((np.hypot(X, Y) >= 6) & (np.hypot(X, Y) < 12))[..., None]
    expected = look(fj.LogPolarSensor(), masked).features
    np.testing.assert_allclose(look(ring, IMAGE).features, expected, atol=1e-5)


class Darting(struct.PyTreeNode):
    def init(self, key, task):
        return ()

    def step(self, key, state, glimpse):
        gaze = glimpse.gaze + jnp.array([20.0, 0.0])
        return state, fj.Decision(gaze, jnp.ones(1), gaze, jnp.bool_(False))


def test_motor_noise_grows_with_the_amplitude():
    agent = fj.with_motor_noise(Darting(), share=0.1, floor=1.0)

    def landing(key):
        return fj.search(key, fj.LogPolarSensor(), agent, IMAGE, saccades=1).gaze[1]

    landings = jax.jit(jax.vmap(landing))(jax.random.split(KEY, 4000))
    assert landings.mean(0).tolist() == pytest.approx([65, 35], abs=0.15)
    assert landings.std(0).tolist() == pytest.approx([3, 3], rel=0.04)


@pytest.mark.parametrize(
    "impair",
    [
        lambda: fj.scotoma(None, radius=-1),
        lambda: fj.tunnel_vision(None, radius=float("nan")),
        lambda: fj.hemianopia(None, side="up"),
        lambda: fj.with_motor_noise(None, share=-0.1),
    ],
)
def test_impossible_impairments_are_refused(impair):
    with pytest.raises(fj.FoveaError):
        impair()
