"""The contract that every agent keeps in the one loop."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

import fovea_jax as fj
from fovea_jax.config import CONTROLS

KEY = jax.random.key(0)


@partial(jax.jit, static_argnames=("saccades", "stop", "keep"))
def run(model, image, task=None, **options):
    return fj.search(KEY, model.sensor, model.agent, image, task, **options)


def everything(glimpse, decision):
    return glimpse, decision


@pytest.fixture(scope="module")
def display(digits, draw):
    batch = draw(fj.ClutterDisplays(digits, contrast=0.7, eccentricity=30.0), 1, seed=1)
    return jax.tree.map(lambda leaf: leaf[0], batch)


class Recording(struct.PyTreeNode):
    """A sensor with no image behind it, which plays back earlier glimpses."""

    glimpses: fj.Glimpse

    def prepare(self, image, size=None):
        return None

    def look(self, scene, gaze):
        row = jnp.abs(self.glimpses.gaze - gaze).sum(1).argmin()
        return jax.tree.map(lambda leaf: leaf[row], self.glimpses)


@pytest.mark.parametrize("name", ["paper", "belief", "retinotopic-cluttered"])
@pytest.mark.slow
def test_decisions_depend_on_the_glimpses_alone(name, display):
    model = fj.load_model(name)
    glimpses, decisions = run(model, display.image, saccades=3, keep=everything)
    blind = model.replace(sensor=Recording(glimpses))
    _, replayed = run(blind, np.full_like(display.image, np.nan), saccades=3, keep=everything)
    assert np.isfinite(replayed.probabilities).all()
    chex.assert_trees_all_close(
        replayed._replace(maps=None), decisions._replace(maps=None), atol=2e-3, rtol=2e-3
    )
    np.testing.assert_allclose(decisions.probabilities.sum(1), 1, atol=1e-5)
    np.testing.assert_allclose(np.exp(decisions.maps["gaze"].log_probabilities[0]).sum(), 1, 1e-4)


def test_a_change_that_the_senses_miss_changes_nothing(belief, display):
    wide = np.pad(display.image, ((0, 0), (192, 192), (0, 0)), constant_values=0.5)
    changed = wide.copy()
    changed[:, :20] = 1
    # A fill that is the image's mean, or a look at a zoom, would sense the change.
    model = belief.replace(sensor=belief.sensor.replace(fill=0.5))
    task = fj.Task.of(wide, target_size=28)
    ours, theirs = (run(model, image, task, saccades=1) for image in (wide, changed))
    chex.assert_trees_all_close(ours, theirs, atol=1e-5)


def test_the_paper_agents_trace_follows_its_equations(paper, display):
    trace = run(paper, display.image, saccades=4)
    accuracy, gain = trace.decision.extras
    np.testing.assert_array_equal(trace.gaze[0], [64, 64])
    expected = np.log(accuracy.max(1)) - np.log(trace.decision.probabilities.max(1))
    np.testing.assert_allclose(gain, expected, atol=1e-5)
    np.testing.assert_array_equal(trace.decision.stop, gain < 0)
    landings = np.clip(trace.gaze + paper.agent.sites[accuracy.argmax(1)], 14, 114)
    np.testing.assert_array_equal(trace.gaze[1:], np.round(landings[:-1]))

    stopped, first = run(paper, display.image, saccades=4, stop=True), int(np.argmax(gain < 0))
    assert 0 < first < 4
    np.testing.assert_array_equal(stopped.gaze, trace.gaze[np.minimum(np.arange(5), first)])


@pytest.mark.slow
def test_a_search_can_go_on_from_its_carry(belief, display):
    scene = belief.sensor.prepare(display.image)
    go = partial(jax.jit(fj.advance, static_argnames="looks"), belief.sensor, belief.agent, scene)
    middle, _ = go(fj.begin(KEY, belief.agent, fj.Task.of(display.image)), looks=2)
    _, rest = go(middle, looks=2)
    whole = run(belief, display.image, saccades=3)
    np.testing.assert_array_equal(rest.gaze, whole.gaze[2:])
    np.testing.assert_allclose(
        rest.decision.probabilities, whole.decision.probabilities[2:], atol=1e-4
    )


@pytest.mark.parametrize("name", CONTROLS)
@pytest.mark.slow
def test_each_control_looks_where_it_should(name, belief, display):
    task = fj.Task.of(display.image).replace(
        truth=display.positions[0] if name == "oracle" else None
    )
    gazes = np.asarray(run(fj.with_control(belief, name), display.image, task, saccades=6).gaze)
    gaps = np.linalg.norm(gazes[:, None] - gazes, axis=-1)[np.triu_indices(7, 1)]
    assert ((gazes >= 0) & (gazes <= 127)).all()
    if name == "no-saccade":
        assert (gazes == 64).all()
    elif name == "oracle":
        assert (gazes[1:] == display.positions[0]).all()
    elif name in ("random", "raster"):
        assert gaps.min() >= 14.5
        assert np.hypot(*(gazes - 64).T).max() <= 41
    elif name == "no-memory":
        assert np.linalg.norm(gazes[1:] - display.positions[0], axis=1).max() < 6
    else:
        assert len(np.unique(gazes, axis=0)) >= 5


def test_the_oracle_refuses_to_run_without_the_truth(belief, display):
    with pytest.raises(fj.FoveaError, match="truth"):
        run(fj.with_control(belief, "oracle"), display.image, saccades=1)
