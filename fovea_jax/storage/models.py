"""Saving and loading trained models."""

from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from fovea_jax.config import config_to_dict
from fovea_jax.errors import FoveaError
from fovea_jax.models.model import Model, abstract_weights, assemble
from fovea_jax.models.recipe import Spec
from fovea_jax.models.registry import preset, presets, recipe_for
from fovea_jax.storage.configs import config_from_dict
from fovea_jax.storage.files import read_arrays, read_header, read_tree, reading, write_tree
from fovea_jax.storage.parts import describe_parts, rebuild_parts
from fovea_jax.storage.runs import MODEL_FILE

DEFAULT_MODEL = "belief"
SHIPPED = Path(str(files("fovea_jax") / "assets"))


def shipped_models() -> list[str]:
    """The names of the weights that come with the package."""
    return sorted(path.stem for path in SHIPPED.glob("*.safetensors"))


def _halved(leaf: Any) -> Any:
    return np.asarray(leaf, np.float16) if getattr(leaf, "dtype", None) == np.float32 else leaf


def save_model(model: Model, path: str | PathLike[str], *, half: bool = False) -> None:
    """Save a model whole: weights, config, class names, and any swapped parts and wrappers.

    With `half`, its arrays are stored as float16. A part of your own is stored as its name and its
    values. Another program can load it once `load_plugin` or `register_part` has made it known.
    """
    header = {
        "config": config_to_dict(model.config),
        "classes": model.classes,
        "channels": model.channels,
    }
    if model.is_described():
        arrays = model.weights()
    else:
        header["parts"], arrays = describe_parts(model)
    write_tree(Path(path), jax.tree.map(_halved, arrays) if half else arrays, "model", header)


def _weightless(name: str | PathLike[str]) -> Spec | None:
    """That of a preset with nothing to train, unless a run or a file here has the same name."""
    if not isinstance(name, str) or name.lower() not in presets():
        return None
    if Path(name).is_file() or Path(name, MODEL_FILE).is_file():
        return None
    config = preset(name)
    return recipe_for(config).weightless_spec(config)


def _find(name: str | PathLike[str]) -> Path:
    path = Path(name).expanduser()
    if isinstance(name, str) and name.lower() in shipped_models():
        if (path / MODEL_FILE).is_file():
            raise FoveaError(
                f"{name!r} is both a shipped model and a run folder here. Write ./{name} for the "
                "run, or work from another folder for the shipped model."
            )
        return SHIPPED / f"{name.lower()}.safetensors"
    if path.is_dir() and not (path / MODEL_FILE).is_file():
        raise FoveaError(f"{path} has no {MODEL_FILE}. If it is a run, finish its training first.")
    if not path.exists():
        names = [*shipped_models(), *filter(_weightless, presets())]
        raise FoveaError(
            f"There is no model {str(name)!r}. Give a run folder, a .safetensors file, or one of: "
            f"{', '.join(names)}."
        )
    return path / MODEL_FILE if path.is_dir() else path


def load_model(name: str | PathLike[str] = DEFAULT_MODEL) -> Model:
    """Load a shipped model by name, a run folder, or a `.safetensors` file."""
    if spec := _weightless(name):
        return assemble(spec, {})
    path = _find(name)
    header = read_header(path, "model")
    with reading(path):
        config = config_from_dict(header["config"])
        classes, channels = tuple(map(str, header["classes"])), header["channels"]
        if not classes or type(channels) is not int or channels not in (1, 3):
            raise ValueError("it needs class names, and 1 or 3 channels")
        spec = Spec(config, classes, channels)
        if "parts" in header:
            return rebuild_parts(header["parts"], read_arrays(path, header), spec)
        weights = read_tree(path, abstract_weights(spec), header)
    return assemble(spec, weights)
