"""`fit` on any pytree, with any optimiser, and its step inside a user's own transformations."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import fovea_jax as fj

KEY = jax.random.key(0)
STAGE = fj.StageConfig(steps=100, batch=8, optimiser="adam", learning_rate=0.2)


def line(key, network, slope, progress):
    x = jax.random.normal(key)
    return {"loss": (network["slope"] * x + network["bias"] - (slope * x + 1)) ** 2}


def fit(network=None, slope=2.0, **options):
    return fj.fit(
        KEY, network or {"slope": 0.0, "bias": jnp.zeros(())}, line, slope, STAGE, **options
    )


def test_a_plain_pytree_is_trained_and_its_other_leaves_are_kept():
    others = {"unread": 0.98, "count": 3, "name": "line", "activation": jnp.tanh}
    trained = fit({"slope": 0.0, "bias": np.zeros((), np.float32)} | others)
    assert (trained["slope"], trained["bias"]) == pytest.approx((2, 1), abs=0.05)
    assert {name: trained[name] for name in others} == others | {"unread": np.float32(0.98)}


@pytest.mark.parametrize("optimiser", [optax.sgd(0.1), optax.lbfgs()], ids=["sgd", "lbfgs"])
def test_any_optimiser_is_taken(optimiser):
    def bowl(key, point, context, progress):
        return {"loss": jnp.array([1.0, 3.0]) @ (point - jnp.array([2.0, 1.0])) ** 2}

    lowest = fj.fit(KEY, jnp.zeros(2), bowl, None, STAGE, optimiser=optimiser)
    assert lowest.tolist() == pytest.approx([2, 1], abs=0.01)


def test_an_optimiser_sees_the_parameters_by_name():
    labels = {"slope": "learn", "bias": "keep"}
    optimiser = optax.partition({"learn": optax.sgd(0.05), "keep": optax.set_to_zero()}, labels)
    trained = fit(optimiser=optimiser)
    assert (trained["slope"] > 1.5, trained["bias"]) == (True, 0)


class Scaled(fj.Part):
    layer: nnx.Linear
    gain: float
    table: jax.Array
    constants = ("table",)


def test_frozen_parts_and_constants_stay_as_they_are():
    def loss(key, network, context, progress):
        return {"loss": (network.gain * network.layer(network.table) - 5) ** 2}

    before = Scaled(nnx.Linear(2, 1, rngs=nnx.Rngs(0)), 1.0, jnp.ones(2))
    after = fj.fit(KEY, before, loss, None, STAGE, frozen=["layer/kernel"])
    chex.assert_trees_all_equal(
        (after.layer.kernel, after.table), (before.layer.kernel, before.table)
    )
    assert loss(KEY, after, None, 1)["loss"] < 0.01
    assert after.gain != 1 and after.layer.bias[0] != 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"frozen": ["slop"]}, "no part 'slop'.*bias, slope"),
        ({"frozen": ["slope", "bias"]}, "nothing to train"),
        ({"network": {"slope": 0, "bias": 0}}, "nothing to train"),
    ],
)
def test_a_training_that_would_do_nothing_is_refused(options, cause):
    with pytest.raises(fj.FoveaError, match=cause):
        fit(**options)


def test_a_path_resumes_the_same_training_and_refuses_another(tmp_path):
    def ctrl_c(name, done, *_):
        if done == 30:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        fit(run=str(tmp_path), progress=ctrl_c)
    steps = []
    resumed = fit(run=tmp_path, progress=lambda name, done, *_: steps.append(done))
    assert steps[0] == 31
    chex.assert_trees_all_equal(resumed, fit())
    for other in ({"slope": 3.0}, {"optimiser": optax.sgd(0.01)}, {"frozen": "bias"}):
        with pytest.raises(fj.FoveaError, match="other settings"):
            fit(run=tmp_path, **other)


def test_a_path_tells_apart_schedules_that_start_at_zero(tmp_path):
    slow, fast = (optax.sgd(optax.linear_schedule(0, peak, 9)) for peak in (0.01, 0.1))
    fit(run=tmp_path, optimiser=slow)
    with pytest.raises(fj.FoveaError, match="other settings"):
        fit(run=tmp_path, optimiser=fast)


@pytest.mark.slow
def test_steps_and_searches_run_in_a_users_shard_map():
    script = Path(__file__).with_name("in_shard_map.py")
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    assert subprocess.run([sys.executable, script], env=environment).returncode == 0
