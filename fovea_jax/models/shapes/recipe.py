"""How a shapes model is made and trained."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from flax import nnx
from jaxtyping import PRNGKeyArray

from fovea_jax.models.belief.recipe import BeliefRecipe
from fovea_jax.models.belief.views import LogPolarView
from fovea_jax.models.recipe import Spec, Weights
from fovea_jax.models.shapes import networks

if TYPE_CHECKING:  # Training and figures are imported when used, so that a search starts sooner.
    from fovea_jax.training.trainer import Trainer


class ShapesRecipe(BeliefRecipe):
    """Its weights are `what` and `where`."""

    parts = (networks,)

    def init(self, key: PRNGKeyArray, spec: Spec[Any]) -> Weights:
        (config, _, channels), retina = spec, spec.config.retina
        if channels == 1:
            return super().init(key, spec)
        where = networks.ColourWhere(
            features=(retina.rings, retina.azimuths, retina.orientations, retina.phases, channels),
            inner=LogPolarView(retina, config.fovea).inner,
            width=config.where_width,
            blocks=config.where_blocks,
            rngs=nnx.Rngs(nnx.Rngs(key)()),
        )
        return super().init(key, spec) | {"where": where}

    def training_data(self, config: Any) -> Any:
        from fovea_jax.models.shapes.training import training_tasks

        return training_tasks(config)

    def train(self, trainer: "Trainer", weights: Weights) -> Weights:
        from fovea_jax.models.shapes.training import train_on_tasks

        return train_on_tasks(trainer, trainer.spec.config, weights)

    def own_task(self, config: Any) -> str:
        return config.tasks[0]

    def earlier_presets(self) -> list:
        return []

    def plates(self, data: Any, *, trials: int, progress: Any) -> Iterable[Any]:
        from fovea_jax.models.shapes.figures import set_size_plates

        return set_size_plates(trials=trials, progress=progress)

    def next_command(self, config: Any) -> list[str]:
        return ["psychophysics", "--task", config.tasks[0]]
