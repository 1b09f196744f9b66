"""Psychometric functions, fitted by maximum likelihood, with profile-likelihood intervals.

`p = guess + (1 - guess - lapse) * sigmoid(2 ln 19 * (u - threshold) / width)`, where `u` is log10
contrast, or minus the eccentricity. So `p` is halfway up at the threshold, and covers the middle
90% of its rise in one `width`.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special, stats

from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.statistics import Z_95, Row, Table, grouped, proportions

STEEPNESS = 2 * math.log(19)
NAMES = ("threshold", "width", "guess", "lapse")
FEWEST_LEVELS = 4


def _to_axis(levels: Any, along: str) -> Any:
    return np.log10(levels) if along == "contrast" else -np.asarray(levels, float)


def _from_axis(u: float, along: str) -> float:
    return 10**u if along == "contrast" else -u


def _curve(u: Any, threshold: Any, log_width: Any, guess: Any, lapse: Any) -> Any:
    rise = special.expit(STEEPNESS * (u - threshold) / np.exp(log_width))
    return guess + np.maximum(1 - guess - lapse, 0) * rise  # It never runs backwards.


def psychometric_curve(fit: Row, levels: Sequence[float] | np.ndarray) -> np.ndarray:
    """The accuracy that a row of `fit_psychometric` predicts at each level."""
    u, threshold = (_to_axis(x, fit["along"]) for x in (levels, fit["threshold"]))
    return _curve(u, threshold, math.log(fit["width"]), fit["guess"], fit["lapse"])


class _Problem(NamedTuple):
    u: np.ndarray
    right: np.ndarray
    wrong: np.ndarray

    def costs(self, parameters: np.ndarray) -> np.ndarray:
        """The negative log likelihood of each row of parameters."""
        p = np.clip(_curve(self.u, *parameters.T[..., None]), 1e-9, 1 - 1e-9)
        return -np.log(p) @ self.right - np.log1p(-p) @ self.wrong

    def cost_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        steps = 1e-6 * np.eye(len(parameters))
        here, *moved = self.costs(parameters + np.concatenate([0 * steps[:1], steps, -steps]))
        return here, np.subtract(*np.reshape(moved, (2, -1))) / 2e-6

    def best(self, bounds: np.ndarray, *known: np.ndarray) -> tuple[float, np.ndarray]:
        """The least cost within bounds. A coarse grid keeps the descent out of local minima."""
        axes = list(map(np.unique, map(np.linspace, *bounds.T, (13, 5, 6, 6))))
        grid = np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes))
        starts = np.clip(np.vstack([grid, *known]), *bounds.T)
        start = starts[self.costs(starts).argmin()]
        found = optimize.minimize(self.cost_and_gradient, start, jac=True, bounds=bounds)
        return found.fun, found.x

    def limit(self, bounds: np.ndarray, best: np.ndarray, index: int, end: int) -> float | None:
        """One end of a parameter's interval, or None if the data do not bound it."""
        least = self.costs(best[None])[0]

        @functools.cache
        def excess(value: float) -> float:
            pinned = bounds.copy()
            pinned[index] = value
            # The root of the deviance is nearly linear, so few steps are needed.
            return math.sqrt(2 * max(self.best(pinned, best)[0] - least, 0)) - Z_95

        if excess(bounds[index, end]) <= 0:
            return None
        return float(optimize.brentq(excess, best[index], bounds[index, end], xtol=5e-4))  # pyright: ignore[reportArgumentType]


def _fit(levels: Table, along: str, guess: float | None) -> Row:
    u = _to_axis([row[along] for row in levels], along)
    trials, share = (np.array([row[name] for row in levels]) for name in ("trials", "correct"))
    problem, span = _Problem(u, trials * share, trials * (1 - share)), np.ptp(u)
    guesses = (0, 1) if guess is None else (guess, guess)
    widths = np.log([span / 50, 4 * span])
    bounds = np.array([(u.min() - span / 2, u.max() + span / 2), widths, guesses, (0, 1)], float)
    cost, best = problem.best(bounds)

    def interval(index: int, *open_ends: float) -> list[float]:
        ends = (problem.limit(bounds, best, index, end) for end in (0, 1))
        return [b if a is None else a for a, b in zip(ends, open_ends, strict=True)]

    endless = -math.inf, math.inf
    thresholds = sorted(_from_axis(end, along) for end in interval(0, *endless))
    columns = [
        (_from_axis(best[0], along), *thresholds),
        np.exp([best[1], *interval(1, *endless)]),
        (best[2], *(interval(2, 0, 1) if guess is None else guesses)),
        (best[3], *interval(3, 0, 1)),
    ]
    saturated = -(special.xlogy(problem.right, share) + special.xlogy(problem.wrong, 1 - share))
    freedom = len(u) - len(NAMES) + (guess is not None)
    fit_p = float(stats.chi2.sf(2 * (cost - saturated.sum()), freedom)) if freedom > 0 else None
    return {
        name + suffix: float(value)
        for name, values in zip(NAMES, columns, strict=True)
        for suffix, value in zip(("", "_low", "_high"), values, strict=True)
    } | {"trials": int(trials.sum()), "fit_p": fit_p}


def psychometric_levels(trials: Table, along: str, by: Sequence[str]) -> list[tuple[Row, Table]]:
    """For each group, the share of correct trials at each level. Empty displays are left out."""
    shown = [row for row in trials if row.get("contrast", 1) and row.get(along, 1) is not None]
    return [(g, proportions(rows, "correct", by=[along])) for g, rows in grouped(shown, by)]


def fit_psychometric(
    trials: Table, *, along: str = "contrast", by: Sequence[str] = (), guess: float | None = None
) -> Table:
    """Fit the column `correct` against contrast or eccentricity, once for each group `by`.

    Each row has the threshold, width, guess and lapse, each with a 95% interval; an end that the
    data do not bound is 0 or infinite. A small `fit_p` says that the curve misfits. Fix `guess`
    only if accuracy does fall to it.
    """
    if along not in ("contrast", "eccentricity"):
        raise FoveaError(f"Fit along contrast or eccentricity, not {along!r}.")
    if guess is not None and not 0 <= guess < 1:
        raise FoveaError(f"guess must be from 0 to below 1, not {guess}.")
    groups = psychometric_levels(trials, along, by)
    if not groups or any(len(levels) < FEWEST_LEVELS for _, levels in groups):
        raise FoveaError(f"A fit needs trials at {FEWEST_LEVELS} or more levels of {along}.")
    about = {"along": along, "unit": trials[0].get("unit", "pixels")}
    return [group | about | _fit(levels, along, guess) for group, levels in groups]
