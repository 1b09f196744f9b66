"""RetinotopicNet's training: the greedy loss alone, then together with the aggregate one.

An example starts from a random gaze and makes some saccades. Its loss is

    (greedy + aggregate) / 2 + position_weight * position,

where `greedy` is the class loss of the look after the first saccade, alone; `aggregate` is the
RNN's class loss after each saccade k, averaged with weights that grow as exp(k); and `position` is
the localiser's loss, half from the first look and half from the later ones.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from einops import rearrange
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
"""The share of examples that start from the centre, as every real search does."""
BUMP_AT_GAZE, BUMP_GROWTH = 0.7, 0.15
"""The deviation of the localiser's teacher: in pixels, and per pixel of the target's distance."""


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
    is_diagonal = jnp.arange(turns) % 2 == 1
    spared = is_diagonal[:, None] & (jnp.arange(classes) == label)
    logits = rearrange(logits, "... turn label -> ... (turn label)")
    counted = ~spared.ravel()
    # The first turn comes first, so the label is also the index of (upright, label).
    wanted = (1 - LABEL_SMOOTHING) * jax.nn.one_hot(label, len(counted))
    wanted += jnp.where(counted, LABEL_SMOOTHING, 0) / counted.sum()
    return jax.nn.logsumexp(logits, -1, where=counted) - logits @ wanted


def _position_loss(gaze_map: Map, gaze: Array, target: Array) -> Array:
    """Cross-entropy with a bump on the target, as wide as the grid is coarse there."""
    eccentricity = jnp.sqrt(squared_distance(jax.lax.stop_gradient(gaze), target))
    deviation = BUMP_AT_GAZE + BUMP_GROWTH * eccentricity
    squared_errors = squared_distance(jax.lax.stop_gradient(gaze_map.positions), target)
    wanted = jax.nn.softmax(-squared_errors / (2 * deviation**2), axis=None)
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
    display_key, spread_key, start_key, centre_key, search_key, noise_key = jax.random.split(key, 6)
    display = source.draw(display_key)
    target, task = display.positions[0], Task.of(display.image)
    sensor = LogPolarSensor(config.grid, config.fill)
    agent_class = RetinotopicAgent if config.later_gradients else _Detached
    agent = agent_class(network, config.grid)
    scene = sensor.prepare(display.image)

    # The start lies about the target, by a log-uniform spread of 1 to `start_spread` pixels.
    spread = config.start_spread ** jax.random.uniform(spread_key)
    start = jnp.clip(target + spread * jax.random.normal(start_key, (2,)), 0, task.size - 1)
    start = jnp.where(jax.random.bernoulli(centre_key, FROM_CENTRE), centre(task.size), start)
    # The first look is never classified, so it skips the deep layers.
    gaze, first_map = agent.aim(network.early(sensor.look(scene, start).features), start, task.size)
    carry = begin(search_key, agent, task)
    carry = carry._replace(
        gaze=gaze + config.gaze_noise * jax.random.normal(noise_key, (2,)),
        state=carry.state._replace(looks=jnp.int32(1)),
    )

    def keep(glimpse: Any, decision: Any) -> tuple:
        return decision.extras, _position_loss(decision.maps["gaze"], glimpse.gaze, target)

    _, (logits, later_position_losses) = advance(
        sensor, agent, scene, carry, looks=saccades, keep=keep, unroll=True
    )
    label = display.labels[0]
    greedy = class_loss(logits.greedy[0], label)
    aggregate_losses = class_loss(logits.aggregate, label)
    aggregate = aggregate_losses @ jax.nn.softmax(jnp.arange(float(saccades)))
    position = (_position_loss(first_map, start, target) + later_position_losses.mean()) / 2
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
