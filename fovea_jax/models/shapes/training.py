"""What and Where, trained with the belief agent's losses on the displays of tasks."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from fovea_jax.errors import FoveaError
from fovea_jax.geometry import squared_distance
from fovea_jax.models.belief.losses import (
    EMPTY_GAP,
    MOST_IN_VIEW,
    READ_DEVIATION,
    READ_REACH,
    Wanted,
    placement_loss,
    reading_loss,
)
from fovea_jax.models.belief.senses import build_sensor, build_view
from fovea_jax.models.belief.training import FAR_AWAY
from fovea_jax.models.recipe import Weights
from fovea_jax.models.shapes.config import ShapesConfig
from fovea_jax.part import with_field
from fovea_jax.sensors.base import Sensor
from fovea_jax.sensors.pyramid import build_scene
from fovea_jax.sensors.windows import read_fovea
from fovea_jax.stimuli.base import Display
from fovea_jax.stimuli.registry import task_named
from fovea_jax.training.trainer import Trainer

TARGETS, ABSENT = 4, 0.4  # Several targets in a display teach more than one does.
READINGS, LOOKS = 8, 4  # Of each display.
ANYWHERE = 0.25  # The share of gazes that are aimed at no item.
CALIBRATION_DISPLAYS = 128  # Of each task.


class TrainingTasks(struct.PyTreeNode):
    """The sources to train on."""

    sources: tuple
    classes: tuple[str, ...] = struct.field(pytree_node=False)
    channels: int = struct.field(pytree_node=False)


def training_tasks(config: ShapesConfig) -> TrainingTasks:
    """The sources of the config's tasks, each with several targets if it can show them."""
    sources: list[Any] = [task_named(name).source for name in config.tasks]
    images = [jax.eval_shape(source.draw, jax.random.key(0)).image for source in sources]
    channels = {image.shape[2] for image in images}
    classes = {tuple(getattr(source, "classes", ())) for source in sources}
    if len(channels) > 1 or len(classes) > 1 or () in classes:
        raise FoveaError("Tasks to train on must all have the same `classes`, and channels.")
    for index, source in enumerate(sources):
        if hasattr(source, "targets") and hasattr(source, "absent"):
            sources[index] = with_field(with_field(source, "targets", TARGETS), "absent", ABSENT)
    return TrainingTasks(tuple(sources), classes.pop(), channels.pop())


def _draw(key: PRNGKeyArray, source: Any) -> tuple[Display, Array]:
    """A display, at other levels if the source can vary them; and where its targets are."""
    level_key, key = jax.random.split(key)
    display = (source.varied(level_key) if hasattr(source, "varied") else source).draw(key)
    targets = jnp.where(display.labels[:, None] < 0, FAR_AWAY, display.positions)
    return display, targets[:MOST_IN_VIEW]


def _gazes(key: PRNGKeyArray, display: Display, rows: Array, fovea: int) -> Array:
    """Gazes that just miss these rows of the display, but for some that fall anywhere."""
    keys, count = jax.random.split(key, 4), len(rows)
    deviations = READ_DEVIATION * fovea * jax.random.choice(keys[0], jnp.array([1, 2]), (count, 1))
    near = display.positions[rows] + deviations * jax.random.normal(keys[1], (count, 2))
    anywhere = jax.random.uniform(keys[2], (count, 2)) * (display.size - 1)
    gazes = jnp.where(jax.random.bernoulli(keys[3], ANYWHERE, (count, 1)), anywhere, near)
    return jnp.round(jnp.clip(gazes, 0, display.size - 1))


def _readings(key: PRNGKeyArray, source: Any, config: ShapesConfig) -> tuple[Array, Wanted]:
    """Foveas about a display's first rows, where its targets are, and what each should read."""
    (display_key, gaze_key), side = jax.random.split(key), config.fovea
    display, targets = _draw(display_key, source)
    gazes = _gazes(gaze_key, display, jnp.arange(READINGS) % len(display.labels), side)
    scene = build_scene(display.image, display.size, depth=1, fill=config.fill)
    distances = jnp.sqrt(squared_distance(gazes[:, None], targets)) / side
    nearest, present = distances.argmin(1), distances.min(1) < READ_REACH
    is_clear = present | (distances.min(1) > EMPTY_GAP)
    labels, offsets = jnp.maximum(display.labels[nearest], 0), display.positions[nearest] - gazes
    foveas = jax.vmap(partial(read_fovea, scene, side=side))(gazes)
    return foveas, Wanted(labels, present, offsets, is_clear, present)


def _looks(key: PRNGKeyArray, source: Any, sensor: Sensor, fovea: int) -> tuple[Array, Array]:
    """The features of several looks at one display, and the targets' offsets from each gaze."""
    display_key, row_key, gaze_key = jax.random.split(key, 3)
    display, targets = _draw(display_key, source)
    rows = jax.random.randint(row_key, (LOOKS,), 0, len(display.labels))
    gazes = _gazes(gaze_key, display, rows, fovea)
    glimpses = jax.vmap(partial(sensor.look, sensor.prepare(display.image, display.size)))(gazes)
    return glimpses.features, targets - gazes[:, None]


def _of_each(make: Any, key: PRNGKeyArray, sources: tuple) -> Any:
    """`make(key, source)` for each source, joined along the first axis."""
    parts = map(make, jax.random.split(key, len(sources)), sources, strict=True)
    return jax.tree.map(lambda *columns: jnp.concatenate(columns), *parts)


def what_loss(
    key: PRNGKeyArray, what: Any, sources: tuple, progress: Array, *, config: ShapesConfig
) -> dict[str, Array]:
    """Is this item a target? If so, which, and where exactly?"""
    foveas, wanted = _of_each(partial(_readings, config=config), key, sources)
    readings = jax.vmap(what)(foveas)
    is_wrong = wanted.scores_presence & ((readings.presence > 0) != wanted.present)
    losses = jax.vmap(partial(reading_loss, fovea=config.fovea))(readings, wanted)
    return {"loss": losses, "errors": is_wrong.mean()}


def where_loss(
    key: PRNGKeyArray, where: Any, context: tuple, progress: Array, *, config: ShapesConfig
) -> dict[str, Array]:
    """The placement loss of each look."""
    sensor, sources = context
    features, offsets = _of_each(partial(_looks, sensor=sensor, fovea=config.fovea), key, sources)
    loss = partial(placement_loss, view=build_view(config), fovea=config.fovea)
    return {"loss": jax.vmap(loss)(jax.vmap(where)(features), offsets)}


def train_on_tasks(trainer: Trainer, config: ShapesConfig, weights: Weights) -> Weights:
    """Train What, and then Where."""
    sources, sensor, where = trainer.train.sources, build_sensor(config), weights["where"]
    of_what, of_where = partial(what_loss, config=config), partial(where_loss, config=config)
    what = trainer.fit("what", weights["what"], of_what, sources, config.what)
    if trainer.from_nothing:

        @jax.jit
        def features(key: PRNGKeyArray, sensor: Sensor) -> Array:
            return _of_each(partial(_looks, sensor=sensor, fovea=config.fovea), key, sources)[0]

        keys = jax.random.split(trainer.key("calibration"), CALIBRATION_DISPLAYS)
        where.calibrate(jnp.concatenate([features(key, sensor) for key in keys]))
    where = trainer.fit("where", where, of_where, (sensor, sources), config.where)
    return {"what": what, "where": where}
