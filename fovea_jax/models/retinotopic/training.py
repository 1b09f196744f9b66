"""RetinotopicNet's training: the greedy loss alone, then together with the aggregate one."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fovea_jax.data.datasets import Dataset
from fovea_jax.geometry import centre, squared_distance
from fovea_jax.loop import advance, begin
from fovea_jax.models.retinotopic.agent import RetinotopicAgent
from fovea_jax.models.retinotopic.config import RetinotopicConfig
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.logpolar import LogPolarSensor
from fovea_jax.stimuli.base import Source
from fovea_jax.stimuli.placed import PlacedPictures
from fovea_jax.task import Decision, Map, Task
from fovea_jax.training.trainer import Trainer

LABEL_SMOOTHING = 0.05
FROM_CENTRE = 0.25


def training_pictures(config: RetinotopicConfig, data: Dataset) -> PlacedPictures:
    """The augmented training set. Nothing in it is ever rotated."""
    scale = (1 - config.scale_jitter, 1 + config.scale_jitter) if config.scale_jitter else None
    return PlacedPictures(data, config.placement, scale=scale, flip=config.flip)


def class_loss(logits: Float[Array, "*looks turns classes"], label: Array) -> Array:
    """Cross-entropy with the label at the first turn, upright, smoothed.

    The right class at a diagonal turn does not count against it. If it did, the network would
    learn to tell the turns apart by the pixel grid, and fail on pictures turned by 45 degrees.
    """
    turns, classes = logits.shape[-2:]
    spared = (jnp.arange(turns) % 2 == 1)[:, None] & (jnp.arange(classes) == label)
    logits, counted = jax.lax.collapse(logits, -2), ~spared.ravel()
    wanted = (1 - LABEL_SMOOTHING) * jax.nn.one_hot(label, len(counted))
    wanted += LABEL_SMOOTHING * counted / counted.sum()
    return jax.nn.logsumexp(logits, -1, where=counted) - logits @ wanted


def _position_loss(gaze_map: Map, gaze: Array, target: Array) -> Array:
    """Cross-entropy with a bump on the target, as wide as the grid is coarse there."""
    deviation = 0.7 + 0.15 * jnp.sqrt(squared_distance(jax.lax.stop_gradient(gaze), target))
    distance = squared_distance(jax.lax.stop_gradient(gaze_map.positions), target)
    wanted = jax.nn.softmax(-distance / (2 * deviation**2), None)
    return -(wanted * gaze_map.log_probabilities).sum()


class _Detached(RetinotopicAgent):
    """No gradient passes back through its saccades."""

    def step(self, key: PRNGKeyArray, state: Any, glimpse: Glimpse) -> tuple[Any, Decision]:
        state, decision = super().step(key, state, glimpse)
        return state, decision._replace(gaze=jax.lax.stop_gradient(decision.gaze))


def retinotopic_loss(
    key: PRNGKeyArray,
    network: Any,
    source: Source,
    progress: Array,
    *,
    config: RetinotopicConfig,
    saccades: int,
) -> dict[str, Array]:
    """From a random start: classify after one saccade (greedy), and after each (aggregate)."""
    keys = jax.random.split(key, 6)
    display = source.draw(keys[0])
    target, task = display.positions[0], Task.of(display.image)
    sensor = LogPolarSensor(config.grid, config.fill)
    agent = (RetinotopicAgent if config.later_gradients else _Detached)(network, config.grid)
    scene = sensor.prepare(display.image)

    spread = config.start_spread ** jax.random.uniform(keys[1])
    start = jnp.clip(target + spread * jax.random.normal(keys[2], (2,)), 0, task.size - 1)
    start = jnp.where(jax.random.bernoulli(keys[3], FROM_CENTRE), centre(task.size), start)
    # The first look is never classified, so it skips the deep layers.
    gaze, first_map = agent.aim(network.early(sensor.look(scene, start).features), start, task.size)
    carry = begin(keys[4], agent, task)
    carry = carry._replace(
        gaze=gaze + config.gaze_noise * jax.random.normal(keys[5], (2,)),
        state=carry.state._replace(looks=jnp.int32(1)),
    )

    def keep(glimpse: Any, decision: Any) -> tuple:
        return decision.extras, _position_loss(decision.maps["gaze"], glimpse.gaze, target)

    _, (logits, later) = advance(
        sensor, agent, scene, carry, looks=saccades, keep=keep, unroll=True
    )
    label = display.labels[0]
    greedy = class_loss(logits.greedy[0], label)
    aggregate = class_loss(logits.aggregate, label) @ jax.nn.softmax(jnp.arange(float(saccades)))
    position = (_position_loss(first_map, start, target) + later.mean()) / 2
    return {
        "loss": (greedy + aggregate) / 2 + config.position_weight * position,
        "accuracy": logits.aggregate[-1].max(0).argmax() == label,
    }


def train_retinotopic(
    trainer: Trainer, config: RetinotopicConfig, weights: dict[str, Any]
) -> dict[str, Any]:
    """Run both stages. The first costs a third as much an example, and does most of the work."""
    network, source = weights["network"], training_pictures(config, trainer.train)
    for name, stage, saccades in (
        ("greedy", config.greedy, 1),
        ("joint", config.joint, config.saccades),
    ):
        loss = partial(retinotopic_loss, config=config, saccades=saccades)
        network = trainer.fit(name, network, loss, source, stage)
    return {"network": network}
