"""The named configs. Each set of shipped weights comes from the preset of its name."""

from fovea_jax.config.models import BeliefConfig, Config, PaperConfig
from fovea_jax.config.parts import DisplayConfig, StageConfig
from fovea_jax.errors import FoveaError


def _paper() -> Config:
    return PaperConfig(
        what=StageConfig(steps=10_000, batch=32, optimiser="adam", learning_rate=2e-3),
        where=StageConfig(steps=5_000, batch=200, optimiser="adam", learning_rate=1e-3),
    )


def _belief() -> Config:
    return BeliefConfig(
        display=DisplayConfig(min_contrast=0.1, max_contrast=1.0),
        what=StageConfig(steps=10_000, batch=16),
        where=StageConfig(steps=14_000, batch=48, learning_rate=5e-3),
    )


PRESETS = {"paper": _paper, "belief": _belief}


def preset(name: str) -> Config:
    """The config with this name."""
    if name.lower() not in PRESETS:
        raise FoveaError(f"There is no preset {name!r}. Use one of: {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]()
