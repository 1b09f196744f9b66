"""The belief agent, which remembers, finds several targets and knows when to stop."""

from typing import TYPE_CHECKING

from fovea_jax.models.belief.config import BeliefConfig
from fovea_jax.models.belief.presets import PRESETS
from fovea_jax.models.registry import register_kind, register_preset

if TYPE_CHECKING:
    from fovea_jax.models.recipe import Recipe


def _recipe() -> "Recipe":
    # Imported late, so that `--help` loads no JAX.
    from fovea_jax.models.belief.recipe import BeliefRecipe

    return BeliefRecipe()


register_kind(BeliefConfig, _recipe)
for name, make_config in PRESETS.items():
    register_preset(name, make_config)
