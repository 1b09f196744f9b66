"""The named configs. Each set of shipped weights comes from the preset of its name."""

from fovea_jax.config import StageConfig
from fovea_jax.models.paper.config import PaperConfig


def _paper() -> PaperConfig:
    return PaperConfig(
        what=StageConfig(steps=10_000, batch=32, optimiser="adam", learning_rate=2e-3),
        where=StageConfig(steps=5_000, batch=200, optimiser="adam", learning_rate=1e-3),
    )


PRESETS = {
    "paper": _paper,
}
