"""Frozen, hashable settings that are checked when built. Nothing here imports JAX."""

from fovea_jax.config.base import FoveatedConfig, ModelConfig
from fovea_jax.config.changes import (
    config_to_dict,
    differences,
    flat_settings,
    override,
    with_steps,
)
from fovea_jax.config.choices import CONTROLS, SCANPATH_FORMS, Control, Precision, ScanpathForm
from fovea_jax.config.parts import (
    DisplayConfig,
    Fill,
    LogPolarConfig,
    PlacementConfig,
    RetinaConfig,
    Share,
    StageConfig,
    Width,
    settings,
)

__all__ = [
    "CONTROLS",
    "SCANPATH_FORMS",
    "Control",
    "DisplayConfig",
    "Fill",
    "FoveatedConfig",
    "LogPolarConfig",
    "ModelConfig",
    "PlacementConfig",
    "Precision",
    "RetinaConfig",
    "ScanpathForm",
    "Share",
    "StageConfig",
    "Width",
    "config_to_dict",
    "differences",
    "flat_settings",
    "override",
    "settings",
    "with_steps",
]
