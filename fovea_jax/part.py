"""A base class for the parts of a model: agents, sensors, policies, memories and stopping rules."""

import copy
import dataclasses
import functools
from typing import Any, Self, dataclass_transform

import jax
from flax import struct

METHODS_OF_CODE = ("__call__", "init", "look", "draw")


@dataclass_transform(frozen_default=True, field_specifiers=(struct.field, dataclasses.field))
class Part:
    """A frozen dataclass that is a pytree, so `jit`, `grad` and `vmap` reach its fields.

    A field declared with `flax.struct.field(pytree_node=False)` is static: it must be hashable, and
    a new value compiles anew. So is any field while it holds plain code, such as a function. One
    field can therefore take either a plain function or a pytree with weights.

    `__post_init__` checks the values that a caller gives. JAX's own copies skip it.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        jax.tree_util.register_pytree_with_keys(cls, _flatten, functools.partial(_unflatten, cls))

    def replace(self, **changes: Any) -> Self:
        """A copy with other values in some fields."""
        return dataclasses.replace(self, **changes)  # pyright: ignore[reportArgumentType]


def with_field(thing: Any, name: str, value: Any) -> Any:
    """A copy of a named tuple, a dataclass or any other object, with one field changed."""
    if isinstance(thing, tuple):
        return thing._replace(**{name: value})  # pyright: ignore[reportAttributeAccessIssue]
    changed = copy.copy(thing)
    object.__setattr__(changed, name, value)
    return changed


def _is_plain_code(value: Any) -> bool:
    """Whether this is a function, a memory, a sensor or a source that is not itself a pytree."""
    has_methods = any(hasattr(value, name) for name in METHODS_OF_CODE)
    return has_methods and jax.tree_util.all_leaves([value])


def _flatten(part: Any) -> tuple[list, tuple]:
    children, static = [], []
    for field in dataclasses.fields(part):
        value = getattr(part, field.name)
        if field.metadata.get("pytree_node", True) and not _is_plain_code(value):
            children.append((jax.tree_util.GetAttrKey(field.name), value))
        else:
            static.append((field.name, value))
    return children, tuple(static)


def _unflatten(cls: Any, static: Any, children: Any) -> Any:
    values = dict(static)
    names = [field.name for field in dataclasses.fields(cls) if field.name not in values]
    part = object.__new__(cls)
    vars(part).update(values | dict(zip(names, children, strict=True)))
    return part
