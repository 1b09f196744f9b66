"""The classic experiment: how many fixations a search takes, in each cell of a task."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray
from scipy import stats

from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import check_saccades
from fovea_jax.evaluation.sources import check_subject
from fovea_jax.evaluation.statistics import (
    Z_95,
    Row,
    Table,
    grouped,
    mean_interval,
    proportion,
)
from fovea_jax.experiments.factors import Levels, crossed
from fovea_jax.experiments.observers import (
    MOST_SACCADES,
    check_one_target,
    fit_criterion,
    is_observer,
    with_visibility,
)
from fovea_jax.experiments.trials import Recording, record_cell
from fovea_jax.experiments.visibility import measure_visibility
from fovea_jax.geometry import length_unit
from fovea_jax.models.model import Model
from fovea_jax.progress import Progress, silent
from fovea_jax.stimuli.base import Source, check_factor
from fovea_jax.stimuli.registry import task_named
from fovea_jax.stimuli.visibility import Thresholds
from fovea_jax.storage.journal import NO_JOURNAL, Journal, without_table
from fovea_jax.wrappers.lesions import intact

USUAL_TRIALS, RISK = 500, 0.025 / 12
"""A cell this long errs more often than people with this chance. Twelve cells risk one in 40."""


class Searches(NamedTuple):
    """What `run_task` found."""

    cells: Table
    """A row for each: its levels, then its fixations and its error rate, with 95% intervals."""
    factors: tuple[str, ...]
    recording: Recording
    pixels_per_degree: float | None
    visibility: Table
    """The d' of a noisy sensor at each eccentricity, in each cell."""


def _named(row: Row, name: str) -> Row:
    return {name: row[name], f"{name}_low": row["low"], f"{name}_high": row["high"]}


def _summary(trials: Table) -> Row:
    """A trial is right only if its answer is, and that answer was about the target's place."""
    fixations, count = np.sort([row["saccades"] + 1 for row in trials]), len(trials)
    # The median's interval runs between two of the sorted trials, whatever their distribution.
    rank = max(int(stats.binom.ppf(0.025, count, 0.5)) - 1, 0)
    low, high = float(fixations[rank]), float(fixations[-1 - rank])
    median = {"median_fixations": float(np.median(fixations)), "low": low, "high": high}
    errors = sum(not row["correct"] or row["false_detection"] for row in trials)
    return (
        {"trials": count}
        | _named(median, "median_fixations")
        | _named(mean_interval(fixations, "mean_fixations"), "mean_fixations")
        | _named(proportion(errors, count, "error_rate"), "error_rate")
        | {"unfinished": int((fixations > MOST_SACCADES).sum())}
    )


def search_slopes(searches: Searches, along: str = "set_size") -> Table:
    """The least-squares slope of fixations on a factor, at each level of the others.

    Longer searches vary more, so the 95% interval uses each trial's own residual (White's).
    """
    rows, others = [], [name for name in searches.factors if name != along]
    for group, trials in grouped(searches.recording.trials, others):
        levels = np.array([row.get(along, 0) for row in trials], float)
        if not np.ptp(levels):
            raise FoveaError(f"A slope needs trials at two or more levels of {along}.")
        fixations, x = np.array([row["saccades"] + 1 for row in trials]), levels - levels.mean()
        slope = float(x @ fixations / (x @ x))
        residuals = fixations - fixations.mean() - slope * x
        half = Z_95 * float(np.linalg.norm(x * residuals) / (x @ x))
        line = {"slope": slope, "low": slope - half, "high": slope + half}
        intercept = float(fixations.mean() - slope * levels.mean())
        rows.append(group | {"trials": len(trials)} | line | {"intercept": intercept})
    return rows


def task_cells(
    task: Any, vary: Levels, pixels_per_degree: float | None, *, present_only: bool = False
) -> list[tuple[Row, Any]]:
    """The levels and the source of each cell. `task` is a name or a source."""
    source, usual, _ = task_named(task) if isinstance(task, str) else (task, {}, None)
    dropped = {getattr(source, "supersedes", {}).get(name) for name in vary}
    dropped |= {"absent"} if present_only else set()
    levels = {name: values for name, values in usual.items() if name not in dropped} | dict(vary)
    return crossed(source, levels, pixels_per_degree)


def _check_options(model: Model, visibility: Any, confidence: Any, error_rate: Any) -> None:
    if not is_observer(model) and (visibility is not None or error_rate is not None):
        raise FoveaError("A visibility or an error rate can be set only for ideal, elm or map.")
    if confidence is not None and error_rate is not None:
        raise FoveaError("Give a confidence or an error rate, not both.")
    if isinstance(visibility, Model) and is_observer(visibility):
        raise FoveaError("Visibility is measured from a model that sees pictures, such as shapes.")


def _check_cells(cells: list[tuple[Row, Any]], model: Model, rival: Model | None) -> None:
    levels, source = cells[0]
    if not is_observer(model):
        return check_subject(model, source)
    for _, each in cells:
        check_one_target(each)
    if rival:
        check_subject(rival, source)
    elif unnoticed := set(levels) & set(getattr(source, "unmapped", ())):
        raise FoveaError(
            f"A map of visibility does not depend on {unnoticed.pop()}, so this searcher would "
            "not notice it. Give --visibility the thresholds measured at that level instead."
        )


