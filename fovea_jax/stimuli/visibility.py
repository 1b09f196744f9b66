"""How visible a grating in noise is, at each eccentricity: the map of Najemnik and Geisler (2005).

An observer who chooses between two intervals is right with probability

    P = 1 - exp(-(c / threshold) ** slope) / 2,        so that        d' = sqrt(2) * inverse_Phi(P),

where c is the grating's contrast. At eccentricity e, in degrees, in noise of rms contrast n:

    slope = 2 + 2.8 * e / (e + 0.8)
    threshold ** 2 = 0.56 * exp(0.46 * e) * n ** 2 + 0.0015 * exp(0.88 * e)

The threshold's four constants were read off the paper's Figure 2. At d' = 7, 1 - P is 4e-7, so the
sums are made with its logarithm.
"""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr
from jaxtyping import Float

from fovea_jax.data.tables import read_table
from fovea_jax.errors import FoveaError

MOST_PLACES = 1000
NEEDED_OF_A_SOURCE = ("places", "noise", "d_prime", "contrast", "pixels_per_degree")
Thresholds = Callable[[Any, Any], tuple[Any, Any]]
"""`thresholds(eccentricity, noise)` gives the contrast at 82% correct, and the Weibull's slope."""


def _papers_slope(eccentricity: Any) -> Any:
    return 2 + 2.8 * eccentricity / (eccentricity + 0.8)


def papers_thresholds(eccentricity: Any, noise: Any) -> tuple[Any, Any]:
    """The threshold and the slope at the head of this file."""
    squared = 0.56 * np.exp(0.46 * eccentricity) * noise**2 + 0.0015 * np.exp(0.88 * eccentricity)
    return squared**0.5, _papers_slope(eccentricity)


def d_prime_of(
    contrast: float, eccentricity: np.ndarray, noise: float, thresholds: Thresholds
) -> np.ndarray:
    """The d' of a contrast at each eccentricity."""
    from scipy import special  # Imported late, so that other commands start sooner.

    threshold, slope = thresholds(eccentricity, noise)
    log_error_rate = np.log(0.5) - (contrast / threshold) ** slope
    return np.abs(np.sqrt(2) * special.ndtri_exp(log_error_rate))


def contrast_for(d_prime: Any, noise: Any, thresholds: Thresholds = papers_thresholds) -> Any:
    """The contrast that has this d' in the fovea."""
    threshold, slope = thresholds(0.0, noise)
    log_error_rate = log_ndtr(-jnp.float32(d_prime) / np.sqrt(2))
    return threshold * jnp.maximum(np.log(0.5) - log_error_rate, 0) ** (1 / slope)


class Visibility(NamedTuple):
    """All that a Bayesian searcher needs to know of a task and an eye."""

    places: Float[np.ndarray, "places 2"]
    """Where the target can be, in pixels."""
    prior: Float[np.ndarray, " places"]
    d_primes: Float[np.ndarray, "places places"]
    """Row k holds the d' of every place while the gaze is on place k."""


def grating_visibility(source: Any, thresholds: Thresholds | None = None) -> Visibility:
    """The map for a source like `GratingDisplays`, from the paper's thresholds or from others."""
    if not all(hasattr(source, name) for name in NEEDED_OF_A_SOURCE):
        raise FoveaError(
            "Thresholds describe a grating in noise. For other displays, measure an agent's "
            "senses, as with --visibility shapes, or in Python with measure_visibility."
        )
    thresholds, places, noise = thresholds or papers_thresholds, source.places, float(source.noise)
    contrast = source.contrast
    if contrast is None:
        with jax.ensure_compile_time_eval():
            contrast = contrast_for(source.d_prime, noise, thresholds)
    eccentricities = np.linalg.norm(places - places[:, None], axis=2) / source.pixels_per_degree
    d_primes = d_prime_of(float(contrast), eccentricities, noise, thresholds)
    prior = np.full(len(places), 1 / len(places))
    return Visibility(*(np.asarray(array, np.float32) for array in (places, prior, d_primes)))


class ThresholdTable(NamedTuple):
    """An observer's own thresholds, with a row for each eccentricity and level of noise.

    Log thresholds are interpolated. Beyond the last row they go on rising at the table's mean rate.
    """

    eccentricities: np.ndarray
    thresholds: np.ndarray
    slopes: np.ndarray
    noises: np.ndarray
    """NaN in a table that holds for any noise."""

    def __call__(self, eccentricity: Any, noise: Any) -> tuple[Any, Any]:
        rows = np.isnan(self.noises) | np.isclose(self.noises, noise)
        if not rows.any():
            levels = ",".join(f"{level:g}" for level in np.unique(self.noises))
            raise FoveaError(
                f"The thresholds have no rows for noise {noise:g}. Add --vary noise={levels}."
            )
        tested, log_thresholds = self.eccentricities[rows], np.log(self.thresholds[rows])
        rise = max(log_thresholds[-1] - log_thresholds[0], 0) / (tested[-1] - tested[0])
        beyond = rise * np.maximum(eccentricity - tested[-1], 0)
        threshold = np.exp(np.interp(eccentricity, tested, log_thresholds) + beyond)
        if np.isnan(self.slopes[rows]).any():
            return threshold, _papers_slope(eccentricity)
        return threshold, np.interp(eccentricity, tested, self.slopes[rows])


def read_thresholds(path: str | PathLike[str]) -> ThresholdTable:
    """Read a table of `eccentricity,threshold`, in degrees and in contrast at 82% correct.

    A column `noise` gives each level of noise its own rows. A column `slope` replaces the paper's.
    """
    needed, optional = ("eccentricity", "threshold"), ("slope", "noise")
    table = read_table(Path(path).expanduser(), set(needed).issubset, " and ".join(needed))
    table.check_unique([*needed, *optional])
    rows = []
    for record in table.records:
        eccentricity, threshold = map(record.number, needed)
        slope, noise = (record.number(name) if name in table.keys else np.nan for name in optional)
        if eccentricity < 0 or noise < 0 or threshold <= 0 or slope <= 0:
            raise FoveaError(
                f"{record.where}: the threshold and slope must be above 0, and the eccentricity "
                "and noise 0 or more. Give contrasts, not their logarithms."
            )
        rows.append((eccentricity, threshold, slope, noise))
    read = ThresholdTable(*np.reshape(sorted(rows), (-1, 4)).T)
    for noise in np.unique(read.noises) if rows else [np.nan]:
        tested = read.eccentricities[np.isnan(read.noises) | (read.noises == noise)]
        if len(tested) < 2 or not np.diff(tested).all():
            raise FoveaError(
                f"{path} needs two or more eccentricities for each level of noise, each once. "
                "Average any repeated measurements."
            )
    return read
