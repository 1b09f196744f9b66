"""The agent protocol, and the one loop that every agent runs in."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fovea_jax.devices import varying_like
from fovea_jax.errors import FoveaError
from fovea_jax.geometry import centre
from fovea_jax.image import as_image
from fovea_jax.sensors.base import Glimpse, Sensor
from fovea_jax.task import Decision, Task, known_value

UNASKED = 0.0  # In place of a zoom: the task's first zoom holds.


class Agent(Protocol):
    """A pytree that turns glimpses into decisions. It never sees the scene.

    It may set `answers_before_planning` if much of a step serves only the next saccade. `search`
    then compiles the last look apart, which takes longer, but can leave that work out.
    """

    def init(self, key: PRNGKeyArray, task: Task) -> Any:
        """The state before the first look."""
        ...

    def step(self, key: PRNGKeyArray, state: Any, glimpse: Glimpse) -> tuple[Any, Decision]:
        """Take in one glimpse, and decide."""
        ...


class Carry(NamedTuple):
    """A search between two looks."""

    key: PRNGKeyArray
    looks: Int[Array, ""]
    gaze: Float[Array, "2"]
    state: Any
    stopped: Bool[Array, ""]
    zoom: Float[Array, ""]
    """The zoom that the agent has asked for, or `UNASKED`."""
    task: Task


class Look(NamedTuple):
    """What a trace keeps by default, with one row for each look."""

    gaze: Float[Array, "*looks 2"]
    decision: Decision
    zoom: Float[Array, "*looks"] | None = None


Keep = Callable[[Glimpse, Decision], Any]


def keep_decision(glimpse: Glimpse, decision: Decision) -> Look:
    """Keep the gaze and the decision, but not its maps, which grow with the scene."""
    return Look(glimpse.gaze, decision._replace(maps=None), glimpse.zoom)


def begin(key: PRNGKeyArray, agent: Agent, task: Task) -> Carry:
    """A search that has yet to take its first look, at the task's start or the scene's centre."""
    init_key, key = jax.random.split(key)
    state, unasked = agent.init(init_key, task), jnp.float32(UNASKED)
    gaze = centre(task.size) if task.start is None else task.start
    return Carry(key, jnp.int32(0), gaze, state, jnp.bool_(False), unasked, task)


def uses_zoom(sensor: Any, task: Task) -> bool:
    """Whether looks are taken at a zoom. Plain looks are quicker, where they will do."""
    return getattr(sensor, "zooms", False) and task.needs_zoom(sensor.fovea)


def _take_look(sensor: Any, scene: Any, carry: Carry) -> Glimpse:
    look = sensor.look
    if getattr(sensor, "noisy", False):  # The agent's keys count up from 0, and these down from -1.
        look = partial(look, key=jax.random.fold_in(carry.key, ~carry.looks))
    if not uses_zoom(sensor, carry.task):
        return look(scene, carry.gaze)
    zoom = jnp.where(carry.zoom == UNASKED, carry.task.first_zoom(sensor.fovea), carry.zoom)
    return look(scene, carry.gaze, zoom)


def advance(
    sensor: Sensor,
    agent: Agent,
    scene: Any,
    carry: Carry,
    *,
    looks: int,
    keep: Keep = keep_decision,
    unroll: bool = False,
) -> tuple[Carry, Any]:
    """Go on for `looks` looks. Once the agent has said stop, `carry.stopped` stays set.

    Set `unroll` to differentiate through the loop: on a CPU, a convolution's gradient is dozens
    of times slower inside a rolled scan.
    """

    def look(carry: Carry, _: None) -> tuple[Carry, Any]:
        glimpse = _take_look(sensor, scene, carry)
        key = jax.random.fold_in(carry.key, carry.looks)
        state, decision = agent.step(key, carry.state, glimpse)
        stopped = carry.stopped | decision.stop
        zoom = carry.zoom if decision.zoom is None else jnp.float32(decision.zoom)
        after = Carry(carry.key, carry.looks + 1, decision.gaze, state, stopped, zoom, carry.task)
        return after, keep(glimpse, decision)

    carry = varying_like(carry, (sensor, agent, scene, carry))
    # 0 unrolls everything, where True would leave a scan of length one rolled.
    return jax.lax.scan(look, carry, length=looks, unroll=0 if unroll or looks == 1 else 1)


def follow(
    sensor: Sensor,
    agent: Agent,
    scene: Any,
    carry: Carry,
    gazes: Float[Array, "fixations 2"],
    *,
    keep: Callable[[Glimpse, Decision, Float[Array, "2"]], Any],
) -> tuple[Carry, Any]:
    """Look at each of `gazes` but the last, wherever the agent would rather look.

    `keep(glimpse, decision, landing)` is also given the gaze that comes next, to score it.
    """

    def look(carry: Carry, saccade: tuple[Array, Array]) -> tuple[Carry, Any]:
        gaze, landing = saccade
        search = sensor, agent, scene, carry._replace(gaze=gaze)
        carry, kept = advance(*search, looks=1, keep=lambda seen, said: keep(seen, said, landing))
        return carry._replace(gaze=landing), jax.tree.map(lambda leaf: leaf[0], kept)

    carry = varying_like(carry, (sensor, agent, scene, carry, gazes))
    return jax.lax.scan(look, carry, (gazes[:-1], gazes[1:]))


def search(
    key: PRNGKeyArray,
    sensor: Sensor,
    agent: Agent,
    image: Any,
    task: Task | None = None,
    *,
    saccades: int,
    stop: bool = False,
    keep: Keep = keep_decision,
) -> Any:
    """Search one image. The trace has a row for the first look and one after each saccade.

    With `stop`, the row in which the agent says stop is repeated to the end.
    """
    if not isinstance(saccades, Integral) or saccades < 0:
        raise FoveaError(f"saccades must be a whole number, 0 or more, not {saccades!r}.")
    image = jnp.asarray(as_image(image))
    task = Task.of(image) if task is None else task
    scene, carry = sensor.prepare(image, task.size), begin(key, agent, task)
    run = partial(advance, sensor, agent, scene, keep=lambda g, d: (d.stop, g.gaze, keep(g, d)))
    if saccades and getattr(agent, "answers_before_planning", False):
        # Outside the scan, the compiler drops a last plan that `keep` does not ask for.
        carry, early = run(carry, looks=saccades)
        _, last = run(carry, looks=1)
        stops, gazes, trace = jax.tree.map(lambda *parts: jnp.concatenate(parts), early, last)
    else:
        _, (stops, gazes, trace) = run(carry, looks=saccades + 1)
    if (gazes := known_value(gazes)) is not None and not np.isfinite(gazes).all():
        raise FoveaError(
            "The agent chose a gaze that is not a number. Check its policy and weights."
        )
    if not stop:
        return trace
    rows = jnp.minimum(jnp.arange(saccades + 1), stops.at[-1].set(True).argmax())
    return jax.tree.map(lambda leaf: leaf[rows], trace)
