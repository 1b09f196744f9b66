"""How a Bayesian searcher is made."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import PRNGKeyArray

from fovea_jax.errors import FoveaError
from fovea_jax.models.ideal import policies
from fovea_jax.models.ideal.agent import BayesianSearcher
from fovea_jax.models.ideal.config import IdealConfig
from fovea_jax.models.recipe import Recipe, Spec, Weights
from fovea_jax.sensors.noisy import NoisySensor
from fovea_jax.stimuli.gratings import GratingDisplays
from fovea_jax.stimuli.visibility import grating_visibility

if TYPE_CHECKING:
    from fovea_jax.training.trainer import Trainer

POLICIES = {
    "ideal": policies.chance_of_finding,
    "elm": policies.entropy_limit,
    "map": policies.posterior_itself,
}


class IdealRecipe(Recipe[IdealConfig]):
    """It has no weights. Until it is given other senses, it has those of the default grating."""

    fewest_classes = 1
    untrained_settings = ("confidence", "policy")
    parts = (BayesianSearcher, policies)

    def init(self, key: PRNGKeyArray, spec: Spec[IdealConfig]) -> Weights:
        return {}

    def build(
        self, weights: Weights, spec: Spec[IdealConfig]
    ) -> tuple[NoisySensor, BayesianSearcher]:
        (places, prior, d_primes), config = grating_visibility(GratingDisplays()), spec.config
        agent = BayesianSearcher(places, np.log(prior), POLICIES[config.policy], config.confidence)
        return NoisySensor(places, d_primes), agent

    def training_data(self, config: IdealConfig) -> Any:
        raise FoveaError(
            f"{config.policy} has nothing to train. Run it with: "
            f"fovea psychophysics --task gabor --model {config.policy}"
        )

    def train(self, trainer: "Trainer", weights: Weights) -> Weights:
        return weights

    def own_task(self, config: IdealConfig) -> str:
        return "gabor"

    def weightless_spec(self, config: IdealConfig) -> Spec[IdealConfig]:
        return Spec(config, ("target",), 1)

    def control(self, name: str, agent: Any, spec: Spec[IdealConfig]) -> BayesianSearcher | None:
        if name == "random" and isinstance(agent, BayesianSearcher):
            return agent.replace(policy=policies.any_place)
        return None

    def plates(self, data: Any, *, trials: int, progress: Any) -> Iterable[Any]:
        from fovea_jax.models.ideal.figures import grating_plates

        return grating_plates(trials=trials, progress=progress)
