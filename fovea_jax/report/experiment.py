"""A psychophysical experiment's results, as a folder of tables and figures."""

from collections.abc import Iterator
from pathlib import Path

from fovea_jax.evaluation.statistics import proportions
from fovea_jax.experiments.battery import Battery
from fovea_jax.report import psychophysics as draw
from fovea_jax.report.scanpaths import write_scanpaths
from fovea_jax.report.style import Plate, plate_files
from fovea_jax.report.tables import write_csv

BATTERY_FILES = (
    *("trials.csv", "fixations.csv", "sign-change.csv"),
    *plate_files("psychometric-*", "thresholds-*", "false-detections", "saccades"),
    *plate_files("speed-accuracy", "information-gain"),
)


def _plates(battery: Battery) -> Iterator[Plate]:
    trials, saccades, _ = battery.recording
    for along, fits in battery.fits.items():
        other = "eccentricity" if along == "contrast" else "contrast"
        cells = proportions(trials, "correct", by=[other, along])
        yield Plate(f"psychometric-{along}", "", draw.psychometric_figure(trials, fits), cells)
        yield Plate(f"thresholds-{along}", "", draw.threshold_figure(fits), fits)
    false = proportions(trials, "false_detection", by=["contrast", "eccentricity"])
    yield Plate("false-detections", "", draw.false_detection_figure(trials), false)
    if saccades:
        yield Plate("saccades", "", draw.saccade_figure(saccades), saccades)
    yield Plate("speed-accuracy", "", draw.speed_accuracy_figure(battery.speed), battery.speed)
    yield Plate("information-gain", "", draw.information_figure(battery.gains), battery.gains)


def write_battery(battery: Battery, out: Path) -> None:
    """Write every table and figure."""
    write_csv(battery.recording.trials, out / "trials.csv")
    write_scanpaths(battery.recording.scanpaths, out / "fixations.csv")
    write_csv(battery.sign_changes, out / "sign-change.csv")
    for plate in _plates(battery):
        plate.save(out)
