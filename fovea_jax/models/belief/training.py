"""The first stages of training: What and Where on targets of one size, in discs and rectangles."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from fovea_jax.data.load import Data
from fovea_jax.data.scenes import LabelledPictures
from fovea_jax.geometry import centre, squared_distance
from fovea_jax.models.belief.config import BeliefConfig
from fovea_jax.models.belief.losses import (
    EMPTY_GAP,
    READ_DEVIATION,
    READ_REACH,
    Wanted,
    placement_loss,
    reading_loss,
)
from fovea_jax.models.belief.networks import log_ratios_of
from fovea_jax.models.belief.senses import build_sensor, build_view
from fovea_jax.models.belief.sources import VariedDisplays, training_sources
from fovea_jax.sensors.base import Sensor
from fovea_jax.sensors.pyramid import build_scene
from fovea_jax.sensors.windows import read_fovea
from fovea_jax.stimuli.base import Source
from fovea_jax.training.trainer import Trainer

CALIBRATION_BATCHES = 32
DECOYS = 12  # Random places, from which two empty ones are chosen.
WIDE_MISSES = 0.25  # The share of gazes that miss their target by twice the usual deviation.
AT_BORDERS = 0.5  # So a quarter of the targets lie in a corner.
FAR_AWAY = 1e6  # Where an absent target is put.


def _patches(key: PRNGKeyArray, source: Source, config: BeliefConfig) -> tuple[Array, Wanted]:
    """A fovea near each target and two on empty places, and what each should read."""
    keys = jax.random.split(key, 4)
    display, side = source.draw(keys[0]), config.fovea
    scene = build_scene(display.image, display.size, depth=1, fill=config.fill)
    targets = jnp.where(display.labels[:, None] < 0, -FAR_AWAY, display.positions)

    wide = jax.random.bernoulli(keys[1], WIDE_MISSES, (len(targets), 1))
    shifts = (
        READ_DEVIATION * side * jnp.where(wide, 2, 1) * jax.random.normal(keys[2], targets.shape)
    )
    shifts /= jnp.maximum(jnp.linalg.norm(shifts, axis=1, keepdims=True) / (READ_REACH * side), 1)

    decoys = jax.random.randint(keys[3], (2, DECOYS, 2), 0, display.size).astype(jnp.float32)
    empty = squared_distance(decoys[:, :, None], targets).min(2) > (EMPTY_GAP * side) ** 2
    # One is the brightest, as the places that fool Where are; the other is any.
    brightness = jax.vmap(partial(read_fovea, scene, side=side // 2))(decoys[0]).mean((1, 2, 3))
    chosen = jnp.where(empty, jnp.stack([1 + brightness, jnp.ones(DECOYS)]), 0).argmax(1)

    gazes = jnp.concatenate([jnp.round(display.positions + shifts), decoys[(0, 1), chosen]])
    distance = jnp.sqrt(squared_distance(gazes[:, None], targets))
    nearest, distance = distance.argmin(1), distance.min(1)
    present = distance < READ_REACH * side + 1
    foveas = jax.vmap(partial(read_fovea, scene, side=side))(gazes)
    clear = present | (distance > EMPTY_GAP * side)
    offsets = display.positions[nearest] - gazes
    return foveas, Wanted(jnp.maximum(display.labels[nearest], 0), present, offsets, clear, present)


def what_loss(
    key: PRNGKeyArray, what: Any, sources: tuple, progress: Array, *, config: BeliefConfig
) -> dict[str, Array]:
    """Is there a target? If so, which class is it, and where exactly?"""
    keys = jax.random.split(key, len(sources))
    parts = [_patches(key, source, config) for key, source in zip(keys, sources, strict=True)]
    foveas, wanted = jax.tree.map(lambda *columns: jnp.concatenate(columns), *parts)
    readings = jax.vmap(what)(foveas)
    right = wanted.present & (readings.logits.argmax(1) == wanted.label)
    return {
        "loss": jax.vmap(partial(reading_loss, fovea=config.fovea))(readings, wanted),
        "accuracy": right.sum() / jnp.maximum(wanted.present.sum(), 1),
    }


class Viewing(NamedTuple):
    """Displays for Where, and where it looks at them from."""

    source: Source
    from_centre: float
    """The share of looks that are a first look."""
    spread: float
    """The share of the display's side over which the others fall."""


def _looks(key: PRNGKeyArray, sensor: Sensor, viewing: Viewing) -> tuple[Array, Array]:
    """One look's features, and the targets' offsets; an absent target's is very large."""
    keys = jax.random.split(key, 3)
    display = viewing.source.draw(keys[0])
    away = (
        viewing.spread * display.size * jax.random.uniform(keys[1], (2,), minval=-0.5, maxval=0.5)
    )
    is_later = jax.random.uniform(keys[2]) > viewing.from_centre
    gaze = centre(display.size) + jnp.where(is_later, away, 0)
    glimpse = sensor.look(sensor.prepare(display.image, display.size), gaze)
    offsets = jnp.where(display.labels[:, None] < 0, FAR_AWAY, display.positions - glimpse.gaze)
    return glimpse.features, offsets


def where_loss(
    key: PRNGKeyArray, where: Any, context: tuple, progress: Array, *, config: BeliefConfig
) -> dict[str, Array]:
    """The placement loss of one look at each kind of display."""
    sensor, viewings = context
    keys = jax.random.split(key, len(viewings))
    looks = [_looks(key, sensor, viewing) for key, viewing in zip(keys, viewings, strict=True)]
    answers = jax.vmap(where)(jnp.stack([features for features, _ in looks]))
    losses = [
        placement_loss(answer, offsets, build_view(config), config.fovea)
        for answer, (_, offsets) in zip(log_ratios_of(answers), looks, strict=True)
    ]
    return {"loss": jnp.stack(losses)}


def _where_context(
    config: BeliefConfig, data: Data, *, plain: bool, at_borders: float = 0.0
) -> tuple[Sensor, tuple]:
    own, *others = training_sources(config, data, "where", plain=plain, at_borders=at_borders)
    disc = isinstance(own, VariedDisplays) and own.displays.disc
    viewings = Viewing(own, 0.55, 0.7 if disc else 1.0), *(Viewing(s, 0.05, 1.0) for s in others)
    return jax.device_put((build_sensor(config), viewings))


def train_at_one_size(
    trainer: Trainer, config: BeliefConfig, weights: dict[str, Any]
) -> dict[str, Any]:
    """Train What, then Where, both with plain backgrounds among the rest, and Where at borders."""
    data, where = trainer.train, weights["where"]
    of_what, of_where = partial(what_loss, config=config), partial(where_loss, config=config)
    sources = training_sources(config, data, "what", plain=False)
    what = trainer.fit("what", weights["what"], of_what, sources, config.what)

    sensor, viewings = _where_context(config, data, plain=False)
    if trainer.from_nothing:
        sample = jax.jit(jax.vmap(_looks, (0, None, None)))
        keys = jax.random.split(trainer.key("calibration"), (CALIBRATION_BATCHES, 64))
        where.calibrate(jnp.concatenate([sample(k, sensor, viewings[0])[0] for k in keys]))
    where = trainer.fit("where", where, of_where, (sensor, viewings), config.where)
    if isinstance(data, LabelledPictures) or data.masks is not None:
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
