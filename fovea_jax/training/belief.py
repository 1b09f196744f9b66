"""The belief agent's training: What and Where, each on discs and on rectangles."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fovea_jax.agents.model import build_sensor, build_view
from fovea_jax.config import BeliefConfig
from fovea_jax.control.views import View
from fovea_jax.data.load import Data
from fovea_jax.data.scenes import Scenes
from fovea_jax.geometry import centre, squared_distance
from fovea_jax.sensors.base import Sensor
from fovea_jax.sensors.pyramid import build_scene, read_fovea
from fovea_jax.stimuli.base import Display, Source
from fovea_jax.stimuli.displays import ClutterDisplays
from fovea_jax.stimuli.scenes import SceneCrops
from fovea_jax.training.trainer import Trainer

CALIBRATION_BATCHES = 32
# Lengths, in sides of the fovea.
READ_DEVIATION, READ_REACH, EMPTY_GAP, SAME_TARGET = 0.11, 0.4, 0.57, 0.4
DECOYS = 12
MOST_TARGETS_IN_A_CROP = 16
TARGET_DENSITY = 2e-4  # About that of the training displays, so that Where gives likelihood ratios.


class VariedDisplays(struct.PyTreeNode):
    """Training displays that stand in for scenes of every size."""

    displays: ClutterDisplays

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Draw a contrast, and for a rectangle a size and a gain; then a display."""
        keys = jax.random.split(key, 6)
        config = self.displays.config
        # Most are fairly faint, where there is most to learn.
        share = jnp.where(
            jax.random.bernoulli(keys[0], 0.25),
            jax.random.uniform(keys[1]),
            jax.random.triangular(keys[1], 0.0, 0.2, 1.0),
        )
        contrast = config.min_contrast + share * (config.max_contrast - config.min_contrast)
        if self.displays.data.masks is not None:
            contrast = jax.random.uniform(keys[1], minval=0.85)
        displays = self.displays.replace(contrast=contrast)
        if displays.disc:
            return displays.draw(keys[2], item)
        canvas = jnp.array([config.width, config.height])
        size = jax.random.randint(keys[3], (2,), displays.data.images.shape[1], 2 * canvas)
        size = jnp.minimum(size, canvas)
        absent = 1 - (1 - displays.absent) * jnp.sqrt(size.prod() / canvas.prod())
        display = displays.replace(size=size, absent=absent).draw(keys[2], item)
        return _with_gain(keys[4], display)


class VariedCrops(struct.PyTreeNode):
    """Training crops of real scenes."""

    crops: SceneCrops

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Draw a crop and a gain."""
        key, gain_key = jax.random.split(key)
        return _with_gain(gain_key, self.crops.draw(key, item))


def _with_gain(key: PRNGKeyArray, display: Display) -> Display:
    # Large clutter has greater extremes, so stretching leaves the rest of it fainter.
    gain = jax.random.uniform(key, minval=0.72, maxval=1.12)
    return display._replace(image=jnp.clip(0.5 + gain * (display.image - 0.5), 0, 1))


def _sources(config: BeliefConfig, data: Data, stage: str) -> tuple[Source, Source]:
    """The configured displays, and rectangles. Several targets give more to learn from."""
    side = config.display.width if stage == "what" else config.display.width * 3 // 2
    if isinstance(data, Scenes):
        width, height = (min(side, int(most)) for most in data.photos.sizes.max(0))
        crops = VariedCrops(SceneCrops(data, width, height, MOST_TARGETS_IN_A_CROP))
        return crops, crops
    own = ClutterDisplays(data, config.display, distortion=config.distortion)
    rectangle = own.replace(config=replace(config.display, width=side, height=side, disc=False))
    if stage == "what":
        pair = own.replace(targets=5), rectangle.replace(targets=4)
    else:
        pair = own.replace(targets=3, absent=0.3), rectangle.replace(targets=6, absent=0.15)
    return VariedDisplays(pair[0]), VariedDisplays(pair[1])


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
    wanted = jax.nn.softmax(log_area - distance / (2 * (0.055 * fovea) ** 2), 1)
    return 0.5 * none + ((rivals - wanted @ logits) * view.locate(offsets)[2]).sum()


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


def train_what(trainer: Trainer, config: BeliefConfig, what: Any) -> Any:
    """The first stage."""
    sources = _sources(config, trainer.train, "what")
    return trainer.fit("what", what, partial(what_loss, config=config), sources, config.what)


def train_where(trainer: Trainer, config: BeliefConfig, where: Any) -> Any:
    """The second stage, which does not depend on the first."""
    own, rectangles = _sources(config, trainer.train, "where")
    disc = isinstance(own, VariedDisplays) and own.displays.disc
    lessons = Lesson(own, 0.55, 0.7 if disc else 1.0), Lesson(rectangles, 0.05, 1.0)
    sensor, lessons = jax.device_put((build_sensor(config), lessons))
    if trainer.from_nothing:
        sample = jax.jit(jax.vmap(_looks, (0, None, None)))
        keys = jax.random.split(trainer.key("calibration"), (CALIBRATION_BATCHES, 64))
        where.calibrate(jnp.concatenate([sample(k, sensor, lessons[0])[0] for k in keys]))
    loss = partial(where_loss, config=config)
    return trainer.fit("where", where, loss, (sensor, lessons), config.where)


def train_belief(trainer: Trainer, config: BeliefConfig, weights: dict[str, Any]) -> dict[str, Any]:
    """Run both stages."""
    return {
        "what": train_what(trainer, config, weights["what"]),
        "where": train_where(trainer, config, weights["where"]),
    }
