"""The human agent, which predicts where a person will look next, in search and in free viewing."""

from typing import TYPE_CHECKING

from fovea_jax.models.human.config import HumanConfig, shipped_preset
from fovea_jax.models.registry import register_kind, register_preset

if TYPE_CHECKING:
    from fovea_jax.models.recipe import Recipe


def _recipe() -> "Recipe":
    # Imported late, so that `--help` loads no JAX.
    from fovea_jax.models.human.recipe import HumanRecipe

    return HumanRecipe()


register_kind(HumanConfig, _recipe)
register_preset("human", HumanConfig)
register_preset("human-interiors", shipped_preset)
