"""The stage that teaches zoom: both networks together, on targets of many sizes.

Every look is taken at zoom 1, since a look at another zoom is the same as a look at a resized
picture. What reads the targets, the letters that are like them, and the places that fool Where.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from fovea_jax.models.belief.config import BeliefConfig
from fovea_jax.models.belief.lessons import Lesson, look_gazes, reading_gazes, varied_lessons
from fovea_jax.models.belief.losses import Wanted, reading_loss, sighting_loss, truth_of, wanted_at
from fovea_jax.models.belief.networks import Sighting
from fovea_jax.models.belief.senses import build_sensor, build_view
from fovea_jax.sensors.base import Glimpse, Sensor
from fovea_jax.sensors.pyramid import build_scene
from fovea_jax.sensors.windows import read_fovea
from fovea_jax.stimuli.base import Display
from fovea_jax.training.trainer import Trainer

WHERE_WEIGHT = 0.35


def _show(key: PRNGKeyArray, sensor: Sensor, lesson: Lesson, fovea: int) -> tuple[Display, Glimpse]:
    """One display, and its looks."""
    display_key, gaze_key = jax.random.split(key)
    display = lesson.source.draw(display_key)
    scene, gazes = (
        sensor.prepare(display.image, display.size),
        look_gazes(gaze_key, display, lesson, fovea),
    )
    return display, jax.vmap(sensor.look, (None, 0))(scene, gazes)


def _follow_up(
    key: PRNGKeyArray,
    display: Display,
    gazes: Array,
    sightings: Sighting,
    lesson: Lesson,
    config: BeliefConfig,
    what: Any,
) -> tuple[Array, Array, Wanted]:
    """For one display: Where's loss on each look, What's foveas, and what each should read."""
    view, fovea = build_view(config), config.fovea
    truth = truth_of(display, fovea)
    score = partial(sighting_loss, truth=truth, view=view, fovea=fovea)
    losses, empty_logits = jax.vmap(score)(sightings, gazes)
    scene = build_scene(display.image, display.size, depth=1, fill=config.fill)

    def presence_at(gaze: Array) -> Array:
        return jax.lax.stop_gradient(what)(read_fovea(scene, gaze, side=fovea)).presence

    looks = gazes, empty_logits
    places = reading_gazes(
        key, display, lesson, looks, view=view, fovea=fovea, presence_at=presence_at
    )
    foveas = jax.vmap(partial(read_fovea, scene, side=fovea))(places)
    return losses, foveas, jax.vmap(partial(wanted_at, truth=truth, fovea=fovea))(places)


def _joined(parts: list) -> Any:
    """Trees shaped (displays, looks or readings, ...), one for each lesson, as one tree of rows."""
    return jax.tree.map(
        lambda *leaves: jnp.concatenate([jax.lax.collapse(x, 0, 2) for x in leaves]), *parts
    )


def _parted(rows: Sighting, lessons: tuple[Lesson, ...]) -> list[Sighting]:
    """The inverse of `_joined`, for the looks."""
    ends = np.cumsum([lesson.displays * lesson.looks for lesson in lessons])[:-1]
    return [
        Sighting(*(x.reshape(lesson.displays, lesson.looks, *x.shape[1:]) for x in own))
        for lesson, *own in zip(lessons, *(jnp.split(x, ends) for x in rows), strict=True)
    ]


def varied_loss(
    key: PRNGKeyArray, networks: dict, context: tuple, progress: Array, *, config: BeliefConfig
) -> dict[str, Array]:
    """The losses on each lesson's displays. Each network runs once, on all of its inputs."""
    sensor, lessons = context
    lesson_keys = jax.random.split(key, len(lessons))
    keys = [
        jax.random.split(k, (2, lesson.displays))
        for k, lesson in zip(lesson_keys, lessons, strict=True)
    ]
    shown = [
        jax.vmap(partial(_show, sensor=sensor, lesson=lesson, fovea=config.fovea))(show_keys)
        for lesson, (show_keys, _) in zip(lessons, keys, strict=True)
    ]
    sightings = jax.vmap(networks["where"])(_joined([glimpses.features for _, glimpses in shown]))
    each = zip(lessons, keys, shown, _parted(sightings, lessons), strict=True)
    of_where, foveas, wanted = _joined(
        [
            jax.vmap(partial(_follow_up, lesson=lesson, config=config, what=networks["what"]))(
                read_keys, displays, glimpses.gaze, seen
            )
            for lesson, (_, read_keys), (displays, glimpses), seen in each
        ]
    )
    if not config.varied_what:
        return {"loss": of_where.mean()}
    of_what = jax.vmap(partial(reading_loss, fovea=config.fovea))(
        jax.vmap(networks["what"])(foveas), wanted
    )
    loss = of_what.mean() + WHERE_WEIGHT * of_where.mean()
    return {"loss": loss, "what": of_what.mean(), "where": of_where.mean()}


def train_at_many_sizes(
    trainer: Trainer, config: BeliefConfig, weights: dict[str, Any]
) -> dict[str, Any]:
    """Run the `varied` stage."""
    context = jax.device_put((build_sensor(config), varied_lessons(config, trainer.train)))
    loss = partial(varied_loss, config=config)
    if config.varied_what:
        return trainer.fit("varied", weights, loss, context, config.varied)

    def of_where(key: PRNGKeyArray, where: Any, context: tuple, progress: Array) -> dict:
        what, shown = context
        return loss(key, {"what": what, "where": where}, shown, progress)

    where = trainer.fit(
        "varied", weights["where"], of_where, (weights["what"], context), config.varied
    )
    return weights | {"where": where}
