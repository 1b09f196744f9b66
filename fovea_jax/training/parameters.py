"""Which leaves of a pytree training changes.

In a Flax module they are the `nnx.Param`s. Anywhere else they are the floats and arrays of floats,
but for the fields that a class lists in its attribute `constants`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx, struct
from jaxtyping import Array

from fovea_jax.errors import FoveaError
from fovea_jax.part import Part
from fovea_jax.storage.files import named_leaves


class Role(NamedTuple):
    """What training does with one leaf."""

    is_trained: bool
    is_declared: bool = False
    """Whether it was declared as a parameter, rather than taken for one because it is a float."""


def _holds_floats(leaf: Any) -> bool:
    is_array = hasattr(leaf, "dtype") and hasattr(leaf, "shape")
    return jnp.issubdtype(leaf.dtype, jnp.floating) if is_array else isinstance(leaf, float)


def roles(node: Any) -> list[Role]:
    """The role of each leaf, in the order of `jax.tree.leaves`."""
    if isinstance(node, nnx.Module | nnx.Variable):
        variables = jax.tree.leaves(node, lambda inner: isinstance(inner, nnx.Variable))
        return [
            Role(isinstance(variable, nnx.Param), is_declared=True)
            for variable in variables
            for _ in jax.tree.leaves(variable)
        ]
    if jax.tree_util.all_leaves([node]):
        return [Role(_holds_floats(node))]
    constants = [jax.tree_util.GetAttrKey(name) for name in getattr(type(node), "constants", ())]
    children = jax.tree.leaves_with_path(node, lambda child: child is not node)
    return [
        Role(False) if key in constants else role
        for (key,), child in children
        for role in roles(child)
    ]


def parameters_of(network: Any) -> list[Array]:
    """The leaves that are trained."""
    pairs = zip(jax.tree.leaves(network), roles(network), strict=True)
    parameters = [leaf for leaf, role in pairs if role.is_trained]
    if not parameters:
        raise FoveaError(
            f"This {type(network).__name__} holds nothing to train. It must be a pytree with "
            "arrays of floats, and in a Flax module each must be an nnx.Param."
        )
    return parameters


def with_parameters[Network](network: Network, parameters: Sequence[Any]) -> Network:
    """A network with a training state's `parameters` in place of its own."""
    (leaves, structure), new = jax.tree.flatten(network), iter(parameters)
    pairs = zip(leaves, roles(network), strict=True)
    return structure.unflatten([next(new) if role.is_trained else leaf for leaf, role in pairs])


def frozen_flags(network: Any, frozen: Sequence[str]) -> list[bool]:
    """For each parameter, whether it lies in one of the `frozen` parts, such as `what/hidden`."""
    pairs = zip(named_leaves(network), roles(network), strict=True)
    names = [f"{name}/" for name, role in pairs if role.is_trained]
    parts = tuple(f"{part.replace('.', '/').strip('/')}/" for part in frozen)
    for part in parts:
        if not any(name.startswith(part) for name in names):
            known = ", ".join(dict.fromkeys(name.partition("/")[0] for name in names))
            raise FoveaError(f"There is no part {part[:-1]!r} to freeze. The parts are: {known}.")
    flags = [name.startswith(parts) for name in names]
    if all(flags):
        raise FoveaError("Every parameter is frozen, so there is nothing to train.")
    return flags


class Packed(Part):
    """Any pytree, in a form that `jit` takes: its functions, text and integers are static."""

    arrays: list[Any]
    others: tuple = struct.field(pytree_node=False)
    structure: Any = struct.field(pytree_node=False)

    @classmethod
    def of(cls, tree: Any) -> "Packed":
        """Each leaf goes in one list, and None takes its place in the other."""
        leaves, structure = jax.tree.flatten(tree)
        is_array = [_holds_floats(leaf) or hasattr(leaf, "shape") for leaf in leaves]
        pairs = list(zip(leaves, is_array, strict=True))
        arrays = [leaf if flag else None for leaf, flag in pairs]
        return cls(arrays, tuple(None if flag else leaf for leaf, flag in pairs), structure)

    def unpacked(self) -> Any:
        """The pytree again."""
        pairs = zip(self.arrays, self.others, strict=True)
        return self.structure.unflatten(
            [other if array is None else array for array, other in pairs]
        )
