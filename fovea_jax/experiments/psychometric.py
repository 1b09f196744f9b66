"""Psychometric functions, fitted by maximum likelihood, with profile-likelihood intervals.

`p = guess + (1 - guess - lapse) * sigmoid(2 ln 19 * (u - threshold) / width)`, where `u` is log10
contrast, or minus the eccentricity. So `p` is halfway up at the threshold, and covers the middle
90% of its rise in one `width`. At contrast 0, `u` is minus infinity and `p` is the guess rate.
"""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import optimize, special, stats

from fovea_jax.data.tables import is_missing
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.statistics import Z_95, Row, Table, grouped, proportions

STEEPNESS = 2 * math.log(19)
NAMES = ("threshold", "width", "guess", "lapse")
THRESHOLD, LOG_WIDTH, GUESS, LAPSE = range(len(NAMES))
"""The places in a vector of parameters. The width is fitted as its logarithm."""
LOW, HIGH = 0, 1
FEWEST_LEVELS = 4
GRID_POINTS = (13, 5, 6, 6)
"""For each parameter, in the coarse grid from which a descent starts."""
SMALLEST_PROBABILITY = 1e-9
DIFFERENCE_STEP = 1e-6
LIMIT_TOLERANCE = 5e-4

Bounds = Float[np.ndarray, "parameters 2"]


def _to_axis(levels: Any, along: str) -> Any:
    with np.errstate(divide="ignore"):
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


