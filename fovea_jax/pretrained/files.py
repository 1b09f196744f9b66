"""Find a pretrained network's two files, check them, and read them."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from fovea_jax.data.download import cache_folder
from fovea_jax.errors import FoveaError

CONFIG, WEIGHTS = "config.json", "model.safetensors"
SHA256_DIGITS = 64


class Release(NamedTuple):
    """One version of a network on Hugging Face."""

    revision: str
    sha256: str | None


PINNED = {
    "facebook/dinov2-small": Release(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "timm/resnet18.a1_in1k": Release(
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
}
"""The shipped Where was taught with exactly these weights."""
LATEST = Release("main", None)


def _has_both(folder: Path) -> bool:
    return all((folder / file).is_file() for file in (CONFIG, WEIGHTS))


def _from_hub(name: str, by_hand: Path) -> Path:
    """The folder in Hugging Face's cache. The network is asked only for what is not there yet."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision, paths = PINNED.get(name, LATEST).revision, []
    try:
        for file in (CONFIG, WEIGHTS):
            path = try_to_load_from_cache(name, file, revision=revision)
            if not isinstance(path, str):
                path = hf_hub_download(name, file, revision=revision)
            paths.append(Path(path))
    except Exception as error:  # The client's errors share no base class.
        raise FoveaError(
            f"{name} is no folder here, and could not be downloaded ({type(error).__name__}). "
            f"Check the name and the connection. Offline, fetch {CONFIG} and {WEIGHTS} from "
            f"https://huggingface.co/{name}/tree/{revision} and put them in {by_hand}."
        ) from error
    return paths[-1].parent


def locate(name: str | PathLike[str]) -> Path:
    """The folder itself, or else that of the name: in `FOVEA_DATA_DIR`, a cache, or downloaded."""
    if (folder := Path(name).expanduser()).is_dir():
        if not _has_both(folder):
            raise FoveaError(f"{folder} must hold a network's {CONFIG} and {WEIGHTS}.")
        return folder
    roots = [os.environ.get("FOVEA_DATA_DIR"), cache_folder() / "data"]
    folders = [Path(root).expanduser() / name for root in roots if root]
    return next(filter(_has_both, folders), None) or _from_hub(str(name), folders[0])


def _check_hash(name: str, path: Path) -> None:
    """Hugging Face's cache links to a large file that is named by its SHA-256."""
    stored_as = path.resolve().name
    expected = PINNED.get(name, LATEST).sha256 or stored_as
    if len(expected) == SHA256_DIGITS:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                raise ValueError("its SHA-256 is not the published one")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, SafetensorError) as error:
        raise FoveaError(
            f"{path.resolve()} is damaged or cut short ({error}). Delete it, and fetch it again: "
            "a network that is named downloads by itself."
        ) from error


def read_network(name: str | PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A network's settings, and its arrays by PyTorch's names."""
    folder = locate(name)
    with _reading(folder / CONFIG):
        settings = dict(json.loads((folder / CONFIG).read_bytes()))
    with _reading(folder / WEIGHTS):
        _check_hash(str(name), folder / WEIGHTS)
        arrays = {key: np.asarray(a, np.float32) for key, a in load_file(folder / WEIGHTS).items()}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("some weights are not numbers")
    return settings, arrays
