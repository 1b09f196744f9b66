"""The cells of an experiment: a source at every combination of the levels of some factors.

A factor is any field of the source, or of its `config`. A source with a field `pixels_per_degree`
keeps its lengths in degrees. Any other keeps them in pixels, and can name them in `lengths`, and
its frequencies in `frequencies`, so that levels can be given in degrees and cycles per degree.
"""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.sources import contrast_levels, eccentricity_levels
from fovea_jax.evaluation.statistics import Row
from fovea_jax.geometry import length_unit
from fovea_jax.stimuli.base import check_factor

Levels = Mapping[str, Sequence[Any]]
MOST_CELLS = 10_000


def _settings(thing: Any) -> dict[str, Any]:
    """The fields of a dataclass or a named tuple that hold one number or word."""
    names = getattr(thing, "_fields", ())
    if dataclasses.is_dataclass(thing):
        names = [field.name for field in dataclasses.fields(thing)]
    values = {name: getattr(thing, name) for name in names}
    return {
        name: value
        for name, value in values.items()
        if value is None or isinstance(value, Real | str) or getattr(value, "shape", None) == ()
    }


def factors_of(source: Any) -> dict[str, Any]:
    """Each factor, and its present level."""
    return _settings(getattr(source, "config", None)) | _settings(source)


def _replaced(thing: Any, changes: Row) -> Any:
    """A copy that is made anew, so that its own checks are run."""
    if isinstance(thing, tuple):
        return thing._replace(**changes)  # pyright: ignore[reportAttributeAccessIssue]
    return dataclasses.replace(thing, **changes) if changes else thing


def _converted(source: Any, name: str, level: Any, scale: float) -> Any:
    """A level in the source's own units, and of the type that its field holds."""
    present = np.asarray(factors_of(source)[name]).item()
    if isinstance(present, str | bool):
        if type(level) is not type(present):
            raise FoveaError(f"A level of {name} is like {present!r}, not {level!r}.")
        return level
    if not isinstance(level, Real) or not math.isfinite(level):
        raise FoveaError(f"A level of {name} must be a number, not {level!r}.")
    number = float(level)
    if name == "eccentricity" or name in getattr(source, "lengths", ()):
        number = round(number * scale) if isinstance(present, Integral) else number * scale
    elif name in getattr(source, "frequencies", ()):
        number /= scale
    return int(number) if isinstance(present, Integral) and number == int(number) else number


def at_levels(source: Any, levels: Row, pixels_per_degree: float | None = None) -> Any:
    """The source with some factors at other levels, in degrees if their size is given."""
    if unknown := [name for name in levels if name not in factors_of(source)]:
        known = ", ".join(factors_of(source)) or "none"
        raise FoveaError(f"These displays have no factor {unknown[0]!r}. They have: {known}.")
    scale, _ = length_unit(pixels_per_degree)
    if "pixels_per_degree" in _settings(source) and pixels_per_degree is not None:
        levels, scale = {"pixels_per_degree": scale} | levels, 1.0
    changes = {name: _converted(source, name, level, scale) for name, level in levels.items()}
    # Not every source checks the factors that all may share.
    check_factor("absent", changes.get("absent", 0), 0, 1)
    contrast_levels(source, [changes.get("contrast", 0)])
    own = {name: level for name, level in changes.items() if name in _settings(source)}
    if of_config := {name: level for name, level in changes.items() if name not in own}:
        own["config"] = _replaced(source.config, of_config)
    source = _replaced(source, own)
    if "eccentricity" in changes:
        eccentricity_levels(source, [changes["eccentricity"]])
    return source


def crossed(source: Any, levels: Levels, pixels_per_degree: float | None) -> list[tuple[Row, Any]]:
    """Each combination of the levels, and the source at it. The last factor changes fastest."""
    if "pixels_per_degree" in levels:
        raise FoveaError("An experiment has one scale: give it as --pixels-per-degree.")
    distinct = [dict.fromkeys(np.ravel(np.array(values, object))) for values in levels.values()]
    if not 0 < math.prod(map(len, distinct)) <= MOST_CELLS:
        raise FoveaError(f"Give each factor a level or more, for at most {MOST_CELLS:,} cells.")
    cells = [dict(zip(levels, values, strict=True)) for values in itertools.product(*distinct)]
    return [(cell, at_levels(source, cell, pixels_per_degree)) for cell in cells]
