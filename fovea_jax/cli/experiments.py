"""`fovea figures`, `sweep`, `psychophysics` and `replay`."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fovea_jax.cli.arguments import Figures, Psychophysics, Replay, Sweep
from fovea_jax.cli.common import chosen_stimuli, job_identity, table_layout, with_test_settings
from fovea_jax.cli.console import print_table, progress_bars
from fovea_jax.cli.parsing import Parsed, configured, varied
from fovea_jax.data.datasets import load_dataset
from fovea_jax.data.load import load_data
from fovea_jax.data.scanpaths import read_scanpaths
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.sources import source_for
from fovea_jax.experiments.battery import run_battery
from fovea_jax.experiments.replay import picture_files, replay
from fovea_jax.experiments.sweeps import sweep
from fovea_jax.geometry import length_unit
from fovea_jax.models.model import Model
from fovea_jax.models.registry import recipes
from fovea_jax.report.experiment import BATTERY_FILES, write_battery
from fovea_jax.report.page import write_page
from fovea_jax.report.style import Plate, plate_files
from fovea_jax.report.sweeps import sweep_figure
from fovea_jax.report.tables import write_csv
from fovea_jax.stimuli.displays import ClutterDisplays
from fovea_jax.storage.formats import FORMAT
from fovea_jax.storage.journal import open_journal
from fovea_jax.storage.models import load_model
from fovea_jax.storage.outputs import open_outputs
from fovea_jax.wrappers.lesions import hemianopia, scotoma, tunnel_vision
from fovea_jax.wrappers.motor import with_motor_noise

SETTINGS_FILE = "settings.json"


def run_figures(command: Figures) -> None:
    """Draw the figures that each kind of model offers, then the page."""
    model, digits = load_model(command.model), load_dataset(command.data, "test")
    has_own_data = model.config.data != "mnist" or getattr(model.config, "backgrounds", "")
    data = load_data(model.config, "test", channels=model.channels) if has_own_data else digits
    source = source_for(model, data)
    files = ["index.html", *plate_files("figure[0-9]*", "transform-*")]
    note = f"They use the {command.data} test digits, and {command.trials:,} trials for each bar."
    with (
        open_outputs(command.out, "figures", files, inputs=[model.config.data]) as outputs,
        outputs.adding(clear=True) as folder,
        progress_bars() as progress,
    ):
        plates = [
            plate.save(folder)
            for recipe in recipes()
            for plate in recipe.plates(digits, trials=command.trials, progress=progress)
        ]
        plates.sort(key=lambda plate: plate.name)
        write_page(folder, plates, model, source, name=command.model, note=note)
    print(f"Open {command.out / 'index.html'}. The figures and their tables are beside it.")


def _holds_a_sweep(folder: Path) -> bool:
    """Whether the folder's table is a sweep's own. Those of version 0.1.0 have no receipt."""
    table, has_scores = folder / "sweep.csv", any(folder.glob(f"scores/{'[0-9a-f]' * 12}.json"))
    return has_scores and table.is_file() and table.read_bytes().startswith(b"varied,")


def run_sweep(command: Sweep, parsed: Parsed) -> None:
    """Sweep, then write the table and the plot."""
    model = load_model(command.model) if command.model else None
    config = configured(model.config, command, parsed.flags) if model else parsed.config
    assert config is not None
    vary, is_a_sweep = varied(config, command.vary), _holds_a_sweep(command.out)
    files, inputs = plate_files("sweep"), [config.data]
    with open_outputs(command.out, "sweep", files, inputs=inputs, adopt=is_a_sweep) as outputs:
        with progress_bars() as progress:
            table = sweep(
                config,
                vary,
                command.out,
                model=model,
                seeds=range(config.seed, config.seed + command.seeds),
                separately=command.separately,
                trials=command.trials,
                saccades=command.after,
                split=command.split,
                progress=progress,
            )
        with outputs.adding(clear=True) as folder:
            Plate("sweep", "", sweep_figure(table), table).save(folder)
    print(f"The table and the plot are {command.out / 'sweep.csv'}, .png and .pdf")


def _impaired(model: Model, command: Psychophysics) -> Model:
    (scale, _), sensor, agent = length_unit(command.pixels_per_degree), model.sensor, model.agent
    for lesion, radius in ((scotoma, command.scotoma), (tunnel_vision, command.tunnel)):
        if radius is not None:
            sensor = lesion(sensor, radius=radius * scale)
    if command.hemianopia:
        sensor = hemianopia(sensor, side=command.hemianopia)
    if command.motor_noise is not None:
        agent = with_motor_noise(agent, share=command.motor_noise)
    return model.replace(sensor=sensor, agent=agent)


def _holds_this_experiment(command: Psychophysics, flags: dict[str, Any]) -> bool:
    """Whether the folder's record is of these flags. A finished one of others is refused."""
    recorded = None
    with suppress(OSError, ValueError):
        recorded = json.loads((command.out / SETTINGS_FILE).read_bytes())
    if not isinstance(recorded, dict) or "motor_noise" not in recorded:
        return False
    is_same = all(recorded.get(name) == value for name, value in flags.items())
    if not is_same and (command.out / "trials.csv").exists():
        raise FoveaError(
            f"{command.out} holds another experiment. Choose another folder with --out."
        )
    return is_same


