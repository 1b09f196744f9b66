"""The map of visibility of any agent: how well one look tells a target from its absence.

The agent takes single looks at fresh displays, from random places. A place's score is the log of
the mass that the agent's map puts near it, less that of the median place, which cancels the map's
normalisation. At each eccentricity, P is the chance that a place with the target outscores one
without it. That is the accuracy in a choice of two intervals, so d' = sqrt(2) * inverse_Phi(P).
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from scipy import special, stats

from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.sources import size_to_tell, target_side
from fovea_jax.geometry import centre, squared_distance, triangular_lattice
from fovea_jax.loop import advance, begin
from fovea_jax.models.model import Model
from fovea_jax.stimuli.base import Source, check_factor
from fovea_jax.stimuli.visibility import MOST_PLACES, Visibility
from fovea_jax.task import Decision, Task

TARGETS_SAMPLED = 4096  # To learn where a source puts them.
AT_TARGET = 0.125  # The share of looks sent to the target, or few would measure the fovea.
NEAR = 0.6  # In spacings. Discs of this radius cover a triangular lattice.
LEAST_LOG_MASS = -40.0
FEWEST_TARGETS = 8  # An eccentricity with fewer is pooled with the next one inwards.
LOOKS_AT_ONCE = 16


@jax.jit
def _targets(key: PRNGKeyArray, source: Source) -> tuple[Array, Array]:
    """Many first targets' positions, and a display's centre. No picture is drawn."""
    displays = jax.vmap(source.draw)(jax.random.split(key, TARGETS_SAMPLED))
    return displays.positions[:, 0], centre(displays.size[0])


def _places_and_prior(key: PRNGKeyArray, source: Any, spacing: float) -> tuple[Any, Any]:
    """The source's own places; or those of a lattice that targets fall near, and how often."""
    if hasattr(source, "places"):
        return np.asarray(source.places), np.full(len(source.places), 1 / len(source.places))
    targets, middle = jax.device_get(_targets(key, source))
    radius = np.linalg.norm(targets - middle, axis=1).max() / spacing + NEAR
    if np.pi * radius**2 > MOST_PLACES:
        raise FoveaError("These displays have too many places for a target. Use smaller ones.")
    lattice = middle + spacing * triangular_lattice(radius)
    lattice = lattice[((lattice >= 0) & (lattice <= 2 * middle - 1)).all(1)]
    nearest = np.linalg.norm(targets[:, None] - lattice, axis=2).argmin(1)
    used, counts = np.unique(nearest, return_counts=True)
    return lattice[used], counts / counts.sum()


def _scores(decision: Decision, places: Array, spacing: float) -> Float[Array, " places"]:
    """An agent with no map is scored by how near to each place it puts the target."""
    if not decision.maps:
        return -squared_distance(places, decision.position)
    positions, log_mass = decision.maps.get("belief") or next(iter(decision.maps.values()))
    near = squared_distance(places[:, None], positions.reshape(-1, 2)) < (NEAR * spacing) ** 2
    scores = jax.nn.logsumexp(jnp.where(near, log_mass.ravel(), -jnp.inf), 1)
    scores = jnp.maximum(scores, LEAST_LOG_MASS)
    return scores - jnp.median(scores)


@partial(jax.jit, static_argnames=("spacing", "target_size"))
def _single_looks(
    keys: Array, model: Model, source: Source, places: Array, spacing: float, target_size: Any
) -> tuple[Array, Array, Array]:
    """For each look: the number of the target's place, that of the gaze's, and the scores."""

    def one(key: PRNGKeyArray) -> tuple[Array, Array, Array]:
        display_key, aim_key, gaze_key, search_key = jax.random.split(key, 4)
        display = source.draw(display_key)
        target = squared_distance(places, display.positions[0]).argmin()
        anywhere = jax.random.randint(gaze_key, (), 0, len(places))
        fixated = jnp.where(jax.random.bernoulli(aim_key, AT_TARGET), target, anywhere)
        task = Task.of(display.image, size=display.size, target_size=target_size)
        carry = begin(search_key, model.agent, task)._replace(gaze=places[fixated])
        scene = model.sensor.prepare(display.image, display.size)

        def keep(_: Any, decision: Decision) -> Array:
            return _scores(decision, places, spacing)

        _, scores = advance(model.sensor, model.agent, scene, carry, looks=1, keep=keep)
        return target, fixated, scores[0]

    return jax.vmap(one)(keys)


def _d_prime(with_target: np.ndarray, without: np.ndarray) -> float:
    """Ties count half. So does one more pair on each side, which keeps d' finite."""
    wins = float(np.asarray(stats.mannwhitneyu(with_target, without, method="asymptotic"))[0])
    share = (wins + 0.5) / (len(with_target) * len(without) + 1)
    return max(float(np.sqrt(2) * special.ndtri(share)), 0.0)


def measure_visibility(
    model: Model, source: Source, *, looks: int = 2048, seed: int = 0
) -> Visibility:
    """The d' of a model's own senses for a source's targets, by eccentricity."""
    check_factor("looks", looks, LOOKS_AT_ONCE, 10**7, whole=True)
    place_key, key = jax.random.split(jax.random.key(seed))
    spacing = float(target_side(model, source))
    places, prior = _places_and_prior(place_key, source, spacing)
    shared = model, source, jnp.float32(places), spacing, size_to_tell(model, "known", source)
    batches = jax.random.split(key, (looks // LOOKS_AT_ONCE, LOOKS_AT_ONCE))
    parts = [jax.device_get(_single_looks(keys, *shared)) for keys in batches]
    targets, fixated, scores = map(np.concatenate, zip(*parts, strict=True))

    distances = np.linalg.norm(places - places[:, None], axis=2)
    rings = np.round(2 * distances / spacing).astype(int)  # Half a spacing wide.
    has_target = np.arange(len(places)) == targets[:, None]  # (looks, places)
    d_primes, outer = np.zeros(rings.max() + 1), rings.max()
    for inner in np.unique(rings)[::-1]:
        chosen = (rings[fixated] >= inner) & (rings[fixated] <= outer)
        with_target, without = scores[chosen & has_target], scores[chosen & ~has_target]
        if min(len(with_target), len(without)) >= FEWEST_TARGETS:
            d_primes[inner : outer + 1], outer = _d_prime(with_target, without), inner - 1
    return Visibility(
        *(np.asarray(array, np.float32) for array in (places, prior, d_primes[rings]))
    )
