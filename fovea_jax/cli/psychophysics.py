"""`fovea psychophysics`: the cells of a task, or else the battery of thresholds and trade-offs."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fovea_jax.cli.arguments import Psychophysics
from fovea_jax.cli.common import (
    chosen_source,
    controlled,
    job_identity,
    lesions_asked,
    with_test_settings,
)
from fovea_jax.cli.console import print_table, progress_bars
from fovea_jax.data.load import load_data
from fovea_jax.errors import FoveaError
from fovea_jax.experiments.battery import run_battery
from fovea_jax.experiments.factors import Levels
from fovea_jax.experiments.searches import run_task, search_slopes, task_cells
from fovea_jax.models.model import Model
from fovea_jax.report.experiment import BATTERY_FILES, write_battery
from fovea_jax.report.searches import SEARCH_FILES, write_searches
from fovea_jax.stimuli.displays import ClutterDisplays
from fovea_jax.stimuli.registry import Design, stimulus_named
from fovea_jax.stimuli.visibility import read_thresholds
from fovea_jax.storage.formats import FORMAT
from fovea_jax.storage.journal import open_journal
from fovea_jax.storage.models import DEFAULT_MODEL, load_model
from fovea_jax.storage.outputs import open_outputs
from fovea_jax.wrappers.motor import with_motor_noise

SETTINGS_FILE = "settings.json"
PRINTED = "median_fixations", "published_median", "mean_fixations", "error_rate", "efficiency"


def _flags(command: Psychophysics) -> dict[str, Any]:
    return json.loads(json.dumps(asdict(command) | {"out": None, "plugin": None}))


def _holds_this_experiment(command: Psychophysics) -> bool:
    """Whether the folder's record is of these flags. A finished one of others is refused."""
    recorded = None
    with suppress(OSError, ValueError):
        recorded = json.loads((command.out / SETTINGS_FILE).read_bytes())
    if not isinstance(recorded, dict) or "motor_noise" not in recorded:
        return False
    is_same = _flags(command).items() <= (_flags(Psychophysics()) | recorded).items()
    if not is_same and (command.out / "trials.csv").exists():
        raise FoveaError(
            f"{command.out} holds another experiment. Choose another folder with --out."
        )
    return is_same


