"""The ideal searcher of Najemnik and Geisler, and its simpler rivals. They have no weights."""

from typing import TYPE_CHECKING

from fovea_jax.models.ideal.config import IdealConfig
from fovea_jax.models.registry import register_kind, register_preset

if TYPE_CHECKING:
    from fovea_jax.models.recipe import Recipe


def _recipe() -> "Recipe":
    # Imported late, so that `--help` loads no JAX.
    from fovea_jax.models.ideal.recipe import IdealRecipe

    return IdealRecipe()


register_kind(IdealConfig, _recipe)
register_preset("ideal", IdealConfig)
register_preset("elm", lambda: IdealConfig(policy="elm"))
register_preset("map", lambda: IdealConfig(policy="map"))
