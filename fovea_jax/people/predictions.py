"""A model's maps along one person's scanpath, to look at."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float

from fovea_jax.data.recordings import RecordedScene, Recordings
from fovea_jax.errors import FoveaError
from fovea_jax.models.model import Model
from fovea_jax.people.cells import grid_size
from fovea_jax.people.following import lead, prepare, shown_target
from fovea_jax.people.observers import paths_of
from fovea_jax.people.scores import Link, gaze_map_of
from fovea_jax.task import Decision


class Prediction(NamedTuple):
    """What `predict_fixations` returns."""

    picture: Float[np.ndarray, "height width channels"]
    gazes: Float[np.ndarray, "fixations 2"]
    maps: dict[str, Float[np.ndarray, "saccades rows columns"]]
    """The probability of each cell before each saccade: `gaze`, then the agent's other maps."""


def _maps(decision: Decision, landing: Array, size: Array, link: Link) -> dict[str, Array]:
    others = {name: Link()(one, size) for name, one in (decision.maps or {}).items()}
    return others | {"gaze": link(gaze_map_of(decision), size)}


def predict_fixations(
    model: Model,
    recordings: Recordings,
    scene: RecordedScene,
    trial: int = 0,
    *,
    link: Link | None = None,
) -> Prediction:
    """Lead a model along one of a scene's trials. `link` may be one that `compare` chose."""
    if not 0 <= trial < len(scene.trials):
        raise FoveaError(f"{scene.image} has trials 0 to {len(scene.trials) - 1}, not {trial}.")
    (path,), picture = paths_of([scene.trials[trial]], scene).gazes, recordings.picture(scene)
    if len(path) < 2:
        raise FoveaError(f"Trial {trial} of {scene.image} has no saccade to predict.")
    model = shown_target(model, scene)
    how = {"trials": [trial], "seed": 0, "score": _maps, "settings": link or Link(), "at_once": 1}
    ((_, maps),) = lead(model, prepare(model, picture, scene.task), [path], **how)
    (columns, rows), names = grid_size(scene.size), sorted(maps, key=lambda name: name != "gaze")
    return Prediction(picture, path, {name: maps[name][:, :rows, :columns] for name in names})
