"""The belief agent, trained on the displays of tasks rather than on a data set."""

from typing import TYPE_CHECKING

from fovea_jax.models.registry import register_kind, register_preset
from fovea_jax.models.shapes.config import ShapesConfig, shapes_preset

if TYPE_CHECKING:
    from fovea_jax.models.recipe import Recipe


def _recipe() -> "Recipe":
    # Imported late, so that `--help` loads no JAX.
    from fovea_jax.models.shapes.recipe import ShapesRecipe

    return ShapesRecipe()


register_kind(ShapesConfig, _recipe)
register_preset("shapes", shapes_preset)
