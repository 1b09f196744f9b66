"""Any agents beside recorded people, and beside baselines that ignore the picture."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fovea_jax.config import override
from fovea_jax.data import visions
from fovea_jax.data.recordings import RecordedScene, Recordings, read_recordings
from fovea_jax.data.scanpaths import Scanpath, read_scanpaths
from fovea_jax.data.visions import RecordedTrial
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.statistics import Table
from fovea_jax.models.model import Model
from fovea_jax.people import observers, summaries
from fovea_jax.people.following import Prepared, paths_at_once, prepare, roam, shown_target
from fovea_jax.people.observers import Paths, paths_of
from fovea_jax.people.scores import Link
from fovea_jax.people.summaries import FOUND_IN, Measured, scene_mean
from fovea_jax.progress import Progress, silent

BASELINES = ("people", "uniform", "centre-and-distance")
ROLLOUTS, MOST_ROLLOUTS, MOST_SACCADES = 32, 4096, 100
Others = Mapping[str, Sequence[Scanpath] | str | PathLike[str]]


class Comparison(NamedTuple):
    """What `compare` returns. Shares are from 0 to 1, and intervals are over scenes."""

    scores: Table
    """A row for each model, and for `people`, `uniform` and `centre-and-distance`."""
    by_person: Table
    by_scene: Table
    found: Table
    """The share of targets found, against the number of saccades."""
    saccades: Table
    """The distributions of amplitude and direction."""
    links: dict[str, Link]
    """How each model's map was turned into probabilities."""
    scanpaths: dict[str, list[list[np.ndarray]]]
    """Each observer's scored paths, in each scene."""


def at_viewing_distance(model: Model, pixels_per_degree: float | None) -> Model:
    """The model, told the pixels in a degree, if they are given and it has a use for them."""
    if pixels_per_degree is None or not hasattr(model.config, "pixels_per_degree"):
        return model
    return model.replace(config=override(model.config, {"pixels_per_degree": pixels_per_degree}))


def _other_trials(source: Any, recordings: Recordings) -> dict[tuple[str, str], list]:
    """Another model's scanpaths, by scene. The scorer decides whether they found the target."""
    images = {scene.image for scene in recordings.scenes}
    if not isinstance(source, str | PathLike):
        paths = source
    elif visions.holds_trials(Path(source)):
        paths = [t.scanpath for t in visions.read_trials(Path(source), recordings.pictures, images)]
    else:
        paths = read_scanpaths(source, pictures=recordings.pictures.pictures)
    trials = defaultdict(list)
    for path in paths:
        trials[path.image, path.task].append(RecordedTrial(path))
    if not any((scene.image, scene.task) in trials for scene in recordings.scenes):
        raise FoveaError(
            "None of the other model's scanpaths is on a picture and task of people's."
        )
    return trials


def _ready(
    models: Mapping[str, Model], scene: RecordedScene, picture: np.ndarray
) -> Iterator[tuple[str, Model, Prepared]]:
    """Each model, shown the target and the picture. Those that have one sensor share its work."""
    shared: dict[int, tuple[Any, Prepared]] = {}
    for name, model in models.items():
        sensor, like = shared.get(id(model.sensor), (None, None))
        told = dataclasses.replace(model, sensor=sensor) if like else shown_target(model, scene)
        prepared = prepare(told, picture, scene.task, like=like)
        if told.agent is model.agent:
            shared[id(model.sensor)] = told.sensor, prepared
        yield name, told, prepared


def _own_paths(
    model: Model, prepared: Prepared, scene: RecordedScene, count: int, **how: Any
) -> Paths:
    """From the forced first fixation, or else from each person's in turn."""
    firsts = [trial.scanpath.gazes[0] for trial in scene.trials]
    starts = np.resize(firsts if scene.start is None else scene.start, (count, 2))
    paths = roam(model, prepared, starts, **how)
    return paths_of([RecordedTrial(Scanpath(scene.image, path)) for path in paths], scene)


def _with_best_link(
    model: Model, scores: list[np.ndarray], partial: list[Measured]
) -> tuple[Link, list[Measured]]:
    """The link that gives the most bits, and the measurements under it."""
    bits = scene_mean(np.array([scene_mean(own[..., 0]) for own in scores]))
    best = np.unravel_index(bits.argmax(), bits.shape)
    for own, measured in zip(scores, partial, strict=True):
        measured.scores[:, :3] = own[:, *best]
    links = zip(observers.links_for(model), best, strict=True)
    return Link(*(round(float(values[index]), 4) for values, index in links)), partial


def _by_paths(own: Paths, people: Paths, scene: RecordedScene) -> Measured:
    scores = np.full((len(scene.trials), 4), np.nan)
    scores[:, 3] = observers.similarities(people, None if own is people else own, scene)
    return Measured(scores, own)


