"""Invariants of every sensor and of the loop, on seeded random cases."""

from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fovea_jax as fj

SENSORS = {
    "retina": fj.build_retina,
    "uniform": lambda: fj.UniformSensor(28, 0.5),
    "log-polar": lambda: fj.LogPolarSensor(fill=0.5),
}
CANVAS = (96, 128, 1)
seeds, sizes = st.integers(0, 2**32 - 1), st.tuples(st.integers(1, 128), st.integers(1, 96))
gazes = st.tuples(st.integers(-20, 150), st.integers(-20, 120))


@jax.jit
def features(sensor, image, gaze):
    return sensor.look(sensor.prepare(image), 1.0 * gaze).features


@pytest.mark.parametrize("name", SENSORS)
@given(seed=seeds, gaze=gazes, share=st.floats(0, 1, allow_subnormal=False))
def test_a_glimpse_of_a_blend_is_the_blend_of_the_glimpses(name, seed, gaze, share):
    look = partial(features, SENSORS[name](), gaze=np.array(gaze))
    a, b = np.random.default_rng(seed).random((2, *CANVAS), np.float32)
    blend = share * look(a) + (1 - share) * look(b)
    np.testing.assert_allclose(look(share * a + (1 - share) * b), blend, atol=2e-4)


@pytest.mark.parametrize("name", SENSORS)
@given(seed=seeds, gaze=gazes, steps=st.tuples(st.integers(0, 4), st.integers(0, 3)))
def test_moving_the_picture_and_the_gaze_together_changes_nothing(name, seed, gaze, steps):
    image, shift = np.full(CANVAS, 0.5, np.float32), 16 * np.array(steps)
    image[4:44, 4:44] = np.random.default_rng(seed).random((40, 40, 1))
    moved, sensor = np.roll(image, shift, (1, 0)), SENSORS[name]()
    here, there = features(sensor, image, np.array(gaze)), features(sensor, moved, gaze + shift)
    np.testing.assert_allclose(here, there, atol=2e-3)


@jax.jit
def trace(key, model, image, size):
    return fj.search(
        key, model.sensor, model.agent, image, fj.Task.of(image, size=size), saccades=3
    )


@pytest.mark.parametrize("name", ["paper", "belief", "retinotopic-cluttered"])
@pytest.mark.slow
def test_any_search_stays_in_its_picture_and_ignores_the_padding(name):
    model = fj.load_model(name)

    @given(seeds, sizes)
    def check(seed, size):
        image, other = np.random.default_rng(seed).random((2, *CANVAS), np.float32)
        other[: size[1], : size[0]] = image[: size[1], : size[0]]
        one, two = (trace(jax.random.key(seed), model, i, np.array(size)) for i in (image, other))
        assert ((one.gaze >= 0) & (one.gaze < np.array(size))).all()
        np.testing.assert_allclose(one.decision.probabilities.sum(1), 1, atol=1e-4)
        np.testing.assert_array_equal(one.decision.probabilities, two.decision.probabilities)

    check()
