"""The Bayesian searcher: an exact posterior over the places where the one target can be.

The log likelihood ratio of a target at a place, from one look, is d'² * W = d' * z. So

    log posterior = log prior + the sum over looks of d' * z + a constant.
"""

from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from fovea_jax.errors import FoveaError
from fovea_jax.geometry import first_greatest
from fovea_jax.part import Part
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.noisy import Sensitivity
from fovea_jax.task import Decision, Map, Reports, Task, known_value

PlacePolicy = Callable[[PRNGKeyArray, Array, Array], Array]
"""`policy(key, log_posterior, d_primes)` scores a look at each place. The best is taken."""


class BayesianSearcher(Part):
    """An agent for a `NoisySensor`. It reports the likeliest place, with its posterior."""

    places: Float[ArrayLike, "places 2"]
    log_prior: Float[ArrayLike, " places"]
    policy: PlacePolicy
    confidence: Float[ArrayLike, ""]
    """It stops once a place has this posterior probability."""

    constants: ClassVar = ("places", "log_prior", "confidence")

    def with_confidence(self, confidence: float) -> "BayesianSearcher":
        """The same agent, stopping at another confidence."""
        if known_value(confidence) is not None and not 0 < confidence < 1:
            raise FoveaError(f"confidence must lie between 0 and 1, not {confidence}.")
        return self.replace(confidence=confidence)

    def init(self, key: PRNGKeyArray, task: Task) -> Float[Array, " places"]:
        """The state is the log posterior."""
        return jax.nn.log_softmax(jnp.asarray(self.log_prior, jnp.float32))

    def step(self, key: PRNGKeyArray, state: Array, glimpse: Glimpse) -> tuple[Array, Decision]:
        """Add the look's evidence, and choose."""
        if not isinstance(glimpse.extras, Sensitivity):
            raise FoveaError("A Bayesian searcher needs a NoisySensor.")
        places = jnp.asarray(self.places)
        log_posterior = jax.nn.log_softmax(state + glimpse.extras.now * glimpse.features)
        scores = self.policy(key, log_posterior, glimpse.extras.d_primes)
        position, probability = places[first_greatest(log_posterior)], jnp.exp(log_posterior.max())
        return log_posterior, Decision(
            gaze=places[first_greatest(scores)],
            probabilities=jnp.ones(1),
            position=position,
            stop=probability >= self.confidence,
            reports=Reports(jnp.zeros(1, jnp.int32), position[None], probability[None]),
            maps={"belief": Map(places, log_posterior)},
        )
