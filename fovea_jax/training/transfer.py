"""Starting from another model's weights."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from fovea_jax.agents.model import Model
from fovea_jax.config import Config, differences
from fovea_jax.errors import FoveaError

SHAPING = ("agent", "retina.", "what_widths", "where_", "widths", "depth", "invariant")


def check_transfer(config: Config, source: Model) -> None:
    """Refuse a source whose networks are built differently."""
    if changed := [d for d in differences(source.config, config) if d.startswith(SHAPING)]:
        raise FoveaError(f"Cannot start from {config.start_from}: its {'; '.join(changed[:3])}.")


def _carried(fresh: Array, trained: Array) -> Array:
    if fresh.shape == trained.shape:
        return trained
    # A layer that read grey now reads the mean of red, green and blue, its fastest-moving index.
    tripled = jnp.repeat(trained, 3, -2) / 3 if trained.ndim > 1 else trained
    return tripled if tripled.shape == fresh.shape else fresh


def transfer(weights: dict[str, Any], source: Model) -> dict[str, Any]:
    """Fresh networks with every array that fits taken from `source`.

    Those that depend on the classes, the fovea or the sensor may not fit, and stay fresh.
    """
    carried = dict(weights)
    for name, trained in source.weights().items():
        if type(trained) is type(weights[name]):
            fresh, structure = jax.tree.flatten(weights[name])
            pairs = zip(fresh, jax.tree.leaves(trained), strict=True)
            carried[name] = jax.tree.unflatten(structure, [_carried(*pair) for pair in pairs])
    return carried
