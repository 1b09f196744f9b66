"""The Bayesian searchers in vectorised NumPy, in float32, as a peer.

All the trials look together, and a finished one is dropped. The ideal has the same single integral
as `fovea_jax/models/ideal/policies.py`, so only the execution differs.
"""

import numpy as np
from scipy.special import ndtr

from fovea_jax.models.ideal.policies import DEVIATIONS, HIGHEST, LEAST_D_PRIME, LOWEST, NODES

ROOTS, WEIGHTS = np.float32(np.polynomial.legendre.leggauss(NODES))
TRIALS_IN_CACHE = 2


def _chances(log_posteriors: np.ndarray, d_primes: np.ndarray) -> np.ndarray:
    """Arrays are shaped (trials, places, nodes, gazes), with some axes of length 1."""
    logs, deviations = (
        log_posteriors[..., None, None],
        np.maximum(d_primes.T, LEAST_D_PRIME)[:, None],
    )
    means = logs - deviations**2 / 2
    start = np.maximum((means - DEVIATIONS * deviations).max(1, keepdims=True), LOWEST)
    u, span = (ROOTS[:, None] + 1) / 2, HIGHEST - start
    x = start + span * u**2
    product = ndtr((x - means) / deviations).prod(1, keepdims=True)
    between = (span * u * WEIGHTS[:, None] * np.exp(x) * (1 - product)).sum((1, 2))
    z = (means - HIGHEST) / deviations
    above = np.exp(logs) * ndtr(z + deviations) - np.float32(np.exp(HIGHEST)) * ndtr(z)
    return np.exp(start[:, 0, 0]) + between + above.sum((1, 2))


def _scores(
    policy: str, logs: np.ndarray, posteriors: np.ndarray, d_primes: np.ndarray
) -> np.ndarray:
    if policy == "map":
        return logs
    if policy == "elm":
        return posteriors @ (d_primes**2).T
    firsts = range(0, len(logs), TRIALS_IN_CACHE)
    return np.concatenate([_chances(logs[i : i + TRIALS_IN_CACHE], d_primes) for i in firsts])


def search(policy: str, d_primes: np.ndarray, trials: int, confidence: float) -> np.ndarray:
    """Each trial's number of fixations, and whether it named the target's place."""
    rng, places = np.random.default_rng(0), len(d_primes)
    targets, gazes = rng.integers(places, size=trials), np.full(trials, places // 2)
    logs, numbers = np.zeros((trials, places), np.float32), np.arange(trials)
    results, fixations = np.zeros((trials, 2), int), 0
    while len(numbers):
        d, rows, fixations = d_primes[gazes], np.arange(len(numbers)), fixations + 1
        logs += d * (rng.standard_normal(d.shape, np.float32) - d / 2)
        logs[rows, targets] += d[rows, targets] ** 2
        best = logs.argmax(1)
        logs -= logs[rows, best, None]
        posteriors = np.exp(logs)
        totals = posteriors.sum(1, keepdims=True)
        results[numbers, 0], results[numbers, 1] = fixations, best == targets
        goes_on = totals[:, 0] > 1 / confidence
        numbers, targets, totals = numbers[goes_on], targets[goes_on], totals[goes_on]
        logs = logs[goes_on] - np.log(totals)
        if len(numbers):
            gazes = _scores(policy, logs, posteriors[goes_on], d_primes).argmax(1)
    return results
