"""From each scene's measurements to tables, with 95% intervals over scenes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import stats

from fovea_jax.data.recordings import RecordedScene
from fovea_jax.evaluation.statistics import Row, Table
from fovea_jax.people.cells import cell_side
from fovea_jax.people.observers import Paths

SCORES, FOUND_IN = ("bits", "auc", "nss", "multimatch"), (2, 4, 8, 12)
COLUMNS = (*SCORES, *(f"found_{saccades}" for saccades in FOUND_IN))
DIRECTIONS, AMPLITUDES = 24, 24  # Bins.


class Measured(NamedTuple):
    """One observer in one scene."""

    scores: Float[np.ndarray, "people 4"]
    """The `SCORES` against each person's trial, or NaN where there is none."""
    paths: Paths | None = None
    """The observer's own."""


def pooled(totals: Sequence[float], counts: Sequence[float], name: str) -> Row:
    """R = sum(totals) / sum(counts), and its interval, taking the n scenes as the samples.

    Its variance is n / (n - 1) * sum((total - R * count)²) / sum(counts)².
    """
    sums, sizes = np.array([totals, counts], float)[:, np.greater(counts, 0)]
    if not (n := len(sizes)):
        return dict.fromkeys((name, "low", "high"))
    ratio = float(sums.sum() / sizes.sum())
    if n == 1:
        return {name: ratio, "low": None, "high": None}
    error = math.sqrt(n / (n - 1) * ((sums - ratio * sizes) ** 2).sum()) / sizes.sum()
    half = float(stats.t.ppf(0.975, n - 1) * error)
    return {name: ratio, "low": ratio - half, "high": ratio + half}


def scene_mean(scores: Float[np.ndarray, "people ..."]) -> np.ndarray:
    """Over the people who have a score; NaN if none has."""
    counts = (~np.isnan(scores)).sum(0)
    return np.where(counts > 0, np.nansum(scores, 0) / np.maximum(counts, 1), np.nan)


def found_share(scenes: Sequence[Measured], saccades: int) -> Row:
    """The share found in that many saccades, of trials with the least allowance that has them."""
    paths = [scene.paths for scene in scenes if scene.paths]
    allowances = [a for own in paths for a in set(own.allowed.tolist()) if a >= saccades]
    least = min(allowances, default=np.nan)
    counted = [
        p.saccades_to_find[(p.allowed == least) & ~np.isnan(p.saccades_to_find)] for p in paths
    ]
    row = pooled([int((k <= saccades).sum()) for k in counted], [*map(len, counted)], "share")
    return {name: value and min(max(value, 0.0), 1.0) for name, value in row.items()}


def summary(scenes: Sequence[Measured]) -> Row:
    """The `COLUMNS`, then the ends of their intervals, and how much was counted."""
    means = np.array([scene_mean(scene.scores) for scene in scenes]).T
    rows = [pooled(np.nan_to_num(own), ~np.isnan(own), "mean") for own in means]  # pyright: ignore[reportArgumentType]
    rows += [found_share(scenes, saccades) for saccades in FOUND_IN]
    values, ends = {}, {}
    for name, row in zip(COLUMNS, rows, strict=True):
        values[name], ends[f"{name}_low"], ends[f"{name}_high"] = row.values()
    trials = sum(int((~np.isnan(scene.scores[:, 0])).sum()) for scene in scenes)
    own_paths = sum(len(scene.paths.gazes) for scene in scenes if scene.paths)
    return values | ends | {"scenes": len(scenes), "trials": trials, "scanpaths": own_paths}


def _chosen(scene: Measured, trials: list[int], *, with_paths: bool) -> Measured:
    if not (with_paths and scene.paths):
        return Measured(scene.scores[trials])
    gazes, saccades, allowed = scene.paths
    own = Paths([gazes[trial] for trial in trials], saccades[trials], allowed[trials])
    return Measured(scene.scores[trials], own)


def by_person(measured: Mapping[str, list[Measured]], scenes: Sequence[RecordedScene]) -> Table:
    """Each observer against each person. Only the rows of `people` say what that person found."""
    trials_of = defaultdict(lambda: defaultdict(list))
    for number, scene in enumerate(scenes):
        for index, trial in enumerate(scene.trials):
            trials_of[trial.scanpath.subject][number].append(index)
    return [
        {"model": name, "subject": subject}
        | summary([_chosen(own[n], t, with_paths=name == "people") for n, t in trials.items()])
        for name, own in measured.items()
        for subject, trials in trials_of.items()
    ]


def by_scene(measured: Mapping[str, list[Measured]], scenes: Sequence[RecordedScene]) -> Table:
    """Each observer in each scene, for tests between models that pair the scenes."""
    rows = []
    for name, own in measured.items():
        for scene, one in zip(scenes, own, strict=True):
            row = {"model": name, "image": scene.image, "task": scene.task}
            rows.append(row | {k: v for k, v in summary([one]).items() if k in COLUMNS})
    return rows


def _histogram(values: Sequence[np.ndarray], edges: np.ndarray) -> Iterator[Row]:
    counts = np.array([np.histogram(own, edges)[0] for own in values])
    for middle, column in zip((edges[1:] + edges[:-1]) / 2, counts.T, strict=True):
        yield {"value": float(middle)} | pooled(column, [*map(len, values)], "share")


def saccade_table(
    measured: Mapping[str, list[Measured]],
    scenes: Sequence[RecordedScene],
    pixels_per_degree: float | None,
) -> Table:
    """The share of saccades at each amplitude, and in each direction, anticlockwise from right."""
    units = [pixels_per_degree or cell_side(scene.size) for scene in scenes]
    longest = max(scene.size.max() / unit for scene, unit in zip(scenes, units, strict=True))
    half, rows = 180 / DIRECTIONS, []
    for name, own in measured.items():
        paths = [scene.paths.gazes if scene.paths else [] for scene in own]
        if not any(paths):
            continue
        steps = [np.vstack([np.empty((0, 2)), *(np.diff(p, axis=0) for p in one)]) for one in paths]
        amplitudes = [np.hypot(*step.T) / unit for step, unit in zip(steps, units, strict=True)]
        angles = [(np.degrees(np.angle(step @ [1, -1j])) + half) % 360 - half for step in steps]
        unit = "degrees" if pixels_per_degree else "cells"
        for measure, values, edges in (
            (f"amplitude ({unit})", amplitudes, np.linspace(0, longest, AMPLITUDES + 1)),
            ("direction (degrees)", angles, np.linspace(-half, 360 - half, DIRECTIONS + 1)),
        ):
            rows += [{"model": name, "measure": measure} | row for row in _histogram(values, edges)]
    return rows
