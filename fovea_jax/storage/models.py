"""Saving and loading trained models."""

from importlib.resources import files
from os import PathLike
from pathlib import Path

import jax
import numpy as np

from fovea_jax.config import config_to_dict
from fovea_jax.errors import FoveaError
from fovea_jax.models.model import Model, abstract_weights, assemble
from fovea_jax.models.recipe import Spec
from fovea_jax.storage.configs import config_from_dict
from fovea_jax.storage.files import read_header, read_tree, reading, write_tree
from fovea_jax.storage.runs import MODEL_FILE

SHIPPED = Path(str(files("fovea_jax") / "assets"))


def shipped_models() -> list[str]:
    """The names of the weights that come with the package."""
    return sorted(path.stem for path in SHIPPED.glob("*.safetensors"))


def save_model(model: Model, path: str | PathLike[str], *, half: bool = False) -> None:
    """Save a model's weights, config and class names; with `half`, as float16."""
    if not model.is_described():
        raise FoveaError(
            "Only a model that its config describes can be saved. Save it before swapping parts."
        )
    weights = model.weights()
    if half:
        weights = jax.tree.map(lambda leaf: np.asarray(leaf, np.float16), weights)
    header = {
        "config": config_to_dict(model.config),
        "classes": model.classes,
        "channels": model.channels,
    }
    write_tree(Path(path), weights, "model", header)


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
        raise FoveaError(
            f"There is no model {str(name)!r}. Give a run folder, a .safetensors file, or one of: "
            f"{', '.join(shipped_models())}."
        )
    return path / MODEL_FILE if path.is_dir() else path


def load_model(name: str | PathLike[str] = "belief") -> Model:
    """Load a shipped model by name, a run folder, or a `.safetensors` file."""
    path = _find(name)
    header = read_header(path, "model")
    with reading(path):
        config = config_from_dict(header["config"])
        classes, channels = tuple(map(str, header["classes"])), header["channels"]
        if not classes or type(channels) is not int or channels not in (1, 3):
            raise ValueError("it needs class names, and 1 or 3 channels")
        spec = Spec(config, classes, channels)
        weights = read_tree(path, abstract_weights(spec), header)
    return assemble(spec, weights)
