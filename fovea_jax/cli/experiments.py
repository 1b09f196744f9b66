"""`fovea figures`, `sweep`, `psychophysics` and `replay`."""

import json
from dataclasses import asdict, replace

from fovea_jax.cli.arguments import Figures, Psychophysics, Replay, Sweep
from fovea_jax.cli.console import print_table, progress_bars
from fovea_jax.cli.parsing import Parsed, configured, varied
from fovea_jax.config import override
from fovea_jax.data.datasets import load_dataset
from fovea_jax.data.load import load_data
from fovea_jax.data.scanpaths import read_scanpaths
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.sources import own_source
from fovea_jax.experiments.replay import replay
from fovea_jax.experiments.sweeps import sweep
from fovea_jax.geometry import length_unit
from fovea_jax.models.model import Model
from fovea_jax.report.experiment import write_experiment
from fovea_jax.report.page import write_figures, write_page
from fovea_jax.report.style import Plate
from fovea_jax.report.sweeps import sweep_figure
from fovea_jax.report.tables import write_csv
from fovea_jax.storage.files import check_writable, replacing
from fovea_jax.storage.formats import FORMAT
from fovea_jax.storage.models import load_model
from fovea_jax.wrappers.lesions import hemianopia, scotoma, tunnel_vision
from fovea_jax.wrappers.motor import with_motor_noise


def run_figures(command: Figures) -> None:
    """Draw the figures, then the page."""
    model, digits = load_model(command.model), load_dataset(command.data, "test")
    own = model.config.data != "mnist" or getattr(model.config, "backgrounds", "")
    data = load_data(model.config, "test", channels=model.channels) if own else digits
    source = own_source(model, data)
    check_writable(command.out)
    with progress_bars() as progress:
        plates = write_figures(command.out, digits, trials=command.trials, progress=progress)
    note = f"They use the {command.data} test digits, and {command.trials:,} trials for each bar."
    write_page(command.out, plates, model, source, name=command.model, note=note)
    print(f"Open {command.out / 'index.html'}. The figures and their tables are beside it.")


def run_sweep(command: Sweep, parsed: Parsed) -> None:
    """Sweep, then write the table and the plot."""
    model = load_model(command.model) if command.model else None
    config = configured(model.config, command, parsed.flags) if model else parsed.config
    assert config is not None
    with progress_bars() as progress:
        table = sweep(
            config,
            varied(config, command.vary),
            command.out,
            model=model,
            seeds=range(config.seed, config.seed + command.seeds),
            separately=command.separately,
            trials=command.trials,
            saccades=command.after,
            split=command.split,
            progress=progress,
        )
    Plate("sweep", "", sweep_figure(table), table).save(command.out)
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


def _claim_folder(command: Psychophysics) -> None:
    """Record the settings. Another experiment's files would be replaced, or mixed with these."""
    settings = json.dumps({"format": FORMAT} | asdict(command) | {"out": None}, indent=2) + "\n"
    path = command.out / "settings.json"
    before = path.read_bytes() if path.exists() else b""
    foreign = before and b'"motor_noise"' not in before
    finished = (command.out / "trials.csv").exists()
    if foreign or (finished and before.split() != settings.encode().split()):
        raise FoveaError(
            f"{command.out} holds another experiment. Choose another folder with --out."
        )
    with replacing(path) as scratch:
        scratch.write_text(settings)


def run_psychophysics(command: Psychophysics) -> None:
    """Run the experiment on the test data."""
    model = _impaired(load_model(command.model), command)
    config = override(model.config, {"data": command.data or model.config.data})
    data = load_data(config, "test", channels=model.channels)
    # Opaque ink hides the clutter behind it, so it can be read even at contrast 0.
    mixing = command.mixing or ("transparent" if getattr(data, "masks", 0) is None else "opaque")
    display = getattr(config, "display", None)
    check_writable(command.out)
    _claim_folder(command)
    with progress_bars() as progress:
        frontiers = write_experiment(
            model,
            data,
            command.out,
            contrasts=command.contrasts,
            eccentricities=command.eccentricities,
            trials=command.trials,
            saccades=command.saccades,
            pixels_per_degree=command.pixels_per_degree,
            display=display and replace(display, mixing=mixing),
            seed=command.seed,
            progress=progress,
        )
    print_table(frontiers)
    print(f"The tables and figures are in {command.out}")


def run_replay(command: Replay) -> None:
    """Replay, and write the fixations and the fit."""
    scanpaths, model = read_scanpaths(command.scanpaths), load_model(command.model)
    check_writable(command.out)
    with progress_bars() as progress:
        fixations, fit = replay(
            model,
            scanpaths,
            command.pictures,
            temperature=command.temperature,
            lapse=command.lapse,
            spread=command.spread,
            seed=command.seed,
            progress=progress,
        )
    write_csv(fixations, command.out / "replayed.csv")
    write_csv([fit], command.out / "fit.csv")
    print_table([fit])
    print(f"The tables are in {command.out}")
