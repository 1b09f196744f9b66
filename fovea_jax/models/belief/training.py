"""The belief agent's training: What and Where, each on discs and on rectangles."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from fovea_jax.data.load import Data
from fovea_jax.data.scenes import Scenes
from fovea_jax.geometry import centre, squared_distance
from fovea_jax.models.belief.config import BeliefConfig
from fovea_jax.models.belief.senses import build_sensor, build_view
from fovea_jax.models.belief.sources import VariedDisplays, training_sources
from fovea_jax.models.belief.views import View
from fovea_jax.sensors.base import Sensor
from fovea_jax.sensors.pyramid import build_scene, read_fovea
from fovea_jax.stimuli.base import Source
from fovea_jax.training.trainer import Trainer

CALIBRATION_BATCHES = 32
# Lengths, in sides of the fovea.
READ_DEVIATION, READ_REACH, EMPTY_GAP, SAME_TARGET = 0.11, 0.4, 0.57, 0.4
DECOYS = 12
AT_BORDERS = 0.5  # So a quarter of the targets lie in a corner.
TARGET_DENSITY = 2e-4  # About that of the training displays, so that Where gives likelihood ratios.


def _patches(key: PRNGKeyArray, source: Source, config: BeliefConfig) -> tuple[Array, ...]:
    """A fovea near each target and two on empty places; the nearest target's label and offset."""
    keys = jax.random.split(key, 4)
    display, side = source.draw(keys[0]), config.fovea
    scene = build_scene(display.image, display.size, depth=1, fill=config.fill)
    targets = jnp.where(display.labels[:, None] < 0, -1e6, display.positions)

    wide = jax.random.bernoulli(keys[1], 0.25, (len(targets), 1))
    shifts = READ_DEVIATION * side * (1 + wide) * jax.random.normal(keys[2], targets.shape)
    shifts /= jnp.maximum(jnp.linalg.norm(shifts, axis=1, keepdims=True) / (READ_REACH * side), 1)

    decoys = jax.random.randint(keys[3], (2, DECOYS, 2), 0, display.size).astype(jnp.float32)
    empty = squared_distance(decoys[:, :, None], targets).min(2) > (EMPTY_GAP * side) ** 2
    # One is the brightest, as the places that fool Where are; the other is any.
    brightness = jax.vmap(partial(read_fovea, scene, side=side // 2))(decoys[0]).mean((1, 2, 3))
    chosen = (empty * jnp.stack([1 + brightness, jnp.ones(DECOYS)])).argmax(1)

    gazes = jnp.concatenate([jnp.round(display.positions + shifts), decoys[(0, 1), chosen]])
    distance = jnp.sqrt(squared_distance(gazes[:, None], targets))
    nearest, distance = distance.argmin(1), distance.min(1)
    present = distance < READ_REACH * side + 1
    foveas = jax.vmap(partial(read_fovea, scene, side=side))(gazes)
    clear = present | (distance > EMPTY_GAP * side)
    offsets = display.positions[nearest] - gazes
    return foveas, jnp.maximum(display.labels[nearest], 0), offsets, present, clear


def what_loss(
    key: PRNGKeyArray, what: Any, sources: tuple, progress: Array, *, config: BeliefConfig
) -> dict[str, Array]:
    """Is there a target? If so, which class is it, and where exactly?"""
    keys = jax.random.split(key, len(sources))
    parts = [_patches(key, source, config) for key, source in zip(keys, sources, strict=True)]
    foveas, labels, offsets, present, clear = map(jnp.concatenate, zip(*parts, strict=True))
    reading = jax.vmap(what)(foveas)
    presence = optax.sigmoid_binary_cross_entropy(reading.presence, present)
    identity = optax.softmax_cross_entropy_with_integer_labels(reading.logits, labels)
    place = optax.huber_loss((reading.offset - offsets) * 14 / config.fovea).sum(1)
    right = present & (reading.logits.argmax(1) == labels)
    return {
        "loss": clear * presence + present * (identity + 0.2 * place),
        "accuracy": right.sum() / jnp.maximum(present.sum(), 1),
    }


class Lesson(NamedTuple):
    """Displays for Where, and where it looks at them from."""

    source: Source
    from_centre: float
    """The share of looks that are a first look."""
    spread: float
    """The share of the display's side over which the others fall."""


def _looks(key: PRNGKeyArray, sensor: Sensor, lesson: Lesson) -> tuple[Array, Array]:
    """One look's features, and the targets' offsets; an absent target's is very large."""
    keys = jax.random.split(key, 3)
    display = lesson.source.draw(keys[0])
    away = lesson.spread * display.size * jax.random.uniform(keys[1], (2,), minval=-0.5, maxval=0.5)
    gaze = centre(display.size) + away * (jax.random.uniform(keys[2]) > lesson.from_centre)
    glimpse = sensor.look(sensor.prepare(display.image, display.size), gaze)
    offsets = jnp.where(display.labels[:, None] < 0, 1e6, display.positions - glimpse.gaze)
    return glimpse.features, offsets


def placement_loss(
    log_ratios: Float[Array, "rows columns"], offsets: Float[Array, "n 2"], view: View, fovea: int
) -> Array:
    """Each target in view must beat the empty places and "none", and "none" the empty places."""
    places, area = view.places()
    log_area = jnp.log(jnp.broadcast_to(area, log_ratios.shape)).ravel()
    logits = log_ratios.ravel() + log_area + jnp.log(TARGET_DENSITY)
    distance = squared_distance(offsets[:, None], places.reshape(-1, 2))
    near = distance < (SAME_TARGET * fovea) ** 2
    none = jax.nn.softplus(jax.nn.logsumexp(jnp.where(near.any(0), -1e4, logits)))
    rivals = jnp.logaddexp(none, jax.nn.logsumexp(jnp.where(near, logits, -1e4), 1))
    # An absent target's distance is so great that its rounding alone could overflow the softmax.
    in_view = view.locate(offsets)[2]
    distance = jnp.where(in_view[:, None], distance, 0)
    wanted = jax.nn.softmax(log_area - distance / (2 * (0.055 * fovea) ** 2), 1)
    return 0.5 * none + ((rivals - wanted @ logits) * in_view).sum()


def where_loss(
    key: PRNGKeyArray, where: Any, context: tuple, progress: Array, *, config: BeliefConfig
) -> dict[str, Array]:
    """The placement loss of one look at each kind of display."""
    sensor, lessons = context
    keys = jax.random.split(key, len(lessons))
    looks = [_looks(key, sensor, lesson) for key, lesson in zip(keys, lessons, strict=True)]
    answers = jax.vmap(where)(jnp.stack([features for features, _ in looks]))
    losses = [
        placement_loss(answer, offsets, build_view(config), config.fovea)
        for answer, (_, offsets) in zip(answers, looks, strict=True)
    ]
    return {"loss": jnp.stack(losses)}


def _where_context(
    config: BeliefConfig, data: Data, *, plain: bool, at_borders: float = 0.0
) -> tuple[Sensor, tuple]:
    own, *others = training_sources(config, data, "where", plain=plain, at_borders=at_borders)
    disc = isinstance(own, VariedDisplays) and own.displays.disc
    lessons = Lesson(own, 0.55, 0.7 if disc else 1.0), *(Lesson(s, 0.05, 1.0) for s in others)
    return jax.device_put((build_sensor(config), lessons))


def train_belief(trainer: Trainer, config: BeliefConfig, weights: dict[str, Any]) -> dict[str, Any]:
    """Train What, then Where, both with plain backgrounds among the rest, and Where at borders."""
    data, where = trainer.train, weights["where"]
    of_what, of_where = partial(what_loss, config=config), partial(where_loss, config=config)
    sources = training_sources(config, data, "what", plain=False)
    what = trainer.fit("what", weights["what"], of_what, sources, config.what)

    sensor, lessons = _where_context(config, data, plain=False)
    if trainer.from_nothing:
        sample = jax.jit(jax.vmap(_looks, (0, None, None)))
        keys = jax.random.split(trainer.key("calibration"), (CALIBRATION_BATCHES, 64))
        where.calibrate(jnp.concatenate([sample(k, sensor, lessons[0])[0] for k in keys]))
    where = trainer.fit("where", where, of_where, (sensor, lessons), config.where)
    if isinstance(data, Scenes) or data.masks is not None:
        return {"what": what, "where": where}

    def of_both(key: PRNGKeyArray, networks: dict, contexts: tuple, progress: Array) -> dict:
        what_key, where_key = jax.random.split(key)
        reading = of_what(what_key, networks["what"], contexts[0], progress)
        placing = of_where(where_key, networks["where"], contexts[1], progress)
        return reading | {"loss": reading["loss"].mean() + placing["loss"].mean()}

    contexts = (
        training_sources(config, data, "what", plain=True),
        _where_context(config, data, plain=True),
    )
    both = trainer.fit("plain", {"what": what, "where": where}, of_both, contexts, config.plain)
    context = _where_context(config, data, plain=True, at_borders=AT_BORDERS)
    where = trainer.fit("borders", both["where"], of_where, context, config.borders)
    return both | {"where": where}
