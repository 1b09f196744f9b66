"""The named configs. Each set of shipped weights comes from the preset of its name."""

from dataclasses import replace

from fovea_jax.config import (
    DisplayConfig,
    StageConfig,
)
from fovea_jax.models.belief.config import BeliefConfig, MemoryConfig


def _belief() -> BeliefConfig:
    return BeliefConfig(
        display=DisplayConfig(min_contrast=0.1, max_contrast=1.0),
        what=StageConfig(steps=10_000, batch=16),
        where=StageConfig(steps=14_000, batch=48, learning_rate=5e-3),
        plain=StageConfig(steps=500, batch=16, learning_rate=4e-4),
        borders=StageConfig(steps=1500, batch=32, learning_rate=5e-4),
    )


def _zooming() -> BeliefConfig:
    memory = MemoryConfig(support=0.8, bias=1.0, large_prior=0.06, second_look=0.0)
    varied = StageConfig(steps=12_000, batch=12, learning_rate=3e-3)
    return replace(_belief(), zoom=True, varied=varied, sheets=16_000, memory=memory)


def _quick() -> BeliefConfig:
    return replace(
        _zooming(),
        display=DisplayConfig(min_contrast=0.2, max_contrast=1.0),
        distortion=0.03,
        what=StageConfig(steps=500, batch=12, learning_rate=6e-3),
        where=StageConfig(steps=500, batch=32, learning_rate=8e-3),
        plain=StageConfig(steps=0),
        borders=StageConfig(steps=0),
        varied=StageConfig(steps=900, batch=6, learning_rate=4e-3),
        sheets=1500,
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
