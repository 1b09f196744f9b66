"""The paper's training, in three stages.

1. What learns to name a target that lies near the gaze.
2. Its accuracy `A(offset)` is measured, for each offset of the target from the gaze.
3. Where learns to predict, from the retina, the accuracy after a saccade to each collicular site.
   With `K_s` that site's kernel, its teacher is `sum over landings of K_s(landing) * A(target -
   landing)`, where `A` is chance beyond the measured offsets.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from fovea_jax.data.datasets import Dataset
from fovea_jax.geometry import centre, pixel_grid
from fovea_jax.models.paper.config import PaperConfig
from fovea_jax.sensors.colliculus import to_colliculus
from fovea_jax.sensors.pyramid import build_scene
from fovea_jax.sensors.retina import Retina, build_retina
from fovea_jax.sensors.windows import read_fovea
from fovea_jax.stimuli.displays import ClutterDisplays
from fovea_jax.storage.runs import Checkpoint, resume
from fovea_jax.training.trainer import Trainer

CURRICULUM_STEPS = 15
"""The deviation of What's shifts rises in this many equal steps, from 0 to `shift_deviation`."""
CALIBRATION_DISPLAYS = 256
"""How many displays measure the deviation of each ring, before Where is trained."""
TRIALS_PER_CHECKPOINT = 200


def _foveas(image: Array, gazes: Float[Array, "n 2"], config: PaperConfig) -> Array:
    scene = build_scene(image, depth=1, fill=config.fill)
    return jax.vmap(partial(read_fovea, scene, side=config.fovea))(gazes)


def quartets(config: PaperConfig, data: Dataset) -> ClutterDisplays:
    """Displays of four targets in a square, so far apart that none enters another's fovea.

    Drawing a display's clutter costs as much as What's training step, so four targets share it.
    """
    target_side = data.images.shape[1]
    gap = config.max_shift + (config.fovea + target_side) // 2
    side = max(config.display.width, config.display.height, gap + 2 * target_side)
    square = replace(config.display, width=side, height=side, disc=False)
    positions = (side - gap) // 2 + gap * pixel_grid(2, 2).reshape(4, 2)
    return ClutterDisplays(data, square, positions=positions, targets=4)


def shifted_foveas(
    key: PRNGKeyArray, displays: ClutterDisplays, progress: Any, *, config: PaperConfig
) -> tuple[Array, Array]:
    """What's training inputs and their labels. Shifts from the gaze grow as training goes on."""
    key, shift_key = jax.random.split(key)
    display = displays.draw(key)
    difficulty = jnp.floor(progress * CURRICULUM_STEPS) / (CURRICULUM_STEPS - 1)
    shifts = (
        difficulty * config.shift_deviation * jax.random.normal(shift_key, display.positions.shape)
    )
    gazes = display.positions + jnp.round(jnp.clip(shifts, -config.max_shift, config.max_shift))
    return _foveas(display.image, gazes, config), display.labels


def what_loss(
    key: PRNGKeyArray, what: Any, displays: ClutterDisplays, progress: Array, *, config: PaperConfig
) -> dict[str, Array]:
    """Cross-entropy on shifted targets."""
    foveas, labels = shifted_foveas(key, displays, progress, config=config)
    logits = jax.vmap(what)(foveas)
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    return {"loss": loss, "accuracy": logits.argmax(1) == labels}


def shifted_answers(
    key: PRNGKeyArray, what: Any, displays: ClutterDisplays, *, config: PaperConfig
) -> Float[Array, "shifts shifts"]:
    """Whether What is right about one display, for each offset of the target from the gaze."""
    display = displays.draw(key)
    side = 2 * config.max_shift + 1
    offsets = pixel_grid(side, side) - config.max_shift

    def answers_along_row(gazes: Array) -> Array:
        return jax.vmap(what)(_foveas(display.image, gazes, config)).argmax(1)

    answers = jax.lax.map(answers_along_row, display.positions[0] - offsets)
    return (answers == display.labels[0]).astype(jnp.float32)


