"""Sweeps: accuracy for each value of some settings, and each seed."""

import hashlib
import itertools
import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import jax

from fovea_jax.config import ModelConfig, differences, flat_settings, override
from fovea_jax.data.datasets import Split, check_split
from fovea_jax.data.load import checksum, load_data
from fovea_jax.devices import failing_together, in_any_process
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import check_saccades
from fovea_jax.evaluation.searches import tally_trials
from fovea_jax.evaluation.sources import Stimuli, source_for
from fovea_jax.evaluation.statistics import Row, Table
from fovea_jax.models.model import Model
from fovea_jax.models.registry import recipe_for
from fovea_jax.plugins import code_checksums
from fovea_jax.progress import Progress, silent
from fovea_jax.stimuli.base import Source
from fovea_jax.storage.files import reading, replacing
from fovea_jax.storage.folders import holding
from fovea_jax.storage.formats import FORMAT, check_format
from fovea_jax.storage.parts import describe_parts
from fovea_jax.training.train import train

# How the names begin of the settings that can differ between a model's training and its test.
SETTINGS_OF_DISPLAYS = ("display.", "placement.", "data", "backgrounds")
SETTINGS_OF_A_TEST = (*SETTINGS_OF_DISPLAYS, "precision", "seed")
MOST_CELLS = 100_000


def _points(vary: Mapping[str, Sequence], separately: bool) -> list[dict[str, Any]]:
    if not vary or not all(len(values) and not isinstance(values, str) for values in vary.values()):
        raise FoveaError("Name at least one setting to vary, and a list of values for each.")
    if separately:
        return [{name: value} for name, values in vary.items() for value in values]
    grid = list(itertools.islice(itertools.product(*vary.values()), MOST_CELLS + 1))
    if len(grid) > MOST_CELLS:
        raise FoveaError(f"That grid has over {MOST_CELLS:,} cells. Vary the settings separately.")
    return [dict(zip(vary, values, strict=True)) for values in grid]


def _name(*identity: Any) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]


def _departures(config: ModelConfig) -> dict[str, Any]:
    """What differs from the defaults. Names made of it survive a release that adds a setting."""
    defaults = flat_settings(type(config)())
    return {name: v for name, v in flat_settings(config).items() if v != defaults[name]}


def _trained(config: ModelConfig, out: Path, progress: Progress) -> tuple[Model, str]:
    """Cells that differ only in what training never reads share one run."""
    defaults = flat_settings(type(config)())
    untrained = recipe_for(config).untrained_settings
    recipe = override(config, {n: v for n, v in defaults.items() if n.startswith(untrained)})
    run = f"runs/{_name(config.agent, _departures(recipe))}"
    return train(recipe, out / run, progress=lambda name, *rest: progress(f"  {name}", *rest)), run


def _check_fixed(model: Model, cells: list[ModelConfig]) -> None:
    for change in (change for cell in cells for change in differences(model.config, cell)):
        if not change.setting.startswith(SETTINGS_OF_A_TEST + model.recipe.untrained_settings):
            raise FoveaError(f"The model's {change}. That needs training: sweep a preset instead.")


def _score_name(
    model: Model, stimuli: Stimuli, is_source: bool, trials: int, saccades: int | None
) -> str | None:
    """A hash of all that a score depends on. A model that cannot be saved has none."""
    try:
        parts, arrays = (None, model.weights()) if model.is_described() else describe_parts(model)
    except FoveaError:
        return None
    identity = [_departures(model.config), checksum((stimuli, arrays)), trials, saccades]
    others = parts, is_source and str(jax.tree.structure(stimuli)), code_checksums()
    return _name(*identity, *filter(None, others))


def _score(
    model: Model,
    source: Source | None,
    out: Path,
    *,
    split: Split,
    trials: int,
    saccades: int | None,
) -> Row:
    """Accuracy on the source, or on the config's displays. It is kept for a resumed sweep."""
    config = model.config
    stimuli = load_data(config, split, channels=model.channels) if source is None else source
    name = _score_name(model, stimuli, source is not None, trials, saccades)
    path = out / "scores" / f"{name}.json"
    if name and not in_any_process(not path.exists()):
        with reading(path):
            kept = json.loads(path.read_text())
            check_format(kept["format"], path)
            return kept["score"]
    saccades = model.abilities.saccades if saccades is None else saccades
    key, shown = jax.random.key(config.seed), source_for(model, stimuli)
    tally = tally_trials(key, model, shown, trials=trials, saccades=saccades)[saccades]
    score = tally.accuracy() | {"mean_saccades": tally.summary()["mean_saccades"]}
    if name:
        with replacing(path) as scratch:
            scratch.write_text(json.dumps({"format": FORMAT, "score": score}))
    return score


def sweep(
    config: ModelConfig,
    vary: Mapping[str, Sequence],
    out: str | PathLike[str],
    *,
    model: Model | None = None,
    source: Source | None = None,
    seeds: Sequence[int] = (0,),
    separately: bool = False,
    trials: int = 2000,
    saccades: int | None = None,
    split: Split = "validation",
    progress: Progress = silent,
) -> Table:
    """Score every combination of the values in `vary`, or `separately` one setting at a time.

    Each cell is trained in `out`. With a `model`, nothing is trained, and only the displays and
    the agent's rules may differ from its config. With a `source`, every cell is scored on that.
    Run again, a sweep resumes. There is a row for
    each cell and seed; `varied` names the settings that the cell changes.
    """
    vary, out = (
        {name.replace("-", "_"): values for name, values in vary.items()},
        Path(out).expanduser(),
    )
    if "seed" in vary or not len(seeds) or trials < 1:
        raise FoveaError("A sweep needs one or more trials and seeds. Seeds are not among `vary`.")
    check_saccades(saccades)
    check_split(split)
    cells = [
        (point, override(config, point | {"seed": seed}))
        for point in _points(vary, separately)
        for seed in dict.fromkeys(seeds)
    ]
    if groups := [name for name in vary if name not in flat_settings(config)]:
        raise FoveaError(f"{groups[0]} is a group of settings: vary those in it.")
    if source is not None and any(name.startswith(SETTINGS_OF_DISPLAYS) for name in vary) and model:
        raise FoveaError("A source makes its own displays, so those settings would change nothing.")
    if model:
        _check_fixed(model, [cell for _, cell in cells])
    table, scoring = [], {"split": split, "after": "auto" if saccades is None else saccades}
    with ExitStack() as stack:
        with failing_together():
            stack.enter_context(holding(out))
        for point, cell in cells:
            progress("sweep", len(table), len(cells), "")
            used, run = (model, None) if model else _trained(cell, out, progress)
            used = used.replace(config=cell)
            settings = flat_settings(cell)
            row = {"varied": " ".join(point)} | {name: settings[name] for name in vary}
            score = _score(used, source, out, split=split, trials=trials, saccades=saccades)
            table.append(row | {"seed": cell.seed} | score | scoring | {"run": run})
    progress("sweep", len(table), len(cells), "")
    return table
