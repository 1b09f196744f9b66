"""The classes and functions that a saved model may hold, each under a name.

Loading looks a name up here, and imports nothing that a file names. So a file can hold only the
package's own parts, Flax's layers, and what the user has brought in through a plugin or
`register_part`.
"""

import importlib
import inspect
import pkgutil
from collections import OrderedDict
from collections.abc import Iterator
from types import MappingProxyType, ModuleType
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from flax.core import FrozenDict
from flax.nnx.nn.dtypes import promote_dtype

from fovea_jax import plugins
from fovea_jax.errors import FoveaError
from fovea_jax.models.registry import recipes

PACKAGES_OF_PARTS = ("fovea_jax.layers", "fovea_jax.sensors", "fovea_jax.wrappers")
NUMPY_NAMES = ("float16", "bfloat16", "float32", "tanh", "sin", "cos", "exp", "abs", "ravel")

_REGISTERED: dict[str, Any] = {}


def register_part[T](code: T) -> T:
    """Let `load_model` open files that hold this class or function. It serves as a decorator."""
    name = getattr(code, "__name__", "<lambda>")
    if name == "<lambda>" or getattr(code, "__closure__", None):
        raise FoveaError(
            f"{code!r} cannot be saved: it has no name, or holds values from the function around "
            "it. Define it with `def` at the top of a file, or as a `Part` with those fields."
        )
    if inspect.ismethod(code):
        raise FoveaError(
            f"{code.__qualname__} cannot be saved apart from its object. Swap in the object, "
            "with that method as its `__call__`."
        )
    _REGISTERED[name] = code
    return code


def _defined_in(module: ModuleType) -> Iterator[Any]:
    """The classes and functions in a module that it, or a module beneath it, defines."""
    for value in vars(module).values():
        home = f"{getattr(value, '__module__', '')}."
        if (
            callable(value)
            and hasattr(value, "__name__")
            and home.startswith(f"{module.__name__}.")
        ):
            yield value


def _libraries_parts() -> dict[str, Any]:
    """What Flax's layers are made of."""
    flax_classes = {
        name: value
        for name, value in vars(nnx).items()
        if inspect.isclass(value) and issubclass(value, nnx.Pytree | nnx.Variable)
    }
    functions = (
        *(value for value in vars(jax.nn).values() if callable(value)),
        *(jax.lax.dot_general, jax.lax.conv_general_dilated, promote_dtype, jax.lax.Precision),
        *(nnx.dot_product_attention, nnx.max_pool, nnx.avg_pool),
    )
    return (
        {f"flax:{name}": value for name, value in flax_classes.items()}
        | {f"jax:{function.__name__}": function for function in functions}
        | {"flax:FrozenDict": FrozenDict, "python:OrderedDict": OrderedDict}
        | {"python:MappingProxyType": MappingProxyType}
        | {f"jax.numpy:{name}": getattr(jnp, name) for name in NUMPY_NAMES}
    )


def known_parts() -> dict[str, Any]:
    """Every class and function that a file may name. The names of a user's have no prefix."""
    sources: list[Any] = [importlib.import_module("fovea_jax.config")]
    for package in map(importlib.import_module, PACKAGES_OF_PARTS):
        modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
        sources += [importlib.import_module(module.name) for module in modules]
    sources += [part for recipe in recipes() for part in recipe.parts] + plugins.LOADED
    known = _libraries_parts()
    for source in sources:
        for code in _defined_in(source) if inspect.ismodule(source) else [source]:
            is_ours = code.__module__.startswith("fovea_jax.")
            known[f"fovea_jax:{code.__name__}" if is_ours else code.__name__] = code
    return known | _REGISTERED
