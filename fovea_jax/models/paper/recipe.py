"""How a paper model is made and trained."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import PRNGKeyArray

from fovea_jax.errors import FoveaError
from fovea_jax.geometry import site_offsets
from fovea_jax.models.model import Model
from fovea_jax.models.paper.agent import WhatWhere
from fovea_jax.models.paper.config import PaperConfig
from fovea_jax.models.paper.networks import LeNet, WhereMLP
from fovea_jax.models.recipe import Recipe, Spec, Weights
from fovea_jax.sensors.retina import Retina, build_retina
from fovea_jax.training.transfer import load_alike

if TYPE_CHECKING:  # Training and figures are imported when used, so that a search starts sooner.
    from fovea_jax.training.trainer import Trainer

SETTINGS_OF_WHAT = ("what_widths", "fovea", "max_shift")


class PaperRecipe(Recipe[PaperConfig]):
    """Its weights are `what`, `accuracy_map` and `where`."""

    shaping_settings = ("retina.", "what_widths", "where_widths")
    parts = (WhatWhere, LeNet, WhereMLP)

    def init(self, key: PRNGKeyArray, spec: Spec[PaperConfig]) -> Weights:
        (config, classes, channels), rngs = spec, nnx.Rngs(key)
        retina = config.retina
        features = (retina.rings, retina.azimuths, retina.orientations, retina.phases, channels)
        what = LeNet(
            side=config.fovea,
            channels=channels,
            widths=config.what_widths,
            classes=len(classes),
            rngs=rngs,
        )
        shifts = 2 * config.max_shift + 1
        return {
            "what": what,
            "accuracy_map": jnp.zeros((shifts, shifts)),
            "where": WhereMLP(features=features, widths=config.where_widths, rngs=rngs),
        }

    def build(self, weights: Weights, spec: Spec[PaperConfig]) -> tuple[Retina, WhatWhere]:
        config = spec.config
        sites = jnp.asarray(site_offsets(config.retina).reshape(-1, 2), jnp.float32)
        retina = build_retina(config.retina, fovea=config.fovea, fill=config.fill)
        return retina, WhatWhere(**weights, sites=sites)

    def borrowed(self, spec: Spec[PaperConfig]) -> list[Model]:
        if not spec.config.what_from:
            return []
        reader = load_alike(spec.config.what_from, spec.config, SETTINGS_OF_WHAT)
        if (reader.classes, reader.channels) != (spec.classes, spec.channels):
            raise FoveaError("The model in what_from reads other classes or channels.")
        return [reader]

    def train(self, trainer: "Trainer", weights: Weights) -> Weights:
        from fovea_jax.models.paper.training import train_paper

        for reader in trainer.borrowed:
            weights = reader.weights() | {"where": weights["where"]}
        return train_paper(trainer, trainer.spec.config, weights)

    def plates(self, data: Any, *, trials: int, progress: Any) -> Iterable[Any]:
        from fovea_jax.models.paper.figures import paper_plates

        return paper_plates(data, trials=trials, progress=progress)
