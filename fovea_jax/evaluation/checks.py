"""Checks that a sensor or an agent keeps the loop's contract."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np

from fovea_jax.abilities import abilities_of
from fovea_jax.errors import FoveaError
from fovea_jax.loop import Agent, advance, begin
from fovea_jax.sensors.base import Glimpse, Sensor
from fovea_jax.task import Decision, Task

WIDTH, HEIGHT, PADDING, LOOKS = 75, 61, 20, 3
GAZES = np.array([(37.3, 30.4), (0, 0), (74, 11)], np.float32)


@contextmanager
def _requiring(rule: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Users' code can raise anything.
        cause = " ".join(str(error).split())[:300]
        raise FoveaError(f"{rule} ({type(error).__name__}: {cause})") from error


def _images(channels: int) -> np.ndarray:
    return np.random.default_rng(0).random((len(GAZES), HEIGHT, WIDTH, channels), np.float32)


def _assert_same(ours: Any, theirs: Any) -> None:
    chex.assert_trees_all_close(ours, theirs, rtol=2e-3, atol=2e-3)


def _first(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[0], tree)


def _look(sensor: Sensor, image: Any, gaze: Any, size: Any = None) -> Glimpse:
    return sensor.look(sensor.prepare(image, size), gaze)


def check_sensor(sensor: Sensor, *, channels: int = 1) -> None:
    """Raise a `FoveaError` that names the first rule that a sensor breaks."""
    images, look = _images(channels), jax.jit(_look)
    with _requiring("A sensor must be a pytree whose `prepare` and `look` run under jit."):
        glimpse = look(sensor, images[0], GAZES[0])
    with _requiring("`look` must return a Glimpse: a gaze (x, y), and a square fovea or None."):
        assert isinstance(glimpse, Glimpse), type(glimpse)
        chex.assert_shape(glimpse.gaze, (2,))
        if glimpse.fovea is not None:
            chex.assert_shape(glimpse.fovea, (len(glimpse.fovea), len(glimpse.fovea), channels))
    with _requiring("A sensor must give the same glimpse under vmap."):
        glimpses = jax.jit(jax.vmap(_look, (None, 0, 0)))(sensor, images, GAZES)
        _assert_same(_first(glimpses), glimpse)
    with _requiring("A glimpse must be finite, even at the image's border."):
        chex.assert_tree_all_finite(glimpses)
    with _requiring("A glimpse must not show the padding beyond `size`."):
        margins, size = ((0, PADDING), (0, PADDING), (0, 0)), jnp.array([WIDTH, HEIGHT])
        padded = (np.pad(images[2], margins, constant_values=value) for value in (0, 1))
        _assert_same(*(look(sensor, image, GAZES[2], size) for image in padded))


def _check_decisions(decisions: Decision) -> None:
    with _requiring("A decision's gaze and position must be finite."):
        chex.assert_tree_all_finite([decisions.gaze, decisions.position])
    with _requiring("Class probabilities must be one vector that sums to 1."):
        chex.assert_rank(decisions.probabilities, 2)
        assert (decisions.probabilities >= 0).all(), "some are negative or NaN"
        _assert_same(decisions.probabilities.sum(1), jnp.ones(LOOKS))
    for name, (positions, log_probabilities) in (decisions.maps or {}).items():
        with _requiring(f"The map {name!r} needs a position for each entry, and must sum to 1."):
            chex.assert_shape(positions, (*log_probabilities.shape, 2))
            _assert_same(jnp.exp(log_probabilities).reshape(LOOKS, -1).sum(1), jnp.ones(LOOKS))


def check_agent(agent: Agent, sensor: Sensor, *, channels: int = 1) -> None:
    """Raise a `FoveaError` that names the first rule that an agent breaks with this sensor."""
    images, key = _images(channels), jax.random.key(0)
    task = Task.of(images[0]).replace(truth=GAZES[2] if abilities_of(agent).needs_truth else None)

    def one_step(agent: Agent) -> tuple:
        carry = begin(key, agent, task)
        return carry.state, agent.step(key, carry.state, _look(sensor, images[0], carry.gaze))

    with _requiring("An agent must be a pytree whose `init` and `step` run under jit."):
        before, (after, decision) = jax.eval_shape(one_step, agent)
    with _requiring("`step` must return a state of the same structure, shapes and types."):
        chex.assert_trees_all_equal_shapes_and_dtypes(before, after)
    with _requiring("`step` must return a Decision whose gaze is two floats."):
        assert isinstance(decision, Decision), type(decision)
        assert (decision.gaze.shape, decision.gaze.dtype) == ((2,), jnp.float32), decision.gaze
    with _requiring("A decision needs a position (x, y), and one boolean `stop`."):
        assert decision.position.shape == (2,), decision.position
        assert (decision.stop.shape, decision.stop.dtype) == ((), bool), decision.stop

    def decide(agent: Agent, sensor: Sensor, image: Any) -> Decision:
        start = sensor.prepare(image, task.size), begin(key, agent, task)
        return advance(sensor, agent, *start, looks=LOOKS, keep=lambda _, decision: decision)[1]

    with _requiring("An agent must run in the loop."):
        decisions = jax.jit(decide)(agent, sensor, images[0])
    _check_decisions(decisions)
    with _requiring("An agent must give the same first answer under vmap."):
        batched = _first(jax.jit(jax.vmap(decide, (None, None, 0)))(agent, sensor, images))
        # Later looks may rightly differ: rounding can tip a choice between equal places.
        _assert_same(batched.probabilities[0], decisions.probabilities[0])
