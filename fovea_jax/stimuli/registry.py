"""Users' stimuli by name, for `--task NAME`."""

from collections.abc import Callable
from typing import Any

from fovea_jax.errors import FoveaError
from fovea_jax.stimuli.base import Source

_STIMULI: dict[str, Callable[[Any], Source]] = {}


def register_stimulus(name: str, make_source: Callable[[Any], Source]) -> None:
    """Name a stimulus. `make_source(data)` is given the test data, in the model's classes."""
    _STIMULI[name.lower()] = make_source


def stimulus_named(name: str) -> Callable[[Any], Source]:
    """The function that was registered under a name."""
    if name.lower() not in _STIMULI:
        known = f"Use one of: {', '.join(_STIMULI)}" if _STIMULI else "None is registered"
        raise FoveaError(f"There is no task {name!r}. {known}. A --plugin FILE.py can add one.")
    return _STIMULI[name.lower()]
