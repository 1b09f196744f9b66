"""Starting from another model's weights."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from fovea_jax.config import ModelConfig, differences
from fovea_jax.errors import FoveaError
from fovea_jax.models.model import Model
from fovea_jax.storage.models import load_model


def load_alike(name: str, config: ModelConfig, shared: tuple[str, ...]) -> Model:
    """A model of the config's kind, which agrees with it in the settings that begin as `shared`."""
    source = load_model(name)
    changed = differences(source.config, config)
    if clashes := [str(d) for d in changed if d.setting.startswith(("agent", *shared))]:
        raise FoveaError(f"Cannot start from {name}: its {'; '.join(clashes[:3])}.")
    return source


def _carried(fresh: Array, trained: Array) -> Array:
    if fresh.shape == trained.shape:
        return trained
    # A layer that read grey now reads the mean of red, green and blue, its fastest-moving index.
    tripled = jnp.repeat(trained, 3, -2) / 3 if trained.ndim > 1 else trained
    return tripled if tripled.shape == fresh.shape else fresh


def transfer(weights: dict[str, Any], source: Model) -> dict[str, Any]:
    """Fresh networks, with every array taken from `source` that has the same name and fits.

    Those that depend on the classes, the fovea or the sensor may not fit, and stay fresh.
    """
    same_kind = {n: w for n, w in source.weights().items() if type(w) is type(weights.get(n))}
    trained = dict(jax.tree.leaves_with_path(same_kind))
    return jax.tree.map_with_path(
        lambda path, fresh: _carried(fresh, trained.get(path, fresh)), weights
    )