def _visibility_rows(levels: Row, sensed: Any, scale: float) -> Table:
    distances = np.linalg.norm(sensed.places - sensed.places[:, None], axis=2).ravel() / scale
    eccentricities, firsts = np.unique(distances.round(2), return_index=True)
    pairs = zip(eccentricities.tolist(), sensed.d_primes.ravel()[firsts].tolist(), strict=True)
    return [levels | {"distance": distance, "sensitivity": d} for distance, d in pairs]


def _rivals_row(key: PRNGKeyArray, rival: Model, source: Source, record: Any) -> Row:
    """How the agent whose senses are borrowed does. It too need only find the place."""
    trials = record(Recording([], [], []), key, rival, source, {})
    summary = _summary([row | {"correct": row["answer"] is not None} for row in trials])
    shown = [name for name in summary if name.startswith(("mean_fixations", "error_rate"))]
    return {f"agent_{name}": summary[name] for name in shown}


def _error_rate_to_match(known: Row, trials: int) -> float | None:
    """That of the rival agent, or else one surely no worse than people's."""
    if "agent_error_rate" in known:
        return float(np.clip(known["agent_error_rate"], 0.5 / trials, 1 - 0.5 / trials))
    if "people_error_rate" in known:
        errors = known["people_error_rate"] * USUAL_TRIALS
        return float(stats.beta.ppf(RISK, errors + 1, USUAL_TRIALS - errors))
    return None


def run_task(
    model: Model,
    task: str | Source,
    *,
    vary: Levels | None = None,
    trials: int = 200,
    saccades: int | None = None,
    pixels_per_degree: float | None = None,
    visibility: Thresholds | Model | None = None,
    confidence: float | None = None,
    error_rate: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
    journal: Journal = NO_JOURNAL,
) -> Searches:
    """Run `trials` independent searches in each cell of a task, and keep every one.

    Args:
        model: the subject.
        task: a registered name, such as `gabor`, or any source.
        vary: levels of the source's factors, which replace or join the task's usual ones.
        trials: in each cell.
        saccades: force the answer after this many. By default the subject stops by itself.
        pixels_per_degree: with it, levels and results are in degrees and cycles per degree.
        visibility: for a searcher such as `ideal`: thresholds, or a model whose senses it is to
            have. That model is then run too, and `efficiency` is the ratio of their fixations.
        confidence: at which the subject stops.
        error_rate: for such a searcher: fit its confidence to this, on other trials. The default
            is that of the model in `visibility`, or else people's where the task knows it.
        seed: of every trial.
        progress: is told of each batch.
        journal: keeps finished batches, so that a stopped run can go on.
    """
    check_factor("trials", trials, 1, 10**8, whole=True)
    check_saccades(saccades)
    _check_options(model, visibility, confidence, error_rate)
    observes, rival = is_observer(model), visibility if isinstance(visibility, Model) else None
    model = model if confidence is None else model.with_confidence(confidence)
    cells = task_cells(task, vary or {}, pixels_per_degree, present_only=observes)
    _check_cells(cells, model, rival)
    pixels_per_degree = getattr(cells[0][1], "pixels_per_degree", pixels_per_degree)
    scale, unit = length_unit(pixels_per_degree)
    record = partial(record_cell, trials=trials, scale=scale, most_saccades=MOST_SACCADES)
    found = Searches([], tuple(cells[0][0]), Recording([], [], []), pixels_per_degree, [])

    def tell(done: int) -> None:
        progress("searches", done, trials * len(cells), "")

    for stream, (levels, source) in enumerate(cells):
        cell_key = jax.random.fold_in(jax.random.key(seed), stream)
        (key, fitting_key), subject, shown = jax.random.split(cell_key), model, source
        known = dict(source.published()) if hasattr(source, "published") else {}
        if visibility is not None:
            known.pop("published_median", None)
        if observes:
            senses: Any = visibility
            if rival:
                own = partial(record, saccades=saccades, journal=without_table(journal))
                known = _rivals_row(key, rival, source, own)
                senses = measure_visibility(rival, source, seed=seed)
            subject, shown = with_visibility(model, source, senses)
            wanted = _error_rate_to_match(known, trials) if error_rate is None else error_rate
            if wanted is not None and confidence is None and saccades is None:
                known["criterion"] = fit_criterion(fitting_key, subject, shown, error_rate=wanted)
                subject = subject.with_confidence(known["criterion"])
            found.visibility.extend(_visibility_rows(levels, intact(subject.sensor), scale))
        about, options = levels | {"unit": unit}, {"saccades": saccades, "journal": journal}
        rows = record(found.recording, key, subject, shown, about, tell=tell, **options)
        row = levels | _summary(rows) | known
        if rival:
            row["efficiency"] = row["mean_fixations"] / row["agent_mean_fixations"]
        found.cells.append(row)
    return found
