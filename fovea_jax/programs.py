"""Two ways to wait less for a large jitted function. Neither changes what it computes.

Inside `briefly()`, it is compiled with little optimisation: over twice as soon, to run at a
third of the speed. After `keep_traces`, its trace is stored, so the next process need not make it.
"""

import functools
import hashlib
import importlib.metadata
import inspect
import os
import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import jax
import jax.export

from fovea_jax.plugins import LOADED

LITTLE_EFFORT = {"xla_backend_optimization_level": 0}
TRACING_LIBRARIES = ("jax", "jaxlib", "flax", "numpy", "einops")
TRACE_SUFFIX = "-trace"

_is_brief = ContextVar("is_brief", default=False)
_folder: Path | None = None


@contextmanager
def briefly(is_brief: bool = True) -> Iterator[None]:
    """Say that the programs in this block will run for less time than they take to compile."""
    token = _is_brief.set(is_brief and jax.default_backend() == "cpu")
    try:
        yield
    finally:
        _is_brief.reset(token)


def keep_traces(folder: Path | None) -> None:
    """Store traces in a folder. They are code, so no one else may be able to write there."""
    global _folder
    _folder = folder


@functools.cache
def _code_version() -> str:
    """All that a trace depends on, besides its arguments."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    versions = [*map(importlib.metadata.version, TRACING_LIBRARIES)]
    settings = sorted(item for item in os.environ.items() if item[0].startswith(("JAX_", "FLAX_")))
    return f"{digest.hexdigest()} {versions} {settings} {jax.default_backend()}"


def _stored_trace(function: Callable, arguments: Any, folder: Path) -> tuple[Callable, Any]:
    """The function of its arguments' leaves, and the structure of its result."""
    structure, types = arguments
    # A pytree's structure prints its static fields. Their addresses differ in each process.
    described = re.sub(r" at 0x[0-9a-f]+", "", f"{function} {structure} {types} {_code_version()}")
    path = folder / (hashlib.sha256(ascii(described).encode()).hexdigest() + TRACE_SUFFIX)
    with suppress(OSError, EOFError, pickle.UnpicklingError):  # It is missing, or was cut short.
        program, result = pickle.loads(path.read_bytes())
        return jax.export.deserialize(program).call, result
    structures = []

    def on_leaves(*leaves: Any) -> list:
        outputs, result = jax.tree.flatten(function(*structure.unflatten(leaves)))
        structures.append(result)
        return outputs

    program = jax.export.export(jax.jit(on_leaves))(*types).serialize()
    with suppress(OSError):
        path.write_bytes(pickle.dumps((program, structures[0])))
    # Storing a program changes its text a little. What is compiled now must be what the next
    # process reads, or that one would compile it again.
    return jax.export.deserialize(program).call, structures[0]


class Program:
    """`jax.jit`, for a function whose keyword arguments are static. It can wait less, as above."""

    def __init__(self, function: Callable) -> None:
        functools.update_wrapper(self, function)
        self._function, self._static = function, tuple(_keyword_only(function))
        self.jitted = functools.cache(self._jit)
        self._stored = functools.lru_cache(maxsize=64)(self._from_store)
        self.trace = self.jitted(False).trace

    def _jit(self, is_brief: bool) -> Any:
        options = LITTLE_EFFORT if is_brief else None
        return jax.jit(self._function, static_argnames=self._static, compiler_options=options)

    def _from_store(self, arguments: Any, static: tuple, is_brief: bool, folder: Path) -> Any:
        function = functools.partial(self._function, **dict(static))
        call, result = _stored_trace(function, arguments, folder)
        return jax.jit(call, compiler_options=LITTLE_EFFORT if is_brief else None), result

    def __call__(self, *arguments: Any, **static: Any) -> Any:
        # A plugin's code may have changed in ways that cannot be seen from here.
        if _folder is None or LOADED or jax.device_count() > 1:
            return self.jitted(_is_brief.get())(*arguments, **static)
        leaves, structure = jax.tree.flatten(arguments)
        types = tuple(
            jax.ShapeDtypeStruct(kind.shape, kind.dtype, weak_type=kind.weak_type)
            for kind in map(jax.typeof, leaves)
        )
        call, result = self._stored(
            (structure, types), (*static.items(),), _is_brief.get(), _folder
        )
        return result.unflatten(call(*leaves))


def _keyword_only(function: Callable) -> Iterator[str]:
    parameters = inspect.signature(function).parameters.values()
    return (each.name for each in parameters if each.kind is each.KEYWORD_ONLY)