def _accuracy_map(trainer: Trainer, what: Any, config: PaperConfig) -> Array:
    """The mean of `shifted_answers` over displays of validation targets."""
    name, side = "accuracy_map", 2 * config.max_shift + 1
    done, totals, _ = resume(trainer.run, name, {"correct": jnp.zeros((side, side))})
    displays = jax.device_put(
        ClutterDisplays(trainer.validation(), config.display, eccentricity=0.0)
    )
    answers = jax.jit(partial(shifted_answers, config=config))
    for trial in range(done, config.map_trials):
        right = answers(jax.random.fold_in(trainer.key(name), trial), what, displays)
        totals = {"correct": jax.block_until_ready(totals["correct"] + right)}
        trainer.progress(name, trial + 1, config.map_trials, "")
        if trainer.run and (
            (trial + 1) % TRIALS_PER_CHECKPOINT == 0 or trial + 1 == config.map_trials
        ):
            trainer.run.save(name, Checkpoint(trial + 1, totals, []))
    return jnp.asarray(totals["correct"]) / config.map_trials


def true_accuracies(
    retina: Retina, accuracy_map: Float[Array, "shifts shifts"], offset: Array, *, chance: float
) -> Float[Array, " sites"]:
    """What Where should predict for a target at `offset` from the gaze."""
    # The map is indexed by target minus gaze. Reversed, it is a picture of how good each landing
    # is, with the target at its middle.
    by_landing = accuracy_map[::-1, ::-1]
    gaze = len(by_landing) // 2 - offset
    return to_colliculus(retina.config, by_landing, gaze, floor=chance)


class WhereContext(NamedTuple):
    """What Where's loss needs."""

    displays: ClutterDisplays
    retina: Retina
    targets: Float[Array, "height width sites"]
    """`true_accuracies` for a target on each pixel of the display."""


def where_context(
    displays: ClutterDisplays, retina: Retina, accuracy_map: Float[Array, "shifts shifts"]
) -> WhereContext:
    """Tabulate Where's teacher."""
    size = displays.config.width, displays.config.height
    chance = 1 / len(displays.data.classes)
    for_one_offset = partial(true_accuracies, retina, accuracy_map, chance=chance)
    offsets = pixel_grid(*size) - centre(np.array(size))
    return WhereContext(displays, retina, jax.lax.map(jax.vmap(for_one_offset), offsets))


def _first_look(key: PRNGKeyArray, context: WhereContext) -> tuple[Array, Array]:
    """The retina's features at the centre of a new display, and Where's teacher for them."""
    display = context.displays.draw(key)
    glimpse = context.retina.look(context.retina.prepare(display.image), centre(display.size))
    x, y = display.positions[0].astype(int)
    return glimpse.features, context.targets[y, x]


def where_loss(
    key: PRNGKeyArray, where: Any, context: WhereContext, progress: Array
) -> dict[str, Array]:
    """Binary cross-entropy between the predicted and the true collicular map."""
    features, target = _first_look(key, context)
    logits = where(features)
    loss = optax.sigmoid_binary_cross_entropy(logits, target).mean()
    return {"loss": loss, "accuracy_at_landing": target[logits.argmax()]}


def train_paper(trainer: Trainer, config: PaperConfig, weights: dict[str, Any]) -> dict[str, Any]:
    """Run the three stages."""
    what, accuracy_map = weights["what"], weights["accuracy_map"]
    if not config.what_from:
        loss, displays = partial(what_loss, config=config), quartets(config, trainer.train)
        what = trainer.fit("what", what, loss, displays, config.what)
        accuracy_map = _accuracy_map(trainer, what, config)
    retina = build_retina(config.retina, fovea=config.fovea, fill=config.fill)
    context = where_context(ClutterDisplays(trainer.train, config.display), retina, accuracy_map)
    if trainer.from_nothing:
        keys = jax.random.split(trainer.key("calibration"), CALIBRATION_DISPLAYS)
        features, _ = jax.jit(jax.vmap(_first_look, (0, None)))(keys, context)
        weights["where"].calibrate(features)
    where = trainer.fit("where", weights["where"], where_loss, context, config.where)
    return {"what": what, "accuracy_map": accuracy_map, "where": where}
