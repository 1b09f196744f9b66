"""An experiment recorded trial by trial and saccade by saccade, as one on people would be."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from fovea_jax.config import DisplayConfig
from fovea_jax.data.scanpaths import Scanpath
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import summarise_trials
from fovea_jax.evaluation.outcomes import Outcome
from fovea_jax.evaluation.sources import (
    Cell,
    Stimuli,
    cells_for,
    distinct_trials,
    source_for,
    target_side,
)
from fovea_jax.evaluation.statistics import Row, Table, judge
from fovea_jax.geometry import length_unit
from fovea_jax.models.model import Model
from fovea_jax.progress import Progress, silent
from fovea_jax.stimuli.base import Source
from fovea_jax.storage.journal import NO_JOURNAL, Journal


class Recording(NamedTuple):
    """Lengths in the tables are in their column `unit`; scanpaths are always in pixels."""

    trials: Table
    saccades: Table
    scanpaths: list[Scanpath]


def experiment_cells(
    source: Source, contrasts: Sequence[float], eccentricities: Sequence[float], scale: float
) -> list[Cell]:
    """Each contrast at each eccentricity, given and labelled in units of `scale` pixels."""
    cells = cells_for(source, contrasts, [scale * radius for radius in eccentricities])

    def in_units(radius: float | None) -> float | None:
        return None if radius is None else round(radius / scale, 3)

    # Independent streams, since fits and their intervals suppose independent trials.
    return [
        cell._replace(eccentricity=in_units(cell.eccentricity), stream=stream)
        for stream, cell in enumerate(cells)
    ]


def _describe_trials(
    outcome: Outcome, model: Model, *, forced: bool, side: float, scale: float
) -> list[dict[str, Any]]:
    """For each trial: its `row` of the table, its `gazes`, and its first target's `position`."""
    right, _, confidence, shown = judge(outcome, -1 if forced else None)
    answers, trials = outcome.answers, np.arange(len(right))
    if outcome.reports is not None and getattr(model.sensor, "noisy", False):
        # Its one class is certain. What it doubts is the place.
        confidence = outcome.reports.confidences[:, 0]
    found = forced | (answers.presence[:, -1] > 0.5)
    first_target = (outcome.true_labels >= 0).argmax(1)
    labels = outcome.true_labels[trials, first_target]
    positions = outcome.true_positions[trials, first_target]
    errors = np.linalg.norm(answers.position[:, -1] - positions, axis=1)
    return [
        {
            "row": {
                "target": model.classes[labels[i]] if shown[i] else None,
                "answer": model.classes[answers.label[i, -1]] if found[i] else None,
                "correct": bool(right[i]),
                "confidence": float(confidence[i]),
                "saccades": int(outcome.saccades[i]),
                "position_error": float(errors[i] / scale) if shown[i] and found[i] else None,
                "false_detection": bool(found[i] and (not shown[i] or errors[i] > side / 2)),
            },
            "gazes": outcome.scanpath[i, : outcome.saccades[i] + 1].tolist(),
            "position": positions[i].tolist() if shown[i] else None,
        }
        for i in range(len(right))
    ]


def _saccade_rows(gazes: np.ndarray, target: Sequence[float] | None, scale: float) -> Iterator[Row]:
    for number, (dx, dy) in enumerate(np.diff(gazes, axis=0).tolist(), 1):
        yield {
            "saccade": number,
            "amplitude": math.hypot(dx, dy) / scale,
            "direction": math.degrees(math.atan2(-dy, dx)) % 360 if dx or dy else None,
            "landing_error": None if target is None else math.dist(gazes[number], target) / scale,
        }


def _add_trial(recording: Recording, about: Row, trial: Row, *, side: float, scale: float) -> None:
    number, row, target = len(recording.trials), trial["row"], trial["position"]
    about, gazes = {"trial": number} | about, np.array(trial["gazes"], np.float32)
    recording.trials.append(about | row)
    recording.saccades.extend(about | saccade for saccade in _saccade_rows(gazes, target, scale))
    box = None if target is None else (target[0] - side // 2, target[1] - side // 2, side, side)
    present, correct = target is not None, row["correct"]
    recording.scanpaths.append(
        Scanpath(f"trial{number}", gazes, present=present, box=box, correct=correct)
    )


def record_cell(
    recording: Recording,
    key: PRNGKeyArray,
    model: Model,
    source: Source,
    about: Row,
    *,
    trials: int,
    saccades: int | None,
    scale: float,
    journal: Journal,
    most_saccades: int | None = None,
    tell: Callable[[int], None] | None = None,
) -> Table:
    """Add one cell's trials to a recording, each with the columns `about`, and return their rows.

    `tell` is told the recording's length after each batch.
    """
    saccades = model.abilities.saccades if saccades is None else saccades
    (trials, in_order), side = distinct_trials(source, trials), target_side(model, source)
    describe = partial(
        _describe_trials, model=model, forced=saccades is not None, side=side, scale=scale
    )
    options = {"saccades": saccades, "in_order": in_order, "most_saccades": most_saccades}
    batches = summarise_trials(describe, journal, key, model, source, trials=trials, **options)
    for size, batch in batches:
        for trial in batch:
            _add_trial(recording, about, trial, side=side, scale=scale)
        journal.show(recording.trials[-size:])
        if tell:
            tell(len(recording.trials))
    return recording.trials[-trials:]


def record_trials(
    model: Model,
    data: Stimuli,
    *,
    contrasts: Sequence[float] = (),
    eccentricities: Sequence[float] = (),
    trials: int = 200,
    saccades: int | None = None,
    empty: bool = False,
    pixels_per_degree: float | None = None,
    display: DisplayConfig | None = None,
    seed: int = 0,
    progress: Progress = silent,
    journal: Journal = NO_JOURNAL,
) -> Recording:
    """Run `trials` independent trials at each contrast and eccentricity, and keep every one.

    `data` is a data set, or any source. With `saccades` the answer is forced after that many;
    without, the agent stops by itself. `empty` adds displays with no target, at contrast 0. With
    `pixels_per_degree`, eccentricities are taken, and all lengths given, in degrees.
    """
    (scale, unit), source = length_unit(pixels_per_degree), source_for(model, data, display)
    cells = experiment_cells(source, contrasts, eccentricities, scale)
    if empty and not any(cell.is_empty for cell in cells):
        raise FoveaError("For empty displays, the source needs a field `absent`.")
    cells = [cell for cell in cells if empty or not cell.is_empty]
    recording, total = Recording([], [], []), distinct_trials(source, trials)[0] * len(cells)
    options = {"trials": trials, "saccades": saccades, "scale": scale, "journal": journal}

    def tell(done: int) -> None:
        progress("trials", done, total, "")

    for cell in cells:
        key = jax.random.fold_in(jax.random.key(seed), cell.stream)
        about = {"contrast": cell.contrast, "unit": unit, "eccentricity": cell.eccentricity}
        if cell.is_empty:
            about |= {"contrast": 0.0, "eccentricity": None}
        record_cell(recording, key, model, cell.source, about, tell=tell, **options)
    return recording
