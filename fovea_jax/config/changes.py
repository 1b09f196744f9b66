"""Reading and changing a config's settings by their dotted names, such as `retina.rings`."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from fovea_jax.config.base import ModelConfig
from fovea_jax.errors import FoveaError


def config_to_dict(config: ModelConfig) -> dict[str, Any]:
    """Every setting, and which kind of agent they are for."""
    return {"agent": config.agent, **dataclasses.asdict(config)}


def _flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in values.items():
        is_group = isinstance(value, Mapping)
        flat |= _flatten(value, f"{prefix}{name}.") if is_group else {prefix + name: value}
    return flat


def flat_settings(config: ModelConfig) -> dict[str, Any]:
    """Every setting, under its dotted name."""
    return _flatten(config_to_dict(config))


def override[AnyConfig: ModelConfig](config: AnyConfig, changes: Mapping[str, Any]) -> AnyConfig:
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
    kind = values.pop("agent")
    if kind != config.agent:
        raise FoveaError(f"Those settings are for a {kind} agent, not {config.agent}.")
    return type(config)(**values)


def with_steps[AnyConfig: ModelConfig](config: AnyConfig, steps: int) -> AnyConfig:
    """Make every stage that runs `steps` long."""
    if steps < 1:
        raise FoveaError("The number of steps must be at least 1.")
    values = flat_settings(config)
    stages = {name: steps for name in values if name.endswith(".steps") and values[name]}
    return override(config, stages | config.shortened(steps))


class Difference(NamedTuple):
    """A setting that two configs do not share."""

    setting: str
    old: Any
    new: Any

    def __str__(self) -> str:
        return f"{self.setting} was {self.old}, not {self.new}"


def differences(old: ModelConfig, new: ModelConfig) -> list[Difference]:
    """The settings that both configs have, with other values."""
    before, after = flat_settings(old), flat_settings(new)
    shared = [name for name in before if name in after]
    return [Difference(n, before[n], after[n]) for n in shared if before[n] != after[n]]
