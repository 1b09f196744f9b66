"""Whole-or-nothing writes, and the safetensors layout shared by models and checkpoints."""

import errno
import json
import os
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from fovea_jax.devices import writes_files
from fovea_jax.errors import FoveaError
from fovea_jax.interrupts import cleaning_up
from fovea_jax.storage.formats import FORMAT, check_format

METADATA_KEY = "fovea_jax"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` only once it is wholly on disk."""
    path = path.expanduser()
    if path.is_dir():
        raise FoveaError(f"{path} is a folder. Name a file in it.")
    if not writes_files():
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, path.name)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        with cleaning_up(scratch.unlink):
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES):
            raise
        raise FoveaError(
            f"Cannot write {path} ({error.strerror}). Earlier files are unharmed: make room or "
            "choose another folder, and run again."
        ) from error


def named_leaves(tree: Any) -> dict[str, Any]:
    """A pytree's leaves, under names such as `what/conv1/kernel`."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="/").removesuffix("/value"): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _digest(arrays: dict[str, np.ndarray]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum


def _stored(leaf: Any) -> np.ndarray:
    # safetensors would silently save a transposed array wrongly.
    array = np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf, order="C")
    return array.astype(np.float32) if array.dtype == jax.numpy.bfloat16 else array


def _arrays_by_name(tree: Any) -> dict[str, np.ndarray]:
    return {name: _stored(leaf) for name, leaf in named_leaves(tree).items()}


def is_key(leaf: Any) -> bool:
    """Whether this is a random key, which is stored as its integers."""
    return hasattr(leaf, "dtype") and jax.numpy.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def fingerprint(tree: Any) -> int:
    """A checksum of a pytree's arrays."""
    return _digest(_arrays_by_name(tree))


def write_tree(path: Path, tree: Any, kind: str, metadata: dict[str, Any]) -> None:
    """Save a pytree's arrays with a JSON header."""
    arrays = _arrays_by_name(tree)
    header = {"format": FORMAT, "kind": kind, "crc32": _digest(arrays), **metadata}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, {METADATA_KEY: json.dumps(header)}))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report whatever a malformed file causes as damage to that file."""
    try:
        yield
    except FoveaError:
        raise
    except (
        safetensors.SafetensorError,
        OSError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
    ) as error:
        cause = " ".join(str(error).split())[:160]
        raise FoveaError(f"{path} is damaged, or is not a fovea_jax file ({cause}).") from error


def read_header(path: Path, kind: str) -> dict[str, Any]:
    """A file's JSON header, if it is of this kind and of a known format."""
    with reading(path), safetensors.safe_open(path, "numpy") as file:
        header = json.loads((file.metadata() or {})[METADATA_KEY])
        check_format(header["format"], path)
        if header["kind"] != kind:
            raise FoveaError(f"{path} is a {header['kind']}, not a {kind}.")
    return header


def read_arrays(path: Path, header: dict[str, Any]) -> dict[str, np.ndarray]:
    """A file's arrays by name, if they are undamaged."""
    with reading(path):
        arrays = safetensors.numpy.load_file(path)
        if _digest(arrays) != header["crc32"]:
            raise ValueError("its checksum is wrong")
    return arrays


def read_tree(path: Path, template: Any, header: dict[str, Any]) -> Any:
    """A file's arrays, in the structure and types of `template`, whose leaves may be abstract."""
    wanted, arrays = named_leaves(template), read_arrays(path, header)

    def restored(array: Any, like: Any) -> Any:
        return jax.random.wrap_key_data(array) if is_key(like) else array.astype(like.dtype)

    with reading(path):
        leaves = {name: restored(arrays[name], wanted[name]) for name in wanted if name in arrays}
        shapes = {name: leaf.shape for name, leaf in leaves.items()}
        if len(arrays) != len(wanted) or shapes != {n: like.shape for n, like in wanted.items()}:
            raise ValueError("its arrays do not fit its config")
    return jax.tree.unflatten(jax.tree.structure(template), jax.device_put([*leaves.values()]))
