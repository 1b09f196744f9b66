"""A model whose parts were swapped, as a JSON description and named arrays.

Numbers, text and None stand for themselves. Anything else is an object with one of these keys:

| key | what it describes |
|---|---|
| `array` | the array of that name, with its `dtype` |
| `tuple`, `list`, `dict` | a container, with its items |
| `mapping` | another class of dictionary, with its `items` |
| `code` | a class or function, by its name in `known_parts`; a user's function has its `defaults` |
| `enum`, `number_type` | a `member` of that enumeration; NumPy's type of that name |
| `object` | an instance of that class, with its `fields` |
| `variable` | a Flax variable of that class, with its `value` |
| `partial` | a function, with some `arguments` and `keywords` given |
| `built` | a part just as the config builds it, such as the retina |
| `like` | a network shaped as the config's weights of that name, with its `leaves` |
"""

import dataclasses
import enum
import functools
import inspect
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from fovea_jax.errors import FoveaError
from fovea_jax.models.model import Model, abstract_weights, assemble, same_shapes, same_trees
from fovea_jax.models.recipe import Spec
from fovea_jax.storage.files import is_key, named_leaves
from fovea_jax.storage.known_parts import known_parts, register_part

SEQUENCES = {"tuple": tuple, "list": list}


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, tuple):
        return dict(zip(value._fields, value, strict=True))  # pyright: ignore[reportAttributeAccessIssue]
    if dataclasses.is_dataclass(value) and not isinstance(value, nnx.Pytree):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, list | set | frozenset):
        raise FoveaError(f"A {type(value).__name__} cannot be saved. Use a plain list or tuple.")
    return {name: item for name, item in vars(value).items() if not name.startswith("_pytree__")}


def _defaults(name: str, code: Any) -> str:
    """A user's function may hold values as default arguments, which its name does not tell."""
    if ":" in name or not inspect.isfunction(code):
        return ""
    leaves = jax.tree.leaves((code.__defaults__, code.__kwdefaults__))
    return str([np.asarray(leaf).tolist() for leaf in leaves if np.asarray(leaf).dtype != object])


class _Describer:
    def __init__(self, spec: Spec) -> None:
        self.arrays: dict[str, Any] = {}
        self.weights = abstract_weights(spec)
        self.sensor = assemble(spec, self.weights).sensor
        self.names = {id(code): name for name, code in known_parts().items()}

    def name_of(self, code: Any) -> str:
        # Whoever saves a part has vouched for it, so this process can load it again.
        return self.names.get(id(code)) or register_part(code).__name__

    def each(self, items: Mapping[Any, Any], path: str) -> dict[Any, Any]:
        return {name: self.describe(item, f"{path}/{name}") for name, item in items.items()}

    def describe(self, value: Any, path: str) -> Any:
        if isinstance(value, jax.Array | np.ndarray | np.generic):
            self.arrays[path] = value
            if is_key(value):
                return {"array": path, "generator": str(jax.random.key_impl(value))}  # pyright: ignore[reportArgumentType]
            return {"array": path, "dtype": value.dtype.name}
        if isinstance(value, enum.Enum):
            return {"enum": self.name_of(type(value)), "member": value.name}
        if isinstance(value, np.dtype):
            return {"number_type": value.name}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in SEQUENCES.values():
            return {type(value).__name__: [*self.each(dict(enumerate(value)), path).values()]}
        if type(value) is dict:
            return {
                "dict": [[self.describe(k, path), v] for k, v in self.each(value, path).items()]
            }
        if isinstance(value, Mapping) and not isinstance(value, nnx.Pytree):
            return {"mapping": self.name_of(type(value)), "items": self.describe(dict(value), path)}
        if isinstance(value, functools.partial):
            given = {"partial": value.func, "arguments": value.args, "keywords": value.keywords}
            return self.each(given, path) | {"is_pytree": isinstance(value, jax.tree_util.Partial)}
        if inspect.isclass(value) or (callable(value) and hasattr(value, "__qualname__")):
            name = self.name_of(value)
            return {"code": name, "defaults": _defaults(name, value)}
        return self.describe_instance(value, path)

    def describe_instance(self, value: Any, path: str) -> Any:
        if id(value) in self.names:
            return {"code": self.names[id(value)]}
        if type(value) is type(self.sensor) and same_trees(value, self.sensor):
            return {"built": "sensor"}
        for name, template in self.weights.items():
            if type(value) is type(template) and same_shapes(value, template):
                return {"like": name, "leaves": self.each(named_leaves(value), path)}
        if isinstance(value, nnx.Variable):
            usual = nnx.Variable(0).get_metadata()
            metadata = {k: v for k, v in value.get_metadata().items() if k not in usual}
            content = {"value": self.describe(value.get_value(), path)}
            content["metadata"] = self.each(metadata, path)
            return {"variable": self.name_of(type(value))} | content
        if not (hasattr(value, "__dict__") or hasattr(value, "_fields")):
            raise FoveaError(
                f"The model's {path} is a {type(value).__name__}, which cannot be saved. Use "
                "arrays, numbers, text, tuples, lists, dictionaries, functions, dataclasses or "
                "Flax modules."
            )
        description = {
            "object": self.name_of(type(value)),
            "fields": self.each(_fields(value), path),
        }
        if isinstance(value, nnx.Pytree):
            children = jax.tree.leaves_with_path(value, lambda child: child is not value)
            description["nodes"] = [jax.tree_util.keystr(key, simple=True) for key, _ in children]
        return description