class _Counts(NamedTuple):
    """How many answers were right and wrong at each level `u`."""

    u: Float[np.ndarray, " levels"]
    right: Float[np.ndarray, " levels"]
    wrong: Float[np.ndarray, " levels"]

    def costs(self, parameters: Float[np.ndarray, "n parameters"]) -> Float[np.ndarray, " n"]:
        """The negative log likelihood, `-sum(right * ln p + wrong * ln(1 - p))`, of each row."""
        p = _curve(self.u, *parameters.T[..., None])
        p = np.clip(p, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        return -np.log(p) @ self.right - np.log1p(-p) @ self.wrong

    def cost_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The gradient is by central differences, all found in one call."""
        steps = DIFFERENCE_STEP * np.eye(len(parameters))
        costs = self.costs(np.vstack([parameters, parameters + steps, parameters - steps]))
        above, below = np.split(costs[1:], 2)
        return costs[0], (above - below) / (2 * DIFFERENCE_STEP)

    def best(self, bounds: Bounds, *other_starts: np.ndarray) -> tuple[float, np.ndarray]:
        """The least cost within bounds. A coarse grid keeps the descent out of local minima."""
        axes = [
            np.unique(np.linspace(low, high, points))
            for (low, high), points in zip(bounds, GRID_POINTS, strict=True)
        ]
        grid = np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes))
        starts = np.clip(np.vstack([grid, *other_starts]), bounds[:, LOW], bounds[:, HIGH])
        start = starts[self.costs(starts).argmin()]
        found = optimize.minimize(self.cost_and_gradient, start, jac=True, bounds=bounds)
        return found.fun, found.x

    def limit(self, bounds: Bounds, best: np.ndarray, index: int, end: int) -> float | None:
        """One end of a parameter's interval, or None if the data do not bound it.

        It is the value at which, with the others fitted again, the deviance `2 * (cost - least
        cost)` reaches 1.96 squared.
        """
        least = self.costs(best[None])[0]

        @functools.cache
        def excess(value: float) -> float:
            pinned = bounds.copy()
            pinned[index] = value
            cost, _ = self.best(pinned, best)
            # The root of the deviance is nearly linear, so few steps are needed.
            return math.sqrt(2 * max(cost - least, 0)) - Z_95

        if excess(bounds[index, end]) <= 0:
            return None
        root: Any = optimize.brentq(excess, best[index], bounds[index, end], xtol=LIMIT_TOLERANCE)
        return float(root)

    def fit_p(self, cost: float, free_parameters: int) -> float | None:
        """The chance of so large a deviance from a curve through every point, if ours is true."""
        freedom = len(self.u) - free_parameters
        if freedom <= 0:
            return None
        share = self.right / (self.right + self.wrong)
        least = -(special.xlogy(self.right, share) + special.xlogy(self.wrong, 1 - share)).sum()
        return float(stats.chi2.sf(2 * (cost - least), freedom))


def _bounds(u: np.ndarray, guess: float | None) -> Bounds:
    """A threshold near the levels tried, and a width from 1/50 of their span to 4 times it."""
    tried = u[np.isfinite(u)]
    span = np.ptp(tried)
    thresholds = tried.min() - span / 2, tried.max() + span / 2
    log_widths = np.log([span / 50, 4 * span])
    guesses = (0, 1) if guess is None else (guess, guess)
    return np.array([thresholds, log_widths, guesses, (0, 1)], float)


def _fit(levels: Table, along: str, guess: float | None) -> Row:
    u = _to_axis([row[along] for row in levels], along)
    trials, share = (np.array([row[name] for row in levels]) for name in ("trials", "correct"))
    counts, bounds = _Counts(u, trials * share, trials * (1 - share)), _bounds(u, guess)
    cost, best = counts.best(bounds)

    def estimate(index: int, least: float, greatest: float) -> list[float]:
        """A parameter and its interval, which runs to `least` or `greatest` where it is open."""
        low, high = (counts.limit(bounds, best, index, end) for end in (LOW, HIGH))
        return [best[index], least if low is None else low, greatest if high is None else high]

    threshold, *ends = (_from_axis(u, along) for u in estimate(THRESHOLD, -math.inf, math.inf))
    estimates = {
        "threshold": [threshold, *sorted(ends)],
        "width": np.exp(estimate(LOG_WIDTH, -math.inf, math.inf)),
        "guess": estimate(GUESS, 0, 1) if guess is None else [guess] * 3,
        "lapse": estimate(LAPSE, 0, 1),
    }
    fit: Row = {}
    for name, (value, low, high) in estimates.items():
        fit |= {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}
    free_parameters = len(NAMES) if guess is None else len(NAMES) - 1
    return fit | {"trials": int(trials.sum()), "fit_p": counts.fit_p(cost, free_parameters)}


def _is_missing(value: Any) -> bool:
    """None, NaN, pandas' NA, or what a CSV reader gives for an empty cell."""
    return is_missing(str(value).strip())


def _number(row: Row, column: str) -> float:
    """A value as a number. Read from a CSV file, it may be text, such as "0.5" or "True"."""
    value = row[column]
    if (word := str(value).strip().lower()) in ("true", "false"):
        return float(word == "true")
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise FoveaError(f"A trial's {column} must be a finite number, not {value!r}.")
    return number


def _checked_trials(trials: Iterable[Row], along: str, by: Sequence[str]) -> Table:
    """The trials that have a level and an answer, with numbers for both."""
    checked = []
    for row in trials:
        if not isinstance(row, Mapping):
            raise FoveaError("Pass a list of dictionaries, such as frame.to_dict('records').")
        for column in (along, "correct"):
            if column not in row:
                raise FoveaError(
                    f"There is no column {column!r} among {', '.join(map(str, row))}. "
                    f"A fit needs a row for each trial, with {along} and correct."
                )
        # On a display with no target, the right answer is "absent", which is another question.
        target = row.get("target", "not recorded")
        empty_display = target is None or _is_nan(target) or str(target) in ("", "<NA>")
        if empty_display or _is_missing(row[along]) or _is_missing(row["correct"]):
            continue
        level, correct = _number(row, along), _number(row, "correct")
        if level < 0:
            raise FoveaError(
                f"A trial's {along} is negative ({level:g}). Give its size, not its sign or its "
                "logarithm."
            )
        if correct not in (0, 1):
            raise FoveaError(f"correct must be true or false in each trial's row, not {correct:g}.")
        # No NaN equals another, so each would make a group of its own.
        blanks = {name: None for name in by if name in row and _is_nan(row[name])}
        checked.append({**row, **blanks, along: level, "correct": bool(correct)})
    return checked


def _is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and math.isnan(value)


def _levels(trials: Table, along: str, by: Sequence[str]) -> list[tuple[Row, Table]]:
    by = [by] if isinstance(by, str) else by
    groups = grouped(_checked_trials(trials, along, by), by)
    return [(group, proportions(rows, "correct", by=[along])) for group, rows in groups]


def _on_the_axis(levels: Table, along: str) -> Table:
    return [row for row in levels if np.isfinite(_to_axis(row[along], along))]


def psychometric_levels(trials: Table, along: str, by: Sequence[str]) -> list[tuple[Row, Table]]:
    """For each group, the share of correct trials at each level that a plot's axis can show."""
    return [(group, _on_the_axis(levels, along)) for group, levels in _levels(trials, along, by)]


def fit_psychometric(
    trials: Table, *, along: str = "contrast", by: Sequence[str] = (), guess: float | None = None
) -> Table:
    """Fit the column `correct` against contrast or eccentricity, once for each group `by`.

    Each row has the threshold, width, guess and lapse, each with a 95% interval; an end that the
    data do not bound is 0 or infinite. A small `fit_p` says that the curve misfits. Fix `guess`
    only if accuracy does fall to it.

    Trials at contrast 0 count, and measure the guess rate. A trial is left out if its level or its
    answer is None or NaN. So is an empty display, which is a row whose `target` is None or NaN.
    """
    if along not in ("contrast", "eccentricity"):
        raise FoveaError(f"Fit along contrast or eccentricity, not {along!r}.")
    if guess is not None and not 0 <= guess < 1:
        raise FoveaError(f"guess must be from 0 to below 1, not {guess}.")
    trials = list(trials)
    groups = _levels(trials, along, by)
    if not groups or any(len(levels) < FEWEST_LEVELS for _, levels in groups):
        raise FoveaError(f"A fit needs trials at {FEWEST_LEVELS} or more levels of {along}.")
    about = {"along": along, "unit": trials[0].get("unit", "pixels")}
    return [group | about | _fit(levels, along, guess) for group, levels in groups]
