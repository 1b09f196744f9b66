"""RetinotopicNet, of Kurbiel and Khaleghian (2020)."""

from typing import TYPE_CHECKING

from fovea_jax.models.registry import register_kind, register_preset
from fovea_jax.models.retinotopic.config import RetinotopicConfig
from fovea_jax.models.retinotopic.presets import PRESETS

if TYPE_CHECKING:
    from fovea_jax.models.recipe import Recipe


def _recipe() -> "Recipe":
    # Imported late, so that `--help` loads no JAX.
    from fovea_jax.models.retinotopic.recipe import RetinotopicRecipe

    return RetinotopicRecipe()


register_kind(RetinotopicConfig, _recipe)
for name, make_config in PRESETS.items():
    register_preset(name, make_config)
