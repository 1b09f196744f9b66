"""The photo agent, which finds anything in real photographs from a few examples of it."""

from typing import TYPE_CHECKING

from fovea_jax.models.photo.config import PhotoConfig
from fovea_jax.models.registry import register_kind, register_preset

if TYPE_CHECKING:
    from fovea_jax.models.recipe import Recipe


def _recipe() -> "Recipe":
    # Imported late, so that `--help` loads no JAX.
    from fovea_jax.models.photo.recipe import PhotoRecipe

    return PhotoRecipe()


register_kind(PhotoConfig, _recipe)
register_preset("photo", PhotoConfig)