@contextmanager
def _experiment(
    command: Psychophysics, model: Model, shown: Any, files: Sequence[str]
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The folder to write in, and the options that both kinds of experiment take."""
    inputs, adopt = [model.config.data, command.visibility or ""], _holds_this_experiment(command)
    files = [SETTINGS_FILE, *files]
    with (
        open_outputs(command.out, "psychophysics", files, inputs=inputs, adopt=adopt) as outputs,
        open_journal(command.out / "trials.csv", job_identity(command, model, shown)) as journal,
        outputs.adding(clear=True) as folder,
        progress_bars() as progress,
    ):
        names = "trials", "saccades", "pixels_per_degree", "seed"
        options = {name: getattr(command, name) for name in names}
        yield folder, options | {"progress": progress, "journal": journal}
        settings = json.dumps({"format": FORMAT} | _flags(command), indent=2)
        (folder / SETTINGS_FILE).write_text(settings + "\n")


def _subject(command: Psychophysics, model: Model, pixels_per_degree: float | None) -> Model:
    """The model, with any control, lesions and motor noise."""
    model = controlled(model, command.control, own_displays=not command.task)
    sensor, agent = model.sensor, model.agent
    for lesion in lesions_asked(command, pixels_per_degree):
        sensor = lesion(sensor)
    if command.motor_noise is not None:
        agent = with_motor_noise(agent, share=command.motor_noise)
    return model.replace(sensor=sensor, agent=agent)


def _with_mixing(source: Any, command: Psychophysics) -> Any:
    """The displays of the recorded trials, in which a target vanishes at contrast 0 by default."""
    if command.mixing is None and (command.task or not isinstance(source, ClutterDisplays)):
        return source
    if not isinstance(source, ClutterDisplays):
        raise FoveaError("These displays have no mixing to choose: leave out --mixing.")
    # Opaque ink hides the clutter behind it, so it can be read even at contrast 0.
    mixing = command.mixing or ("transparent" if source.data.masks is None else "opaque")
    return source.replace(config=replace(source.config, mixing=mixing))


def _test_source(command: Psychophysics, model: Model) -> Any:
    return chosen_source(
        command, model, lambda: load_data(model.config, "test", channels=model.channels)
    )


def _run_battery(command: Psychophysics, model: Model) -> None:
    source, model = (
        _test_source(command, model),
        _subject(command, model, command.pixels_per_degree),
    )
    model = model if command.confidence is None else model.with_confidence(command.confidence)
    levels = {"contrasts": command.contrasts, "eccentricities": command.eccentricities}
    with _experiment(command, model, source, BATTERY_FILES) as (folder, options):
        battery = run_battery(model, _with_mixing(source, command), source, **levels, **options)
        write_battery(battery, folder)
    print_table(battery.sign_changes)


def _level(word: str) -> Any:
    """A number, true or false; or else the word itself."""
    for read in (int, float, {"true": True, "false": False}.__getitem__):
        with suppress(ValueError, KeyError):
            return read(word.strip().lower())
    return word.strip()


def _levels(command: Psychophysics) -> Levels:
    """`--vary a=1,2 b=x` as `{"a": [1, 2], "b": ["x"]}`, with any contrasts and eccentricities."""
    usual = {"contrast": command.contrasts, "eccentricity": command.eccentricities}
    levels: dict[str, Any] = {name: values for name, values in usual.items() if values}
    for word in command.vary:
        name, _, values = word.partition("=")
        name = name.strip().lower().replace("-", "_")
        if not values or name in levels:
            raise FoveaError(f"Give --vary each factor once, as NAME=LEVEL,LEVEL, not {word!r}.")
        levels[name] = [_level(value) for value in values.split(",")]
    return levels


def _visibility(command: Psychophysics) -> Any:
    """A table of thresholds, or a model."""
    if command.visibility is None:
        return None
    if Path(command.visibility).suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_thresholds(command.visibility)
    return with_test_settings(load_model(command.visibility), {"data": command.data})


def _run_cells(command: Psychophysics, model: Model, visibility: Any) -> None:
    source = _test_source(command, visibility if isinstance(visibility, Model) else model)
    source, levels = _with_mixing(source, command), _levels(command)
    task = command.task if command.task and _design(command.task) else source
    (_, first), *_ = task_cells(task, levels, command.pixels_per_degree)
    model = _subject(command, model, getattr(first, "pixels_per_degree", command.pixels_per_degree))
    stopping = {"confidence": command.confidence, "error_rate": command.error_rate}
    with _experiment(command, model, (source, visibility), SEARCH_FILES) as (folder, options):
        searches = run_task(model, task, vary=levels, visibility=visibility, **stopping, **options)
        write_searches(searches, folder)
    printed = [name for name in (*searches.factors, *PRINTED) if name in searches.cells[0]]
    print_table([{name: cell.get(name) for name in printed} for cell in searches.cells])
    if len({cell.get("set_size") for cell in searches.cells}) > 1:
        ends = {"low": "slope_low", "high": "slope_high"}
        print_table([{ends.get(k, k): v for k, v in r.items()} for r in search_slopes(searches)])


def _design(task: str | None) -> Design | None:
    named = task and stimulus_named(task)
    return named if isinstance(named, Design) else None


def run_psychophysics(command: Psychophysics) -> None:
    """A task names its usual subject, and a model that was made for a task names that."""
    design, visibility = _design(command.task), _visibility(command)
    name = command.model or (design and design.model) or DEFAULT_MODEL
    model = with_test_settings(load_model(name), {"data": command.data})
    seeing = visibility if isinstance(visibility, Model) else model
    command = replace(
        command, model=name, task=command.task or seeing.recipe.own_task(seeing.config)
    )
    of_searchers = command.visibility is not None or command.error_rate is not None
    if _design(command.task) or command.vary or of_searchers:
        _run_cells(command, model, visibility)
    else:
        _run_battery(command, model)
    print(f"The tables and figures are in {command.out}")
