"""What is measured in one scene, for each observer: a model, a baseline, or the people."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax.data.recordings import RecordedScene
from fovea_jax.data.visions import RecordedTrial
from fovea_jax.models.model import Model
from fovea_jax.people import baselines
from fovea_jax.people.cells import (
    cell_of,
    cells_inside,
    grid_size,
    saccades_to_box,
    scored_part,
)
from fovea_jax.people.following import Prepared, lead
from fovea_jax.people.multimatch import FEWEST_FIXATIONS, multimatch
from fovea_jax.people.scores import SMALLEST, Link, gaze_map_of, score_fixation
from fovea_jax.task import Decision

MOST_PARTNERS = 64  # Of a person's path in MultiMatch, so that the time grows only linearly.
AS_IT_STANDS = Link(*np.array(Link(), np.float32)[:, None])
CANDIDATE_LINKS = Link(
    temperature=np.array([0.5, 1, 2, 4, 8, 16], np.float32),
    spread=np.array([0.5, 1, 2, 4], np.float32),
    lapse=np.array([0.01, 0.03, 0.1, 0.2, 0.4, 0.7], np.float32),
)


class Paths(NamedTuple):
    """One observer's scanpaths in one scene."""

    gazes: list[np.ndarray]
    """The `scored_part` of each."""
    saccades_to_find: Float[np.ndarray, " paths"]
    """Infinity if the target was not found, and NaN if there is no box to find."""
    allowed: Float[np.ndarray, " paths"]
    """How many saccades each trial allowed."""

    def comparable(self) -> list[int]:
        """Those that count in MultiMatch: long enough, and successful if there was a target."""
        pairs = enumerate(zip(self.gazes, self.saccades_to_find, strict=True))
        return [n for n, (path, k) in pairs if len(path) >= FEWEST_FIXATIONS and k != np.inf]


def paths_of(trials: Sequence[RecordedTrial], scene: RecordedScene) -> Paths:
    """Where a file says whether a trial found the target, its word holds."""

    def saccades_to_find(trial: RecordedTrial) -> float:
        if scene.box is None:
            return np.nan
        if trial.found:
            return len(trial.scanpath.gazes) - 1
        in_cells = saccades_to_box(trial.scanpath.gazes, scene.box, scene.size)
        return in_cells if trial.found is None else np.inf

    return Paths(
        [scored_part(trial.scanpath.gazes, scene.box, scene.size) for trial in trials],
        np.array([*map(saccades_to_find, trials)], float),
        np.array([trial.allowed or np.inf for trial in trials], float),
    )


def similarities(
    people: Paths, others: Paths | None, scene: RecordedScene
) -> Float[np.ndarray, " people"]:
    """Each person's mean MultiMatch with the other paths; with None, with the other people's."""
    subjects = [trial.scanpath.subject for trial in scene.trials]
    partners, pairs = (others or people).comparable(), []
    for turn, person in enumerate(people.comparable()):
        nearest = [
            partners[(turn + k) % len(partners)] for k in range(len(partners[:MOST_PARTNERS]))
        ]
        pairs += [(person, n) for n in nearest if others or subjects[n] != subjects[person]]
    own, theirs = (
        [cell_of(path, scene.size) for path in p.gazes] for p in (people, others or people)
    )
    each = multimatch(
        [own[n] for n, _ in pairs], [theirs[n] for _, n in pairs], grid_size(scene.size)
    )
    persons = np.array([person for person, _ in pairs], int)
    totals, counts = (np.bincount(persons, w, len(own)) for w in (each.mean(1), None))
    return np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)


def baseline_scores(
    people: Paths, scene: RecordedScene
) -> dict[str, Float[np.ndarray, "people 3"]]:
    """Each path's mean bits, auc and nss under each baseline, or NaN if it cannot be scored."""
    size, subjects = scene.size, [trial.scanpath.subject for trial in scene.trials]
    of_others = baselines.other_peoples_maps(people.gazes, subjects, size)
    names = "people", "uniform", "centre-and-distance"
    scores = {name: np.full((len(subjects), 3), np.nan) for name in names}
    for number, (path, subject) in enumerate(zip(people.gazes, subjects, strict=True)):
        blind = baselines.centre_and_distance(path[:-1], size)
        maps = of_others.get(subject), np.ones((1, 1)), blind
        for name, weights in zip(names, maps, strict=True):
            if weights is not None and len(path) > 1:
                scores[name][number] = baselines.score_path(weights, path, size)
    return scores


def _score_look(
    decision: Decision, landing: Array, size: Array, links: Link
) -> Float[Array, "temperatures spreads 3"]:
    """With no lapse. One changes neither auc nor nss, and its bits follow from these."""

    def under(temperature: Array, spread: Array) -> Array:
        probabilities = Link(temperature, spread)(gaze_map_of(decision), size)
        return jnp.stack(score_fixation(probabilities, cell_of(landing, size), cells_inside(size)))

    return jax.vmap(jax.vmap(under, (None, 0)), (0, None))(links.temperature, links.spread)


def links_for(model: Model) -> Link:
    """The values among which a model's link is chosen."""
    return AS_IT_STANDS if model.abilities.predicts_fixations else CANDIDATE_LINKS


def model_scores(
    model: Model, prepared: Prepared, people: Paths, **how: int
) -> Float[np.ndarray, "people temperatures spreads lapses 3"]:
    """Each path's mean bits, auc and nss under each of the model's links. `how` is for `lead`."""
    links, first = links_for(model), how.pop("first_trial")
    scores = np.full((len(people.gazes), *map(len, links), 3), np.nan, np.float32)
    options = {"trials": range(first, first + len(scores)), "score": _score_look, "settings": links}
    for number, looks in lead(model, prepared, people.gazes, **options, **how):  # pyright: ignore[reportArgumentType]
        ratios = (1 - links.lapse) * 2 ** looks[..., :1] + links.lapse
        scores[number, ..., 0] = np.log2(np.maximum(ratios, SMALLEST)).mean(0)
        scores[number, ..., 1:] = looks[..., None, 1:].mean(0)
    return scores