def _free_saccades(recordings: Recordings) -> int:
    """How many a model makes where there is no target to find: people's median."""
    scenes = [scene for scene in recordings.scenes if scene.box is None]
    counts = [len(trial.scanpath.gazes) - 1 for scene in scenes for trial in scene.trials]
    return int(np.clip(np.median(counts or [1]), 1, MOST_SACCADES))


def _check(names: list[str], rollouts: int | None, pixels_per_degree: float | None) -> None:
    if repeated := [name for name in names if [*names, *BASELINES].count(name) > 1]:
        raise FoveaError(f"Two rows would be named {repeated[0]!r}. Give the model another name.")
    if rollouts is not None and not 0 <= rollouts <= MOST_ROLLOUTS:
        raise FoveaError(f"rollouts must be from 0 to {MOST_ROLLOUTS:,}, not {rollouts}.")
    if pixels_per_degree is not None and not 0 < pixels_per_degree < math.inf:
        raise FoveaError(f"The pixels in a degree must be positive, not {pixels_per_degree}.")


def compare(
    models: Model | Mapping[str, Model],
    recordings: Recordings | str | PathLike[str],
    *,
    others: Others | None = None,
    rollouts: int | None = None,
    pixels_per_degree: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Comparison:
    """Score models against people's searches or free viewings.

    Args:
        models: one, or several by name. Each needs a `gaze` map. None is shown the target's box.
        recordings: from `read_recordings`, or the folder to read.
        others: by name, the scanpaths of models that ran elsewhere: lists of them, or their files.
        rollouts: how many scanpaths each model makes in each scene. By default it is 32 for one
            that samples its fixations, and 1 for any other.
        pixels_per_degree: of the pictures as people saw them. Amplitudes are then in degrees.
        seed: of the models' randomness.
        progress: is told of each scene.
    """
    given = {models.config.agent: models} if isinstance(models, Model) else models
    _check([*given, *(others or {})], rollouts, pixels_per_degree)
    models = {name: at_viewing_distance(model, pixels_per_degree) for name, model in given.items()}
    if not isinstance(recordings, Recordings):
        recordings = read_recordings(recordings)
    elsewhere = {name: _other_trials(own, recordings) for name, own in (others or {}).items()}
    scenes, free_saccades, first_trial = recordings.scenes, _free_saccades(recordings), 0
    at_once = paths_at_once(max(len(scene.trials) for scene in scenes))
    measured: dict[str, list[Measured]] = {name: [] for name in (*models, *elsewhere, *BASELINES)}
    linked = {name: [] for name in models}

    for number, scene in enumerate(scenes):
        people = paths_of(scene.trials, scene)
        for name, model, prepared in _ready(models, scene, recordings.picture(scene)):
            how = {"first_trial": first_trial, "seed": seed, "at_once": at_once}
            linked[name].append(observers.model_scores(model, prepared, people, **how))
            usual = ROLLOUTS if model.abilities.predicts_fixations else 1
            count, saccades = usual if rollouts is None else rollouts, max(FOUND_IN)
            how = {"trials": range(number * count, (number + 1) * count), "seed": seed}
            how["saccades"] = free_saccades if scene.box is None else saccades
            own = _own_paths(model, prepared, scene, count, **how)
            measured[name].append(_by_paths(own, people, scene))
        for name, trials in elsewhere.items():
            own = paths_of(trials[scene.image, scene.task], scene)
            measured[name].append(_by_paths(own, people, scene))
        for name, scores in observers.baseline_scores(people, scene).items():
            blank = Measured(np.full((len(scores), 4), np.nan))
            measured[name].append(_by_paths(people, people, scene) if name == "people" else blank)
            measured[name][-1].scores[:, :3] = scores
        first_trial += len(scene.trials)
        progress("compare", number + 1, len(scenes), "")

    links = {}
    for name, model in models.items():
        links[name], measured[name] = _with_best_link(model, linked[name], measured[name])
    return _tables(measured, scenes, links, pixels_per_degree)


def _tables(
    measured: dict[str, list[Measured]],
    scenes: list[RecordedScene],
    links: dict[str, Link],
    pixels_per_degree: float | None,
) -> Comparison:
    no_link = dict.fromkeys(Link._fields)
    scores = [
        {"model": name}
        | summaries.summary(own)
        | (links[name]._asdict() if name in links else no_link)
        for name, own in measured.items()
    ]
    found = [
        {"model": name, "saccades": saccades} | summaries.found_share(own, saccades)
        for name, own in measured.items()
        for saccades in range(1, max(FOUND_IN) + 1)
    ]
    return Comparison(
        scores,
        summaries.by_person(measured, scenes),
        summaries.by_scene(measured, scenes),
        [row for row in found if row["share"] is not None],
        summaries.saccade_table(measured, scenes, pixels_per_degree),
        links,
        {name: [s.paths.gazes for s in own if s.paths] for name, own in measured.items()},
    )
