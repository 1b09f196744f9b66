"""A model is a sensor and an agent, built from a config and weights."""

import dataclasses
import functools
from typing import Any, Self

import jax
import numpy as np
from flax import struct

from fovea_jax.abilities import Abilities, abilities_of, change_innermost, innermost
from fovea_jax.config import ModelConfig, differences, override
from fovea_jax.data.load import Data, with_classes
from fovea_jax.errors import FoveaError
from fovea_jax.models.recipe import Recipe, Spec, Weights
from fovea_jax.models.registry import recipe_for
from fovea_jax.part import Part


class Model(Part):
    """A trained searcher. Swap a part with `model.replace(agent=...)` or `(sensor=...)`."""

    sensor: Any
    agent: Any
    config: ModelConfig = struct.field(pytree_node=False)
    classes: tuple[str, ...] = struct.field(pytree_node=False)
    channels: int = struct.field(pytree_node=False)
    """1 for grey, 3 for RGB."""

    @property
    def spec(self) -> Spec:
        """The config, classes and channels together."""
        return Spec(self.config, self.classes, self.channels)

    @property
    def recipe(self) -> Recipe:
        """That of the model's kind."""
        return recipe_for(self.config)

    @property
    def abilities(self) -> Abilities:
        """What the agent says that it can do."""
        return abilities_of(self.agent)

    def replace(self, **changes: Any) -> Self:
        """A copy with other parts. A new `config` rebuilds the parts that depend on it."""
        if changes.get("config", self.config) != self.config:
            changes = self._parts_for(changes["config"]) | changes
        return dataclasses.replace(self, **changes)

    def _parts_for(self, config: ModelConfig) -> dict[str, Any]:
        """The sensor and the agent under a new config, where it changes them."""
        spec = self.spec._replace(config=config)
        changed = "; ".join(map(str, differences(self.config, config)[:3]))
        if not same_shapes(abstract_weights(spec), abstract_weights(self.spec)):
            raise FoveaError(f"The model's weights do not fit that config ({changed}). Train anew.")
        weights, parts = abstract_weights(self.spec), {}
        old, new = assemble(self.spec, weights), assemble(spec, weights)
        for name in ("sensor", "agent"):
            if same_trees(getattr(old, name), getattr(new, name)):
                continue
            if not self.is_described():
                raise FoveaError(
                    f"That config changes the {name} ({changed}), but parts of this model were "
                    "swapped. Change the config first, and then the parts."
                )
            parts[name] = getattr(assemble(spec, self.weights()), name)
        return parts

    def require(self, *, cues: bool = False, many: bool = False) -> None:
        """Refuse a cued search, or one for several targets, if the agent cannot make it."""
        if (cues and not self.abilities.cues) or (many and not self.abilities.many):
            sought = "a cued target" if cues else "several targets"
            raise FoveaError(
                f"This agent cannot seek {sought}. Use one that can, such as belief; an agent of "
                "your own says so in its `abilities`."
            )

    def relabelled[AnyData: Data](self, data: AnyData) -> AnyData:
        """Data with this model's class numbers. Other classes or channels are refused."""
        if data.channels != self.channels:
            raise FoveaError(f"The model reads {self.channels} channel(s), not {data.channels}.")
        return with_classes(data, self.classes)

    def class_number(self, name: str) -> int | None:
        """The class of that name, in any letter case if that leaves no doubt."""
        if name in self.classes:
            return self.classes.index(name)
        alike = [i for i, own in enumerate(self.classes) if own.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def with_confidence(self, confidence: float) -> "Model":
        """The same model, stopping at another confidence. Its agent needs `with_confidence`."""
        if not hasattr(innermost(self.agent), "with_confidence"):
            raise FoveaError(
                "This agent has no confidence to set. Use one that has, as belief does."
            )
        agent = change_innermost(self.agent, lambda inner: inner.with_confidence(confidence))
        config = self.config
        if hasattr(config, "confidence"):
            config = override(config, {"confidence": confidence})
        return dataclasses.replace(self, agent=agent, config=config)

    def with_examples(self, examples: Any, *, bits: int | None = None) -> "Model":
        """The same model, seeking what is in the examples. They are encoded here, once.

        Each is a file, a folder, an array, a Pillow picture or an `Example`. The stems of the paths
        become the model's classes; pictures in memory make one class, unless they are given labels.
        """
        return self.recipe.with_examples(self, examples, bits=bits)

    def weights(self) -> Weights:
        """The networks that the recipe's `init` made, by name."""
        try:
            return {name: _follow(self, path) for name, path in _weight_paths(self.spec).items()}
        except AttributeError, LookupError:
            raise FoveaError("This agent is not the one that its config describes.") from None

    def is_described(self) -> bool:
        """Whether its config and weights would rebuild it, which is so until a part is swapped."""
        blank = assemble(self.spec, abstract_weights(self.spec))
        if not same_shapes(self, blank):
            return False
        return same_trees(self, assemble(self.spec, self.weights()))


def same_shapes(one: Any, other: Any) -> bool:
    """Whether two pytrees have the same structure, and leaves of the same shapes."""
    (leaves, structure), (others, other_structure) = jax.tree.flatten(one), jax.tree.flatten(other)
    return structure == other_structure and [*map(np.shape, leaves)] == [*map(np.shape, others)]


def same_trees(one: Any, other: Any) -> bool:
    """Whether two pytrees have the same structure and values."""
    pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
    return same_shapes(one, other) and all(a is b or np.array_equal(a, b) for a, b in pairs)


@functools.lru_cache(maxsize=32)
def abstract_weights(spec: Spec) -> Weights:
    """The weights' shapes. Nothing is allocated, whatever size a config claims."""
    return jax.eval_shape(lambda: recipe_for(spec.config).init(jax.random.key(0), spec))


def assemble(spec: Spec, weights: Weights) -> Model:
    """The model that a config describes, with these weights."""
    sensor, agent = recipe_for(spec.config).build(weights, spec)
    return Model(sensor, agent, *spec)


@functools.lru_cache(maxsize=32)
def _weight_paths(spec: Spec) -> dict[str, tuple]:
    """Where in a model the recipe's `build` puts each of the weights."""
    weights = abstract_weights(spec)
    names = {id(value): name for name, value in weights.items()}
    nodes = jax.tree.leaves_with_path(assemble(spec, weights), lambda node: id(node) in names)
    paths = {names[id(node)]: path for path, node in nodes if id(node) in names}
    if missing := set(weights) - set(paths):
        raise FoveaError(
            f"The recipe's `build` must put weights[{missing.pop()!r}], as it is, in a field of "
            "the agent or the sensor that is a pytree node."
        )
    return paths


def _follow(tree: Any, path: tuple) -> Any:
    for step in path:
        match step:
            case jax.tree_util.GetAttrKey(name):
                tree = getattr(tree, name)
            case jax.tree_util.DictKey(index) | jax.tree_util.SequenceKey(index):
                tree = tree[index]
    return tree
