"""Where to look next. Each policy scores a look at every place k, given the posterior p.

The ideal's score is the probability of naming the right place after that look. With d_i = d'(k, i),

    sum_i p_i * integral phi(w) * product over j != i of
        Phi((log(p_i / p_j) + d_i² / 2 + d_i * w + d_j² / 2) / d_j) dw.

That is an integral for each pair (k, i), as `plain_chance_of_finding` computes it. But the sum
over i can be done first. Let X_j = log p_j + d_j² * W_j be place j's log posterior after the look,
before normalising. With no target at j it is normal, with mean log p_j - d_j² / 2 and deviation
d_j. With the target there, its density is that one times exp(X_j) / p_j. So the score is
E[exp(max_j X_j)] with no target anywhere. If F_j is the distribution function of X_j, that is one
integral for each k:

    integral exp(x) * (1 - product_j F_j(x)) dx.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erf, log_ndtr
from jaxtyping import Array, Float, PRNGKeyArray

LEAST_D_PRIME = 1e-4  # In place of 0, by which nothing can be divided.
NODES = 24  # Of Gauss and Legendre's rule. The tests hold the error below 0.001.
DEVIATIONS = 4.0  # F_j counts as 0 this far below its mean.
LOWEST, HIGHEST = -9.0, 4.0  # The range of x in which the integral needs the rule.
PLACES_AT_ONCE = 17  # How many of the factors F_j one pass over the nodes multiplies in.


def _normal_cdf(z: Array) -> Array:
    """Several times as quick as `ndtr`, which is exact in the tails too."""
    return 0.5 + 0.5 * erf(z * 0.5**0.5)


def chance_of_finding(
    key: PRNGKeyArray,
    log_posterior: Float[Array, " places"],
    d_primes: Float[Array, "gazes places"],
) -> Float[Array, " gazes"]:
    """The ideal searcher's policy: the last integral at the head of this file, in three parts."""
    deviations = jnp.maximum(d_primes, LEAST_D_PRIME).T  # (places, gazes)
    means = log_posterior[:, None] - deviations**2 / 2

    # Below `start` some F_j is 0, so the integrand is exp(x).
    start = jnp.maximum((means - DEVIATIONS * deviations).max(0), LOWEST)
    below = jnp.exp(start)

    # A steep F_j can rise only just above `start`, so the nodes crowd there: x = start + span * u².
    roots, weights = np.polynomial.legendre.leggauss(NODES)
    u, span = (roots[:, None] + 1) / 2, HIGHEST - start
    x, widths = start + span * u**2, span * u * weights[:, None]  # (nodes, gazes)

    def times_one_more(product: Array, place: tuple[Array, Array]) -> tuple[Array, None]:
        mean, precision = place
        return product * _normal_cdf((x - mean) * precision), None

    factors = means, 1 / deviations
    product, _ = jax.lax.scan(times_one_more, jnp.ones_like(x), factors, unroll=PLACES_AT_ONCE)
    between = (widths * jnp.exp(x) * (1 - product)).sum(0)

    # Two places hardly ever both pass HIGHEST, so each adds E[max(exp(X_j) - exp(HIGHEST), 0)].
    z = (means - HIGHEST) / deviations
    above = jnp.exp(log_posterior)[:, None] * _normal_cdf(z + deviations)
    above -= np.exp(HIGHEST) * _normal_cdf(z)
    return below + between + above.sum(0)


def plain_chance_of_finding(
    key: PRNGKeyArray,
    log_posterior: Float[Array, " places"],
    d_primes: Float[Array, "gazes places"],
) -> Float[Array, " gazes"]:
    """The same by the paper's own formula, on a fine grid of w. It is a thousand times slower."""
    w = jnp.linspace(-6, 6, 241)
    log_odds = log_posterior[:, None] - log_posterior  # (i, j)
    is_rival = ~jnp.eye(len(log_posterior), dtype=bool)

    def after_a_look(d: Array) -> Array:
        d_i, d_j = d[:, None], d[None, :]
        z = (log_odds + d_i**2 / 2 + d_i * w[:, None, None] + d_j**2 / 2) / d_j  # (w, i, j)
        right = jnp.exp(jnp.where(is_rival, log_ndtr(z), 0).sum(2))
        return jax.nn.softmax(-(w**2) / 2) @ right @ jnp.exp(log_posterior)

    return jax.lax.map(after_a_look, jnp.maximum(d_primes, LEAST_D_PRIME))


def entropy_limit(
    key: PRNGKeyArray,
    log_posterior: Float[Array, " places"],
    d_primes: Float[Array, "gazes places"],
) -> Float[Array, " gazes"]:
    """ELM (Najemnik and Geisler, 2009): `sum_i p_i * d'(k, i)²`, a blurred posterior."""
    return jnp.exp(log_posterior) @ (d_primes**2).T


def posterior_itself(
    key: PRNGKeyArray,
    log_posterior: Float[Array, " places"],
    d_primes: Float[Array, "gazes places"],
) -> Float[Array, " places"]:
    """MAP: look at the most probable place."""
    return log_posterior


def any_place(
    key: PRNGKeyArray,
    log_posterior: Float[Array, " places"],
    d_primes: Float[Array, "gazes places"],
) -> Float[Array, " places"]:
    """The random control: look at any place, even one already seen."""
    chosen = jax.random.randint(key, (), 0, len(log_posterior))
    return jax.nn.one_hot(chosen, len(log_posterior))
