"""What several commands share."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax

from fovea_jax.cli.arguments import Evaluate, Lesions, Psychophysics, RecordedFixations, Search
from fovea_jax.config import config_to_dict, override
from fovea_jax.data.load import Data
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.sources import source_for
from fovea_jax.geometry import length_unit
from fovea_jax.models.model import Model
from fovea_jax.plugins import code_checksums
from fovea_jax.stimuli.base import Source
from fovea_jax.stimuli.registry import Design, stimulus_named
from fovea_jax.storage.files import fingerprint
from fovea_jax.storage.models import DEFAULT_MODEL, load_model
from fovea_jax.wrappers.controls import with_control
from fovea_jax.wrappers.lesions import hemianopia, scotoma, tunnel_vision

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
    if getattr(model.sensor, "noisy", False):
        raise FoveaError(f"{name} reads no pictures. Use it with `fovea psychophysics`.")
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


def chosen_source(
    command: Evaluate | Psychophysics, model: Model, load: Callable[[], Data]
) -> Source:
    """The displays that `--task` names, or else the model's own. `load` gives data, if needed."""
    task = command.task or model.recipe.own_task(model.config)
    if task is None:
        return source_for(model, load())
    if not isinstance(named := stimulus_named(task), Design):
        return source_for(model, jax.device_put(named(model.relabelled(load()))))
    if command.data:
        raise FoveaError(f"The task {task} makes its own displays: leave out --data.")
    return named.source


def lesions_asked(command: Lesions, pixels_per_degree: float | None) -> list[Callable]:
    """Each as a function from sensor to sensor."""
    (scale, _), radii = length_unit(pixels_per_degree), (command.scotoma, command.tunnel)
    pairs = zip((scotoma, tunnel_vision), radii, strict=True)
    lesions: list[Callable] = [
        partial(make, radius=r * scale) for make, r in pairs if r is not None
    ]
    if command.hemianopia:
        lesions.append(partial(hemianopia, side=command.hemianopia))
    return lesions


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
