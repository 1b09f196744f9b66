"""How a belief model is made and trained."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from flax import nnx
from jaxtyping import PRNGKeyArray

from fovea_jax.models.belief import controls, memory, networks, policies, stopping, views
from fovea_jax.models.belief.agent import BeliefAgent
from fovea_jax.models.belief.config import BeliefConfig, MemoryConfig
from fovea_jax.models.belief.presets import first_presets
from fovea_jax.models.belief.senses import build_sensor, build_view
from fovea_jax.models.recipe import Recipe, Spec, Weights
from fovea_jax.sensors import uniform
from fovea_jax.sensors.base import Sensor

if TYPE_CHECKING:  # Training and figures are imported when used, so that a search starts sooner.
    from fovea_jax.training.trainer import Trainer


class BeliefRecipe(Recipe[BeliefConfig]):
    """Its weights are `what` and `where`."""

    fewest_classes = 1
    shaping_settings = ("retina.", "what_widths", "where_")
    untrained_settings = ("confidence", "memory.")
    parts = (BeliefAgent, MemoryConfig, controls, memory, networks, policies, stopping, views)

    def init(self, key: PRNGKeyArray, spec: Spec[BeliefConfig]) -> Weights:
        (config, classes, channels), rngs = spec, nnx.Rngs(key)
        what = networks.Reader(
            side=config.fovea,
            channels=channels,
            widths=config.what_widths,
            classes=len(classes),
            rngs=rngs,
            zoom=config.zoom,
        )
        view = build_view(config)
        shape = {"width": config.where_width, "blocks": config.where_blocks, "zoom": config.zoom}
        if isinstance(view, views.LogPolarView):
            retina = config.retina
            features = (retina.rings, retina.azimuths, retina.orientations, retina.phases, channels)
            where = networks.LogPolarWhere(features=features, inner=view.inner, rngs=rngs, **shape)
        else:
            where = networks.SquareWhere(side=uniform.SIDE, channels=channels, rngs=rngs, **shape)
        return {"what": what, "where": where}

    def build(self, weights: Weights, spec: Spec[BeliefConfig]) -> tuple[Sensor, BeliefAgent]:
        config = spec.config
        agent = BeliefAgent(
            **weights,
            view=build_view(config),
            memory=memory.MapMemory(config.memory, len(spec.classes), config.fovea, config.zoom),
            policy=policies.expected_gain,
            stopping=stopping.Confident(config.confidence),
        )
        return build_sensor(config), agent

    def train(self, trainer: "Trainer", weights: Weights) -> Weights:
        from fovea_jax.models.belief.training import train_at_one_size
        from fovea_jax.models.belief.varied import train_at_many_sizes

        config = trainer.spec.config
        weights = train_at_one_size(trainer, config, weights)
        if config.zoom and config.varied.steps:
            return train_at_many_sizes(trainer, config, weights)
        return weights

    def earlier_presets(self) -> list[tuple[str, BeliefConfig]]:
        return first_presets()

    def control(self, name: str, agent: Any, spec: Spec[BeliefConfig]) -> BeliefAgent | None:
        if not isinstance(agent, BeliefAgent):
            return None
        return controls.controlled(name, agent, spec)

    def plates(self, data: Any, *, trials: int, progress: Any) -> Iterable[Any]:
        from fovea_jax.models.published import accuracy_plates

        return accuracy_plates("belief", data, trials=trials, progress=progress, suffix="-belief")
