"""A folder of photographs with no labels, which stay on disk until they are needed."""

import zlib
from pathlib import Path
from typing import ClassVar

import numpy as np
from flax import struct
from jaxtyping import UInt32

from fovea_jax.data.examples import UNNAMED
from fovea_jax.data.images import training_files
from fovea_jax.errors import FoveaError


class Unlabelled(struct.PyTreeNode):
    """The files, and a checksum of each, by which a run knows that its data is unchanged."""

    files: tuple[Path, ...] = struct.field(pytree_node=False)
    checksums: UInt32[np.ndarray, " files"]

    classes: ClassVar[tuple[str, ...]] = (UNNAMED,)
    channels: ClassVar[int] = 3


def list_photographs(folder: str) -> Unlabelled:
    """Every picture beneath a folder."""
    if not folder or not Path(folder).expanduser().is_dir():
        raise FoveaError(f"--data must name a folder of photographs, not {folder!r}.")
    files = training_files(Path(folder).expanduser())
    try:
        checksums = [zlib.crc32(path.read_bytes()) for path in files]
    except OSError as error:
        raise FoveaError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return Unlabelled(tuple(files), np.array(checksums, np.uint32))
