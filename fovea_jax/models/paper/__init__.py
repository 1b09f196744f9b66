"""The What/Where model of Daucé, Albiges and Perrinet (2020)."""

from typing import TYPE_CHECKING

from fovea_jax.models.paper.config import PaperConfig
from fovea_jax.models.paper.presets import PRESETS
from fovea_jax.models.registry import register_kind, register_preset

if TYPE_CHECKING:
    from fovea_jax.models.recipe import Recipe


def _recipe() -> "Recipe":
    # Imported late, so that `--help` loads no JAX.
    from fovea_jax.models.paper.recipe import PaperRecipe

    return PaperRecipe()


register_kind(PaperConfig, _recipe)
for name, make_config in PRESETS.items():
    register_preset(name, make_config)
