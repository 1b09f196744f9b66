"""A whole psychophysical experiment, as a folder of tables and figures."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fovea_jax.config import DisplayConfig
from fovea_jax.data.load import Data
from fovea_jax.evaluation.statistics import Table, proportions
from fovea_jax.experiments.psychometric import FEWEST_LEVELS, fit_psychometric
from fovea_jax.experiments.tradeoffs import information_gain, sign_change, speed_accuracy
from fovea_jax.experiments.trials import Recording, record_trials
from fovea_jax.models.model import Model
from fovea_jax.progress import Progress
from fovea_jax.report import psychophysics as draw
from fovea_jax.report.scanpaths import write_scanpaths
from fovea_jax.report.style import Plate
from fovea_jax.report.tables import write_csv

CONTRASTS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0)


def _recording_plates(recording: Recording) -> Iterator[Plate]:
    trials, saccades, _ = recording
    for along, other in (("contrast", "eccentricity"), ("eccentricity", "contrast")):
        if len({row[along] for row in trials if row["contrast"]}) >= FEWEST_LEVELS:
            fits = fit_psychometric(trials, along=along, by=[other])
            cells = proportions(trials, "correct", by=[other, along])
            yield Plate(f"psychometric-{along}", "", draw.psychometric_figure(trials, fits), cells)
            yield Plate(f"thresholds-{along}", "", draw.threshold_figure(fits), fits)
    false = proportions(trials, "false_detection", by=["contrast", "eccentricity"])
    yield Plate("false-detections", "", draw.false_detection_figure(trials), false)
    if saccades:
        yield Plate("saccades", "", draw.saccade_figure(saccades), saccades)


def write_experiment(
    model: Model,
    data: Data,
    out: Path,
    *,
    contrasts: Sequence[float],
    eccentricities: Sequence[float],
    trials: int,
    saccades: int | None,
    pixels_per_degree: float | None,
    display: DisplayConfig | None,
    seed: int,
    progress: Progress,
) -> Table:
    """Run every analysis, and write its table and figure. Return where the gain changes sign.

    `display` is for the recorded trials. Speed and information are measured on the model's own.
    """
    shared: dict[str, Any] = {"trials": trials, "seed": seed}
    recording = record_trials(
        model,
        data,
        contrasts=contrasts or CONTRASTS,
        eccentricities=eccentricities,
        saccades=saccades,
        empty=saccades is None,
        pixels_per_degree=pixels_per_degree,
        display=display,
        progress=progress,
        **shared,
    )
    write_csv(recording.trials, out / "trials.csv")
    write_scanpaths(recording.scanpaths, out / "fixations.csv")
    for plate in _recording_plates(recording):
        plate.save(out)
    speed = speed_accuracy(model, data, **shared)
    Plate("speed-accuracy", "", draw.speed_accuracy_figure(speed), speed).save(out)
    gains = information_gain(model, data, pixels_per_degree=pixels_per_degree, **shared)
    Plate("information-gain", "", draw.information_figure(gains), gains).save(out)
    ends = {"changes_sign_at": "gain", "from": "high", "to": "low"}
    frontiers = [
        {"gain": kind, "unit": gains[0]["unit"]}
        | {name: sign_change(gains, kind=kind, column=column) for name, column in ends.items()}
        for kind in dict.fromkeys(row["kind"] for row in gains)
    ]
    write_csv(frontiers, out / "sign-change.csv")
    return frontiers
