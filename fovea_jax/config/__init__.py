"""Frozen, hashable settings that are checked when built. Nothing here imports JAX."""

from fovea_jax.config.files import (
    FORMAT,
    check_format,
    config_from_dict,
    config_to_dict,
    config_to_toml,
    describe,
    differences,
    flat_settings,
    override,
    read_config,
    with_steps,
)
from fovea_jax.config.models import (
    CONTROLS,
    BeliefConfig,
    Config,
    Control,
    MemoryConfig,
    PaperConfig,
    RetinotopicConfig,
)
from fovea_jax.config.parts import (
    DisplayConfig,
    Fill,
    LogPolarConfig,
    PlacementConfig,
    RetinaConfig,
    StageConfig,
)
from fovea_jax.config.presets import PRESETS, preset

__all__ = [
    "CONTROLS",
    "FORMAT",
    "PRESETS",
    "BeliefConfig",
    "Config",
    "Control",
    "DisplayConfig",
    "Fill",
    "LogPolarConfig",
    "MemoryConfig",
    "PaperConfig",
    "PlacementConfig",
    "RetinaConfig",
    "RetinotopicConfig",
    "StageConfig",
    "check_format",
    "config_from_dict",
    "config_to_dict",
    "config_to_toml",
    "describe",
    "differences",
    "flat_settings",
    "override",
    "preset",
    "read_config",
    "with_steps",
]
