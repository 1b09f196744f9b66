"""Configs as dictionaries and as TOML files."""

import dataclasses
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic
import tomli_w

from fovea_jax.config.models import KINDS, Config
from fovea_jax.errors import FoveaError

FORMAT = 1
"""The version of every file that this package writes."""


def check_format(version: Any, path: str | Path) -> None:
    """Refuse a file from a later release."""
    if version != FORMAT:
        raise FoveaError(
            f"{path} has format version {version!r}, and this release reads version {FORMAT}. "
            "Upgrade fovea_jax."
        )


def describe(error: pydantic.ValidationError) -> str:
    """A failed check, on one line."""
    problems = []
    for problem in error.errors()[:3]:
        unknown = problem["type"] == "unexpected_keyword_argument"
        cause = "no such setting" if unknown else problem["msg"].removeprefix("Value error, ")
        problems.append(f"{'.'.join(map(str, problem['loc'])) or error.title}: {cause}")
    return f"Impossible config. {'; '.join(problems)}."


def config_to_dict(config: Config) -> dict[str, Any]:
    """Every setting, and which kind of agent they are for."""
    return {"agent": config.agent, **dataclasses.asdict(config)}


def config_from_dict(values: Mapping[str, Any]) -> Config:
    """Build and check a config."""
    values = dict(values)
    kind = KINDS.get(str(values.pop("agent", None)))
    if kind is None:
        raise FoveaError(f"A config's `agent` must be one of: {', '.join(KINDS)}.")
    try:
        return kind(**values)
    except pydantic.ValidationError as error:
        raise FoveaError(describe(error)) from None


def _flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in values.items():
        inner = isinstance(value, Mapping)
        flat |= _flatten(value, f"{prefix}{name}.") if inner else {prefix + name: value}
    return flat


def flat_settings(config: Config) -> dict[str, Any]:
    """Every setting, under its dotted name."""
    return _flatten(config_to_dict(config))


def override(config: Config, changes: Mapping[str, Any]) -> Config:
    """A config with some settings changed. Names may be dotted: `{"retina.rings": 8}`."""
    values = config_to_dict(config)
    for name, value in _flatten(changes).items():
        *groups, last = name.replace("-", "_").split(".")
        table = values
        for group in groups:
            table = table.get(group)
            if not isinstance(table, dict):
                raise FoveaError(f"Impossible config. {name}: no such setting.")
        table[last] = value
    if values["agent"] != config.agent:
        raise FoveaError(f"Those settings are for a {values['agent']} agent, not {config.agent}.")
    return config_from_dict(values)


def with_steps(config: Config, steps: int) -> Config:
    """Make every stage that runs `steps` long, and cap an accuracy map's trials at that."""
    if steps < 1:
        raise FoveaError("The number of steps must be at least 1.")
    values = flat_settings(config)
    changes = {name: steps for name in values if name.endswith(".steps") and values[name]}
    if "map_trials" in values:
        changes["map_trials"] = min(steps, values["map_trials"])
    return override(config, changes)


def differences(old: Config, new: Config) -> list[str]:
    """The settings that differ, in words."""
    before, after = flat_settings(old), flat_settings(new)
    shared = [name for name in before if name in after]
    return [f"{n} was {before[n]}, not {after[n]}" for n in shared if before[n] != after[n]]


def config_to_toml(config: Config) -> str:
    """The text of a file that `read_config` reads back."""
    return tomli_w.dumps({"format": FORMAT, **config_to_dict(config)})


def read_config(path: str | Path, base: Config | None = None) -> Config:
    """Read a whole config, or changes to `base`."""
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise FoveaError(f"Cannot read {path} as a UTF-8 TOML file: {error}") from error
    check_format(values.pop("format", FORMAT), path)
    return override(base, values) if base else config_from_dict(values)