def describe_parts(model: Model) -> tuple[dict[str, Any], dict[str, Any]]:
    """The description of a model's sensor and agent, and the arrays that it names."""
    describer = _Describer(model.spec)
    parts = {name: describer.describe(getattr(model, name), name) for name in ("sensor", "agent")}
    return parts, describer.arrays


def _instance(cls: Any, fields: dict[str, Any], nodes: list[str]) -> Any:
    """An object with these fields. Its constructor, whose arguments are unknown, is not called."""
    if issubclass(cls, tuple):
        return cls(**fields)
    if issubclass(cls, nnx.Pytree):
        module = nnx.Module()
        for name, value in fields.items():
            setattr(module, name, nnx.data(value) if name in nodes else nnx.static(value))
        object.__setattr__(module, "__class__", cls)
        return module
    instance = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def rebuild_parts(parts: dict[str, Any], arrays: dict[str, np.ndarray], spec: Spec) -> Model:
    """The model that `describe_parts` described."""
    known, weights = known_parts(), abstract_weights(spec)

    def code_named(name: str) -> Any:
        if name not in known:
            raise FoveaError(
                f"This model holds a part {name!r}, which is not known here. Add --plugin FILE.py "
                "for the file that defines it; in Python, call load_plugin(FILE) or register_part."
            )
        return known[name]

    def each(items: Any) -> dict[str, Any]:
        return {name: rebuild(item) for name, item in items.items()}

    def rebuild(description: Any) -> Any:
        match description:
            case None | bool() | int() | float() | str():
                return description
            case {"array": name, "generator": generator}:
                return jax.random.wrap_key_data(jnp.asarray(arrays[name]), impl=generator)
            case {"array": name, "dtype": dtype}:
                return jnp.asarray(arrays[name].astype(jnp.dtype(dtype)))
            case {"tuple": items}:
                return tuple(map(rebuild, items))
            case {"list": items}:
                return list(map(rebuild, items))
            case {"dict": pairs}:
                return {rebuild(key): rebuild(value) for key, value in pairs}
            case {"mapping": name, "items": items} if issubclass(code_named(name), Mapping):
                return code_named(name)(rebuild(items))
            case {"enum": name, "member": member}:
                return code_named(name)[member]
            case {"number_type": name}:
                return jnp.dtype(name)
            case {"code": name}:
                if (saved := description.get("defaults", "")) != _defaults(name, code_named(name)):
                    raise FoveaError(
                        f"The part {name!r} was saved with other default arguments: {saved}. "
                        "Define it as it was."
                    )
                return code_named(name)
            case {"partial": function, "arguments": arguments, "keywords": keywords}:
                partial = jax.tree_util.Partial if description["is_pytree"] else functools.partial
                return partial(rebuild(function), *rebuild(arguments), **rebuild(keywords))
            case {"built": "sensor"}:
                return assemble(spec, weights).sensor
            case {"like": name, "leaves": leaves}:
                values = [rebuild(leaves[leaf]) for leaf in named_leaves(weights[name])]
                return jax.tree.unflatten(jax.tree.structure(weights[name]), values)
            case {"variable": name, "value": value} if issubclass(code_named(name), nnx.Variable):
                return code_named(name)(rebuild(value), **each(description["metadata"]))
            case {"object": name, "fields": fields}:
                return _instance(code_named(name), each(fields), description.get("nodes", []))
        raise ValueError("a part's description is not understood")

    return Model(rebuild(parts["sensor"]), rebuild(parts["agent"]), *spec)
