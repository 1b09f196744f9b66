"""What several commands share."""

import dataclasses
from typing import Any

import jax

from fovea_jax.cli.arguments import Evaluate, Psychophysics, RecordedFixations, Search
from fovea_jax.config import config_to_dict, override
from fovea_jax.data.load import Data
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.sources import Stimuli
from fovea_jax.models.model import Model
from fovea_jax.plugins import code_checksums
from fovea_jax.stimuli.registry import stimulus_named
from fovea_jax.storage.files import fingerprint
from fovea_jax.storage.models import DEFAULT_MODEL, load_model
from fovea_jax.wrappers.controls import with_control

EXAMPLE_MODEL = "photo"


def with_test_settings(model: Model, changes: dict[str, Any]) -> Model:
    """The same sensor and agent, under a config that describes another test. None is no change."""
    given = {name: value for name, value in changes.items() if value is not None}
    return dataclasses.replace(model, config=override(model.config, given))


def chosen_model(command: Evaluate | Search) -> Model:
    """The named model, with any examples, confidence and precision asked for."""
    examples = getattr(command, "example", ())
    name = command.model or (EXAMPLE_MODEL if examples else DEFAULT_MODEL)
    model = with_test_settings(load_model(name), {"precision": command.precision})
    if model.recipe.needs_examples and not isinstance(command, Search):
        raise FoveaError(f"{name} searches by example. Use it with `fovea search --example PATH`.")
    if examples or model.recipe.needs_examples:
        model = model.with_examples(examples, bits=getattr(command, "bits", None))
    return model if command.confidence is None else model.with_confidence(command.confidence)


def controlled(model: Model, control: str | None, *, own_displays: bool) -> Model:
    """The model under any control. Blind ones keep to its disc only on its own displays."""
    if control is None:
        return model
    if not own_displays and hasattr(model.config, "display"):
        model = with_test_settings(model, {"display.disc": False})
    return with_control(model, control)


def chosen_stimuli(command: Evaluate | Psychophysics, model: Model, data: Data) -> Stimuli:
    """The source that `--task` names, made from the data; or else the data itself."""
    if command.task is None:
        return data
    return jax.device_put(stimulus_named(command.task)(model.relabelled(data)))


def table_layout(command: RecordedFixations) -> dict[str, Any]:
    """The flags that are arguments of `read_scanpaths`."""
    names = "image", "columns", "origin", "fractions", "screen", "shown", "picture_box"
    return {name: getattr(command, name) or None for name in names}


def job_identity(command: Any, model: Model, source: Any = None) -> dict[str, Any]:
    """All that a command's results depend on. A stopped job goes on only if none has changed."""
    return {
        "flags": dataclasses.asdict(command) | {"out": None, "inputs": None},
        "config": config_to_dict(model.config),
        "classes": model.classes,
        "arrays": fingerprint((model, source)),
        "plugins": code_checksums(),
    }
