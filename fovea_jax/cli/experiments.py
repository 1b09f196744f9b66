"""`fovea figures`, `sweep` and `replay`."""

from pathlib import Path

from fovea_jax.cli.arguments import Figures, Replay, Sweep
from fovea_jax.cli.common import table_layout
from fovea_jax.cli.console import print_table, progress_bars
from fovea_jax.cli.parsing import Parsed, configured, varied
from fovea_jax.data.datasets import load_dataset
from fovea_jax.data.load import load_data
from fovea_jax.data.scanpaths import read_scanpaths
from fovea_jax.evaluation.sources import source_for
from fovea_jax.experiments.replay import picture_files, replay
from fovea_jax.experiments.sweeps import sweep
from fovea_jax.models.registry import recipes
from fovea_jax.report.page import write_page
from fovea_jax.report.style import Plate, plate_files
from fovea_jax.report.sweeps import sweep_figure
from fovea_jax.report.tables import write_csv
from fovea_jax.storage.models import load_model
from fovea_jax.storage.outputs import open_outputs


def run_figures(command: Figures) -> None:
    """Draw the figures that each kind of model offers, then the page."""
    model, digits = load_model(command.model), load_dataset(command.data, "test")
    has_own_data = model.config.data != "mnist" or getattr(model.config, "backgrounds", "")
    data = load_data(model.config, "test", channels=model.channels) if has_own_data else digits
    source = source_for(model, data)
    files = ["index.html", *plate_files("figure[0-9]*", "transform-*", "gabor-*", "set-size-*")]
    note = f"They have {command.trials:,} trials in each cell, and the {command.data} test digits."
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
