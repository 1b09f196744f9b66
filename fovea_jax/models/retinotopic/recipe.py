"""How RetinotopicNet is made, trained and tested."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flax import nnx
from jaxtyping import PRNGKeyArray

from fovea_jax.data.datasets import Dataset
from fovea_jax.data.load import Data
from fovea_jax.errors import FoveaError
from fovea_jax.models.model import Model
from fovea_jax.models.recipe import Recipe, Spec, Weights
from fovea_jax.models.retinotopic import networks
from fovea_jax.models.retinotopic.agent import RetinotopicAgent
from fovea_jax.models.retinotopic.config import RetinotopicConfig
from fovea_jax.sensors.logpolar import LogPolarSensor
from fovea_jax.stimuli.base import Source
from fovea_jax.stimuli.placed import PlacedPictures

if TYPE_CHECKING:  # Training and figures are imported when used, so that a search starts sooner.
    from fovea_jax.evaluation.plan import Plan
    from fovea_jax.training.trainer import Trainer


class RetinotopicRecipe(Recipe[RetinotopicConfig]):
    """Its weights are one `network`."""

    shaping_settings = ("widths", "depth", "invariant", "periphery")
    untrained_settings = ("upright",)
    report_files = ("accuracy.csv", "accuracy.png", "scanpaths.png")
    parts = (RetinotopicAgent, networks)

    def init(self, key: PRNGKeyArray, spec: Spec[RetinotopicConfig]) -> Weights:
        config = spec.config
        network = networks.RetinotopicNet(
            patch=(config.grid.angles, config.grid.radii),
            channels=spec.channels,
            widths=config.widths,
            depth=config.depth,
            invariant=config.invariant,
            periphery=config.periphery,
            classes=len(spec.classes),
            rngs=nnx.Rngs(key),
        )
        return {"network": network}

    def build(
        self, weights: Weights, spec: Spec[RetinotopicConfig]
    ) -> tuple[LogPolarSensor, RetinotopicAgent]:
        config = spec.config
        agent = RetinotopicAgent(
            weights["network"],
            grid=config.grid,
            upright=config.upright,
            half_turns=config.invariant,
            saccades=config.saccades,
        )
        return LogPolarSensor(config.grid, config.fill), agent

    def train(self, trainer: "Trainer", weights: Weights) -> Weights:
        from fovea_jax.models.retinotopic.training import train_retinotopic

        return train_retinotopic(trainer, trainer.spec.config, weights)

    def source(self, data: Data, config: RetinotopicConfig) -> PlacedPictures:
        if not isinstance(data, Dataset):
            raise FoveaError("RetinotopicNet classifies single pictures, not a table of scenes.")
        return PlacedPictures(data, config.placement)

    def report(self, model: Model, source: Source, plan: "Plan", out: Path) -> list:
        from fovea_jax.models.retinotopic.report import report_classifier

        return report_classifier(model, source, plan, out)

    def plates(self, data: Any, *, trials: int, progress: Any) -> Iterable[Any]:
        from fovea_jax.models.retinotopic.figures import transform_plates

        return transform_plates(data)
