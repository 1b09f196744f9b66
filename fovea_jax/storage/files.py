"""Whole-or-nothing writes, and the safetensors layout shared by models and checkpoints."""

import errno
import json
import os
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from fovea_jax.devices import writes_files
from fovea_jax.errors import FoveaError
from fovea_jax.storage.formats import FORMAT, check_format

METADATA_KEY = "fovea_jax"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` only once it is wholly on disk."""
    if not writes_files():
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, path.name)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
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
    finally:
        with suppress(OSError):
            scratch.unlink()


def check_writable(folder: Path) -> None:
    """Make a folder, and fail now rather than after the work if it takes no files."""
    try:
        if writes_files():
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise FoveaError(f"Cannot write in {folder} ({error.strerror}). Choose another.") from None


def _named_leaves(tree: Any) -> dict[str, Any]:
    """A pytree's leaves, under names such as `what/conv1/kernel`."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="/").removesuffix("/value"): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _shapes_by_name(tree: Any) -> dict[str, tuple[int, ...]]:
    """What must agree for one pytree's file to fit another."""
    return {name: np.shape(leaf) for name, leaf in _named_leaves(tree).items()}


def _digest(arrays: dict[str, np.ndarray]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).data, checksum)
    return checksum


def write_tree(path: Path, tree: Any, kind: str, metadata: dict[str, Any]) -> None:
    """Save a pytree's arrays with a JSON header."""
    # safetensors would silently save a transposed array wrongly.
    arrays = {name: np.asarray(leaf, order="C") for name, leaf in _named_leaves(tree).items()}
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
    except (safetensors.SafetensorError, OSError, ValueError, TypeError, KeyError) as error:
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


def read_tree(path: Path, template: Any, header: dict[str, Any]) -> Any:
    """A file's arrays, in the structure and types of `template`, whose leaves may be abstract."""
    wanted = _named_leaves(template)
    with reading(path):
        arrays = safetensors.numpy.load_file(path)
        if _shapes_by_name(arrays) != _shapes_by_name(template):
            raise ValueError("its arrays do not fit its config")
        if _digest(arrays) != header["crc32"]:
            raise ValueError("its checksum is wrong")
    leaves = [arrays[name].astype(leaf.dtype) for name, leaf in wanted.items()]
    return jax.tree.unflatten(jax.tree.structure(template), jax.device_put(leaves))
