"""Teach Where from a folder of photographs. The frozen networks are never part of the weights."""

from typing import TYPE_CHECKING

import numpy as np

from fovea_jax.models.photo.config import PhotoConfig
from fovea_jax.models.photo.eye import Means
from fovea_jax.models.photo.lessons import make_lessons, read_windows
from fovea_jax.models.photo.loss import distillation_loss
from fovea_jax.models.photo.networks import frozen_networks
from fovea_jax.models.recipe import Weights

if TYPE_CHECKING:
    from fovea_jax.training.trainer import Trainer


def _mean(features: np.ndarray) -> np.ndarray:
    return np.asarray(features.mean((0, 1, 2), np.float64), np.float32)


def teach_where(trainer: "Trainer", weights: Weights) -> Weights:
    """A model that is adapted keeps its means, since the calibration rests on them."""
    config: PhotoConfig = trainer.spec.config
    if not config.where.steps:
        return weights
    (teacher, backbone), rng = frozen_networks(config), np.random.default_rng(config.seed)
    means: Means = weights["means"]
    windows = read_windows(rng, trainer.train.files, teacher, config.windows, trainer.progress)
    mean_token = _mean(windows.tokens) if trainer.from_nothing else np.asarray(means.token)
    lessons = make_lessons(rng, windows, backbone, mean_token, trainer.progress)
    del windows
    if trainer.from_nothing:
        means = Means(mean_token, _mean(np.asarray(lessons.stages.second)))  # pyright: ignore[reportArgumentType]
    head = trainer.fit("where", weights["head"], distillation_loss, lessons, config.where)
    return {"head": head, "means": means}
