"""Starting from another model's weights."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from fovea_jax.agents.model import Model, initial_weights
from fovea_jax.config import Config, PaperConfig, differences
from fovea_jax.data.load import Data
from fovea_jax.errors import FoveaError
from fovea_jax.storage.models import load_model

SHAPING = ("agent", "retina.", "what_widths", "where_", "widths", "depth", "invariant", "periphery")
SHAPING_WHAT = ("agent", "what_widths", "fovea", "max_shift")


def _load_alike(name: str, config: Config, shaping: tuple[str, ...]) -> Model | None:
    if not name:
        return None
    source = load_model(name)
    if changed := [d for d in differences(source.config, config) if d.startswith(shaping)]:
        raise FoveaError(f"Cannot start from {name}: its {'; '.join(changed[:3])}.")
    return source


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


class Start(NamedTuple):
    """The models that a config's `start_from` and `what_from` name."""

    source: Model | None
    reader: Model | None

    def has_senses(self, config: Config, channels: int) -> bool:
        """Whether Where comes from a model with the same input, whose scaling must then be kept."""
        if not self.source or self.source.channels != channels:
            return False
        return not any(d.startswith("sensor") for d in differences(self.source.config, config))

    def weights(self, key: PRNGKeyArray, config: Config, data: Data) -> dict[str, Any]:
        """The networks before the first step."""
        shape = {"classes": len(data.classes), "channels": data.channels}
        weights = jax.jit(lambda key: initial_weights(key, config, **shape))(key)
        if self.source:
            weights = transfer(weights, self.source)
        if self.reader:
            if (self.reader.classes, self.reader.channels) != (data.classes, data.channels):
                raise FoveaError("The model in what_from reads other classes or channels.")
            weights = self.reader.weights() | {"where": weights["where"]}
        return weights


def load_start(config: Config) -> Start:
    """Load them, and refuse any whose networks are built differently."""
    reader = config.what_from if isinstance(config, PaperConfig) else ""
    return Start(
        _load_alike(config.start_from, config, SHAPING), _load_alike(reader, config, SHAPING_WHAT)
    )
