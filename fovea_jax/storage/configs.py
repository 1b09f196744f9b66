"""Configs as TOML files. Nothing here imports JAX."""

import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import tomli_w

from fovea_jax.config import ModelConfig, config_to_dict, override
from fovea_jax.errors import FoveaError
from fovea_jax.models.registry import kind_named
from fovea_jax.storage.formats import FORMAT, check_format


def config_from_dict(values: Mapping[str, Any]) -> ModelConfig:
    """Build and check a config of the kind that `values["agent"]` names."""
    values = dict(values)
    if "agent" not in values:
        raise FoveaError("A whole config must name its kind of model in `agent`.")
    return kind_named(str(values.pop("agent"))).config_class(**values)


def config_to_toml(config: ModelConfig) -> str:
    """The text of a file that `read_config` reads back."""
    return tomli_w.dumps({"format": FORMAT, **config_to_dict(config)})


def read_config(path: str | Path, base: ModelConfig | None = None) -> ModelConfig:
    """Read a whole config, or changes to `base`.

    A run's own file is whole, so `base` lends it nothing: a setting that is newer than the file
    keeps its default, which is how the run behaved.
    """
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise FoveaError(f"Cannot read {path} as a UTF-8 TOML file: {error}") from error
    is_a_runs = values.keys() >= {"format", "agent", *(f.name for f in fields(ModelConfig))}  # pyright: ignore[reportArgumentType]
    check_format(values.pop("format", FORMAT), path)
    if base and is_a_runs:
        base = type(base)()
    return override(base, values) if base else config_from_dict(values)
