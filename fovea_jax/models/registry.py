"""The kinds of model and the presets that the program knows. Nothing here imports JAX.

Each folder in `models/` registers itself when it is imported, just as a user's plugin does.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fovea_jax.config import ModelConfig
from fovea_jax.errors import FoveaError
from fovea_jax.plugins import load_installed_plugins

if TYPE_CHECKING:
    from fovea_jax.models.recipe import Recipe

HOW_TO_LOAD = "If a plugin defines it, add --plugin FILE.py, or in Python call load_plugin(FILE)."


class Kind(NamedTuple):
    """A kind of model."""

    config_class: type[ModelConfig]
    make_recipe: Callable[[], "Recipe"]


_KINDS: dict[str, Kind] = {}
_PRESETS: dict[str, Callable[[], ModelConfig]] = {}
_discovery_has_begun = False


def register_kind(config_class: type[ModelConfig], recipe: Callable[[], "Recipe"]) -> None:
    """Add a kind of model, under the name in its config's `agent`.

    `recipe` is a subclass of `Recipe`, or a function that imports one and returns an instance.
    """
    name = getattr(config_class, "agent", None)
    if not issubclass(config_class, ModelConfig) or not isinstance(name, str):
        raise FoveaError(
            f"{config_class.__name__} must subclass ModelConfig, and name its kind: "
            'agent: ClassVar[str] = "NAME".'
        )
    known = _kinds().get(name)
    # Running a notebook's cell again defines the same class anew, which is no clash.
    if known and known.config_class.__module__ != config_class.__module__:
        raise FoveaError(f"There is already a kind {name!r}. Give yours another name.")
    _KINDS[name] = Kind(config_class, functools.cache(recipe))


def register_preset(name: str, make_config: Callable[[], ModelConfig]) -> None:
    """Add a named config, for `fovea train NAME`. A config's class serves as `make_config`."""
    known = presets().get(name.lower())
    if known and known.__module__ != make_config.__module__:
        raise FoveaError(f"There is already a preset {name!r}. Give yours another name.")
    _PRESETS[name.lower()] = make_config


def discover() -> None:
    """Import the shipped kinds, then the installed plugins, unless that has already begun."""
    global _discovery_has_begun
    if _discovery_has_begun:
        return
    _discovery_has_begun = True
    for module in pkgutil.iter_modules([str(Path(__file__).parent)], f"{__package__}."):
        if module.ispkg:
            importlib.import_module(module.name)
    load_installed_plugins()


def _kinds() -> dict[str, Kind]:
    discover()
    return _KINDS


def recipes() -> list["Recipe"]:
    """The recipe of every kind."""
    return [kind.make_recipe() for kind in _kinds().values()]


def presets() -> dict[str, Callable[[], ModelConfig]]:
    """Every preset, by name."""
    discover()
    return _PRESETS


def kind_named(name: str) -> Kind:
    """The kind that a config's `agent` names."""
    if name not in _kinds():
        raise FoveaError(
            f"There is no kind of model {name!r}: the kinds are {', '.join(_KINDS)}. {HOW_TO_LOAD}"
        )
    return _KINDS[name]


def recipe_for(config: ModelConfig) -> "Recipe":
    """The recipe of a config's kind."""
    return kind_named(config.agent).make_recipe()


def no_such_preset(name: str) -> FoveaError:
    """The error that lists those that there are."""
    known = ", ".join(presets())
    return FoveaError(f"There is no preset {name!r}. Use one of: {known}. {HOW_TO_LOAD}")


def preset(name: str) -> ModelConfig:
    """The config with this name."""
    if name.lower() not in presets():
        raise no_such_preset(name)
    return _PRESETS[name.lower()]()
