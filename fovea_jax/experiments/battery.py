"""The experiments that `fovea psychophysics` runs on one subject."""

from collections.abc import Sequence
from typing import NamedTuple

from fovea_jax.evaluation.statistics import Table
from fovea_jax.experiments.psychometric import FEWEST_LEVELS, fit_psychometric
from fovea_jax.experiments.tradeoffs import information_gain, sign_change, speed_accuracy
from fovea_jax.experiments.trials import Recording, record_trials
from fovea_jax.models.model import Model
from fovea_jax.progress import Progress
from fovea_jax.stimuli.base import Source
from fovea_jax.storage.journal import Journal

CONTRASTS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0)


class Battery(NamedTuple):
    """What the experiments found."""

    recording: Recording
    fits: dict[str, Table]
    """The psychometric fits along each factor that has enough levels."""
    speed: Table
    gains: Table
    sign_changes: Table
    """Where each kind of gain turns positive, with its interval."""


def _fits(trials: Table) -> dict[str, Table]:
    with_target = [row for row in trials if row["target"] is not None]
    return {
        along: fit_psychometric(trials, along=along, by=[other])
        for along, other in (("contrast", "eccentricity"), ("eccentricity", "contrast"))
        if len({row[along] for row in with_target}) >= FEWEST_LEVELS
    }


def _sign_changes(gains: Table) -> Table:
    # The gain's upper end crosses zero first, and its lower end last.
    columns = {"changes_sign_at": "gain", "from": "high", "to": "low"}
    return [
        {"gain": kind, "unit": gains[0]["unit"]}
        | {name: sign_change(gains, kind=kind, column=column) for name, column in columns.items()}
        for kind in dict.fromkeys(row["kind"] for row in gains)
    ]


def run_battery(
    model: Model,
    recorded: Source,
    usual: Source,
    *,
    contrasts: Sequence[float],
    eccentricities: Sequence[float],
    trials: int,
    saccades: int | None,
    pixels_per_degree: float | None,
    seed: int,
    progress: Progress,
    journal: Journal,
) -> Battery:
    """Record trials of one source. Speed and information are measured on the `usual` one."""
    stops_by_itself = saccades is None and model.abilities.saccades is None
    recording = record_trials(
        model,
        recorded,
        contrasts=contrasts or (CONTRASTS if hasattr(recorded, "contrast") else ()),
        eccentricities=eccentricities,
        trials=trials,
        saccades=saccades,
        empty=stops_by_itself and hasattr(recorded, "absent"),
        pixels_per_degree=pixels_per_degree,
        seed=seed,
        progress=progress,
        journal=journal,
    )
    speed = speed_accuracy(
        model, usual, trials=trials, seed=seed, progress=progress, journal=journal
    )
    gains = information_gain(
        model, usual, trials=trials, pixels_per_degree=pixels_per_degree, seed=seed
    )
    return Battery(recording, _fits(recording.trials), speed, gains, _sign_changes(gains))
