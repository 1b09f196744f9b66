"""The named configs. Each set of shipped weights comes from the preset of its name."""

from dataclasses import replace

from fovea_jax.config import (
    DisplayConfig,
    StageConfig,
)
from fovea_jax.models.belief.config import BeliefConfig


def _belief() -> BeliefConfig:
    return BeliefConfig(
        display=DisplayConfig(min_contrast=0.1, max_contrast=1.0),
        what=StageConfig(steps=10_000, batch=16),
        where=StageConfig(steps=14_000, batch=48, learning_rate=5e-3),
        plain=StageConfig(steps=500, batch=16, learning_rate=4e-4),
        borders=StageConfig(steps=1500, batch=32, learning_rate=5e-4),
    )


def _quick() -> BeliefConfig:
    return replace(
        _belief(),
        display=DisplayConfig(min_contrast=0.2, max_contrast=1.0),
        distortion=0.03,
        what=StageConfig(steps=1500, batch=12, learning_rate=6e-3),
        where=StageConfig(steps=1500, batch=32, learning_rate=8e-3),
        plain=StageConfig(steps=100, batch=12, learning_rate=8e-4),
        borders=StageConfig(steps=0),
    )


def _belief_uniform() -> BeliefConfig:
    return replace(
        _belief(),
        sensor="uniform",
        start_from="belief",
        what=StageConfig(steps=0),
        plain=StageConfig(steps=0),
        borders=StageConfig(steps=0),
        where=StageConfig(steps=1500, batch=32, learning_rate=8e-3),
    )


PRESETS = {
    "belief": _belief,
    "quick": _quick,
    "belief-uniform": _belief_uniform,
}
