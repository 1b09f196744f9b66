"""The displays that a model of any kind was made for."""

from fovea_jax.data.datasets import Dataset
from fovea_jax.data.load import Data
from fovea_jax.evaluation.searches import displays_for
from fovea_jax.models.model import Model
from fovea_jax.models.retinotopic.config import RetinotopicConfig
from fovea_jax.models.retinotopic.evaluation import pictures_for
from fovea_jax.stimuli.base import Source


def own_source(model: Model, data: Data) -> Source:
    """`data`, shown as the model's config describes."""
    if isinstance(model.config, RetinotopicConfig) and isinstance(data, Dataset):
        return pictures_for(model, data)
    return displays_for(model, data)