def _with_mixing(source: Any, command: Psychophysics) -> Any:
    """The displays of the recorded trials, in which a target vanishes at contrast 0 by default."""
    if command.mixing is None and (command.task or not isinstance(source, ClutterDisplays)):
        return source
    if not isinstance(source, ClutterDisplays):
        raise FoveaError("These displays have no mixing to choose: leave out --mixing.")
    # Opaque ink hides the clutter behind it, so it can be read even at contrast 0.
    mixing = command.mixing or ("transparent" if source.data.masks is None else "opaque")
    return source.replace(config=replace(source.config, mixing=mixing))


def run_psychophysics(command: Psychophysics) -> None:
    """Run the experiment on the test data."""
    model = with_test_settings(load_model(command.model), {"data": command.data})
    model = _impaired(model, command)
    data = load_data(model.config, "test", channels=model.channels)
    source = source_for(model, chosen_stimuli(command, model, data))
    flags = json.loads(json.dumps(asdict(command) | {"out": None, "plugin": None}))
    with (
        open_outputs(
            command.out,
            "psychophysics",
            [SETTINGS_FILE, *BATTERY_FILES],
            inputs=[model.config.data],
            adopt=_holds_this_experiment(command, flags),
        ) as outputs,
        open_journal(command.out / "trials.csv", job_identity(command, model, source)) as journal,
        outputs.adding(clear=True) as folder,
        progress_bars() as progress,
    ):
        battery = run_battery(
            model,
            _with_mixing(source, command),
            source,
            contrasts=command.contrasts,
            eccentricities=command.eccentricities,
            trials=command.trials,
            saccades=command.saccades,
            pixels_per_degree=command.pixels_per_degree,
            seed=command.seed,
            progress=progress,
            journal=journal,
        )
        write_battery(battery, folder)
        (folder / SETTINGS_FILE).write_text(json.dumps({"format": FORMAT} | flags, indent=2) + "\n")
    print_table(battery.sign_changes)
    print(f"The tables and figures are in {command.out}")


def run_replay(command: Replay) -> None:
    """Replay, and write the fixations and the fit."""
    layout = table_layout(command)
    scanpaths = read_scanpaths(command.scanpaths, pictures=command.pictures, **layout)
    inputs = [command.scanpaths, *picture_files(scanpaths, command.pictures)]
    with (
        open_outputs(command.out, "replay", ["replayed.csv", "fit.csv"], inputs=inputs) as outputs,
        outputs.adding(clear=True) as folder,
        progress_bars() as progress,
    ):
        fixations, fit = replay(
            load_model(command.model),
            scanpaths,
            command.pictures,
            temperature=command.temperature,
            lapse=command.lapse,
            spread=command.spread,
            bits=command.bits,
            seed=command.seed,
            progress=progress,
        )
        write_csv(fixations, folder / "replayed.csv")
        write_csv([fit], folder / "fit.csv")
    print_table([fit])
    print(f"The tables are in {command.out}")
