"""Users' own code, imported only when they ask for it. A stored file never names code to import."""

import importlib.metadata
import importlib.util
import sys
import traceback
import zlib
from os import PathLike
from pathlib import Path
from types import ModuleType

from fovea_jax.errors import FoveaError

ENTRY_POINT_GROUP = "fovea_jax.plugins"

LOADED: list[ModuleType] = []
"""The plugins so far. A saved model may hold the classes and functions that they define."""


def _failure(name: object, error: Exception) -> FoveaError:
    """One line that says what went wrong in a plugin, and where."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f", line {frame.lineno}" for frame in frames if frame.name == "<module>"]
    place = f"{name}{lines[0] if lines else ''}"
    return FoveaError(f"The plugin {place} failed. {type(error).__name__}: {error}")


def load_plugin(path: str | PathLike[str]) -> ModuleType:
    """Import a Python file, once, so that its kinds, presets, stimuli and parts become known."""
    file = Path(path).expanduser().resolve()
    spec = importlib.util.spec_from_file_location(f"fovea_plugin_{file.stem}", file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise FoveaError(f"There is no plugin {path}. Name a Python file that ends in .py.")
    for module in LOADED:
        if module.__file__ == str(file):
            return module
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))  # It may import the files beside it, as a script can.
    try:
        spec.loader.exec_module(module)
    except Exception as error:  # Users' code can raise anything.
        raise _failure(path, error) from error
    LOADED.append(module)
    return module


def load_installed_plugins() -> None:
    """Import the modules that installed packages list under `ENTRY_POINT_GROUP`."""
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        try:
            LOADED.append(importlib.import_module(entry.module))
        except Exception as error:
            raise _failure(entry.module, error) from error


def code_checksums(only: str | None = None) -> list[int]:
    """Of the plugins' files, or of the one module named. A change outdates stored work."""
    files = [module.__file__ for module in LOADED if only in (None, module.__name__)]
    return [zlib.crc32(Path(file).read_bytes()) for file in files if file]
