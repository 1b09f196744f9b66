"""An experiment recorded trial by trial and saccade by saccade, as one on people would be."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from fovea_jax.config import DisplayConfig
from fovea_jax.data.load import Data
from fovea_jax.data.scanpaths import Scanpath
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import run_trials
from fovea_jax.evaluation.outcomes import Outcome
from fovea_jax.evaluation.searches import Cell, cells_for, displays_for
from fovea_jax.evaluation.statistics import Row, Table, judge
from fovea_jax.geometry import length_unit
from fovea_jax.models.model import Model
from fovea_jax.progress import Progress, silent
from fovea_jax.stimuli.displays import ClutterDisplays


class Recording(NamedTuple):
    """Lengths in the tables are in their column `unit`; scanpaths are always in pixels."""

    trials: Table
    saccades: Table
    scanpaths: list[Scanpath]


def experiment_cells(
    model: Model,
    data: Data,
    contrasts: Sequence[float],
    eccentricities: Sequence[float],
    pixels_per_degree: float | None,
    display: DisplayConfig | None = None,
) -> list[Cell]:
    """Each contrast at each eccentricity, given and labelled in degrees if their size is known."""
    scale, _ = length_unit(pixels_per_degree)
    displays = displays_for(model, data, display)
    if not isinstance(displays, ClutterDisplays):
        raise FoveaError("An experiment needs targets to place, not a table of real scenes.")
    cells = cells_for(displays, contrasts, [scale * radius for radius in eccentricities])
    # Independent streams, since fits and their intervals suppose independent trials.
    return [
        Cell(contrast, radius and round(source.eccentricity / scale, 3), source, stream)
        for stream, (contrast, radius, source, _) in enumerate(cells)
    ]


def _trial_rows(outcome: Outcome, model: Model, *, forced: bool, side: int, scale: float) -> Table:
    right, _, confidence, shown = judge(outcome, -1 if forced else None)
    _, label, _, presence, position = (np.asarray(column)[:, -1] for column in outcome.answers)
    found, truth = forced | (presence > 0.5), np.asarray(outcome.true_positions)[:, 0]
    error = np.linalg.norm(position - truth, axis=1)
    return [
        {
            "target": model.classes[outcome.true_labels[i, 0]] if shown[i] else None,
            "answer": model.classes[label[i]] if found[i] else None,
            "correct": bool(right[i]),
            "confidence": float(confidence[i]),
            "saccades": int(outcome.saccades[i]),
            "position_error": float(error[i] / scale) if shown[i] and found[i] else None,
            "false_detection": bool(found[i] and (not shown[i] or error[i] > side / 2)),
        }
        for i in range(len(right))
    ]


def _saccade_rows(gazes: np.ndarray, target: np.ndarray | None, scale: float) -> Iterator[Row]:
    for number, (dx, dy) in enumerate(np.diff(gazes, axis=0).tolist(), 1):
        yield {
            "saccade": number,
            "amplitude": math.hypot(dx, dy) / scale,
            "direction": math.degrees(math.atan2(-dy, dx)) % 360 if dx or dy else None,
            "landing_error": None if target is None else math.dist(gazes[number], target) / scale,
        }


def record_trials(
    model: Model,
    data: Data,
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
) -> Recording:
    """Run `trials` independent trials at each contrast and eccentricity, and keep every one.

    With `saccades` the answer is forced after that many; without, the agent stops by itself.
    `empty` adds displays with no target, at contrast 0. With `pixels_per_degree`, eccentricities
    are taken, and all lengths given, in degrees.
    """
    scale, unit = length_unit(pixels_per_degree)
    cells = experiment_cells(model, data, contrasts, eccentricities, pixels_per_degree, display)
    cells = [cell for cell in cells if empty or cell.contrast != "empty"]
    recording = Recording([], [], [])
    for contrast, eccentricity, source, stream in cells:
        key, side = jax.random.fold_in(jax.random.key(seed), stream), source.data.images.shape[1]
        shown = contrast != "empty"
        about = {"contrast": contrast if shown else 0.0, "unit": unit}
        about["eccentricity"] = eccentricity if shown else None
        for outcome in run_trials(key, model, source, trials=trials, saccades=saccades):
            rows = _trial_rows(outcome, model, forced=saccades is not None, side=side, scale=scale)
            for i, row in enumerate(rows):
                trial = {"trial": len(recording.trials)} | about
                gazes = np.asarray(outcome.scanpath[i, : row["saccades"] + 1])
                target = np.asarray(outcome.true_positions[i, 0]) if shown else None
                box = None if target is None else (*(target - side // 2).tolist(), side, side)
                known = {"present": shown, "box": box, "correct": row["correct"]}
                recording.trials.append(trial | row)
                recording.saccades.extend(trial | s for s in _saccade_rows(gazes, target, scale))
                recording.scanpaths.append(Scanpath(f"trial{trial['trial']}", gazes, **known))
            progress("trials", len(recording.trials), trials * len(cells), "")
    return recording
