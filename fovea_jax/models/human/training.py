"""Fit the human agent to recordings: free viewing first, then search."""

import dataclasses
import logging
import zlib
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray, UInt32

from fovea_jax.data.examples import UNNAMED, read_examples
from fovea_jax.data.recordings import Recordings, read_recordings
from fovea_jax.errors import FoveaError
from fovea_jax.models.human.agent import HumanAgent
from fovea_jax.models.human.config import HumanConfig
from fovea_jax.models.model import Model, assemble
from fovea_jax.models.recipe import Weights
from fovea_jax.people.comparison import compare
from fovea_jax.people.likelihood import Fixations, fixation_loss, prepare_fixations

if TYPE_CHECKING:
    from fovea_jax.training.trainer import Trainer

logger = logging.getLogger("fovea_jax")


class TrainingData(struct.PyTreeNode):
    """The recordings, and checksums by which a run knows that they are unchanged."""

    fitted: Recordings = struct.field(pytree_node=False)
    held_out: Recordings | None = struct.field(pytree_node=False)
    further: Recordings | None = struct.field(pytree_node=False)
    checksums: UInt32[np.ndarray, " parts"]

    classes: ClassVar[tuple[str, ...]] = (UNNAMED,)
    channels: ClassVar[int] = 3


def _checksums(recordings: Recordings) -> list[int]:
    checksums = [zlib.crc32(path.read_bytes()) for path in recordings.files]
    for scene in recordings.scenes:
        checksums.append(zlib.crc32(recordings.picture(scene).tobytes()))
        examples = read_examples(scene.target) if scene.target else ()
        checksums += [zlib.crc32(cutout.colours.tobytes()) for _, cutout in examples]
    return checksums


def read_training_data(config: HumanConfig) -> TrainingData:
    """Every picture and target is read now, so that a bad one is refused before the work."""
    if not config.data:
        raise FoveaError("--data must name the recordings: a folder, or a table of fixations.")
    recordings = read_recordings(config.data, **config.how_to_read)
    further = read_recordings(config.viewing_data) if config.viewing_data else None
    if further and (_of_task(further, "search") or _of_task(recordings, "viewing")):
        raise FoveaError("With --viewing-data, it must be all free viewing, and --data all search.")
    parts = recordings.split(*config.held_out) if config.held_out else (recordings, None)
    checksums = _checksums(recordings) + (_checksums(further) if further else [])
    return TrainingData(*parts, further, np.array(checksums, np.uint32))


def _of_task(recordings: Recordings, task: str) -> Recordings | None:
    """The scenes of `search`, which have a target's picture, or the others, of `viewing`."""
    scenes = [s for s in recordings.scenes if (s.target is None) == (task == "viewing")]
    return dataclasses.replace(recordings, scenes=scenes) if scenes else None


class Lesson(NamedTuple):
    """The context of `penalised_loss`."""

    fixations: Fixations
    ridge: Any
    first_maps: dict[str, Float[Array, "maps token"]]
    """The object maps' weights when the stage began, under its task's name."""


def penalised_loss(
    key: PRNGKeyArray, agent: HumanAgent, lesson: Lesson, progress: Array
) -> dict[str, Array]:
    """Minus the bits, plus a ridge on the object maps, which could otherwise learn the scenes."""
    metrics = fixation_loss(key, agent, lesson.fixations, progress)
    ((task, first),) = lesson.first_maps.items()
    moved = ((getattr(agent, task).object_maps - first) ** 2).sum()
    return metrics | {"loss": metrics["loss"] + lesson.ridge * moved}


def fit_task(trainer: "Trainer", task: str, model: Model, fixations: Fixations) -> Model:
    """One stage, `viewing` or `search`. The other task's terms stay as they are."""
    config, agent = trainer.spec.config, model.agent
    if task == "search" and trainer.from_nothing:
        agent = agent.replace(search=agent.viewing)
    first_maps = {task: getattr(agent, task).object_maps}
    lesson = Lesson(fixations, getattr(config, f"{task}_ridge"), first_maps)
    return model.replace(
        agent=trainer.fit(task, agent, penalised_loss, lesson, getattr(config, task))
    )


def fit_to_people(trainer: "Trainer", weights: Weights) -> Weights:
    """Fit each task that the recordings hold, then score the scenes that were held out."""
    data: TrainingData = trainer.train
    for photo in trainer.borrowed:
        weights = weights | {"means": photo.weights()["means"]}
    model = assemble(trainer.spec, weights)
    for task in ("viewing", "search"):
        own = _of_task(data.further if data.further and task == "viewing" else data.fitted, task)
        if own and getattr(trainer.spec.config, task).steps:
            fixations = prepare_fixations(model, own, progress=trainer.progress)
            model = fit_task(trainer, task, model, fixations)
    if data.held_out:
        scores = compare(model, data.held_out, rollouts=0, progress=trainer.progress).scores
        message = "On %d held-out scene(s), the fit scores %.2f bits, and centre-and-distance %.2f."
        logger.info(
            message, len(data.held_out.scenes), *(scores[row]["bits"] or 0 for row in (0, -1))
        )
    return weights | {"search": model.agent.search, "viewing": model.agent.viewing}
