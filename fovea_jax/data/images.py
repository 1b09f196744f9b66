"""Single picture files, and the folders that hold them."""

import logging
import mimetypes
from os import PathLike
from pathlib import Path

import numpy as np
from jaxtyping import Float

from fovea_jax.data.formats import ARRAY_SUFFIXES, FORMAT_NAMES, open_frames
from fovea_jax.errors import FoveaError
from fovea_jax.image import check_bits

COMMON_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp"}
RARER_SUFFIXES = {".heic", ".heif", ".hif", ".avif", ".pgm", ".ppm", ".pbm", ".pnm", ".jp2", ".j2k"}
SUFFIXES = COMMON_SUFFIXES | RARER_SUFFIXES
UNREAD_SUFFIXES = {
    *(".jxl", ".psd", ".xcf", ".exr", ".hdr", ".tga", ".pcx", ".qoi", ".dds", ".dcm", ".fits"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".czi", ".nd2", ".lif"),
}
"""Pictures that a search must report, although it cannot read them."""

logger = logging.getLogger("fovea_jax")


def read_image(
    path: str | PathLike[str], *, frame: int = 0, bits: int | None = None
) -> Float[np.ndarray, "height width channels"]:
    """One frame of a picture file, the way up that a viewer shows it, with alpha if it has any.

    `bits` is the depth of data that a camera stored unscaled in 16 bits, such as 12.
    """
    check_bits(bits)
    frames = open_frames(Path(path))
    try:
        return frames.image(frame, bits)
    finally:
        frames.close()


def in_order_of_name(path: Path) -> tuple[str, ...]:
    """A key that sorts paths alike on every system. Windows's own order ignores letter case."""
    return path.parts


def visible_entries(folder: Path) -> list[Path]:
    """A folder's files and subfolders that are not hidden, in order of name."""
    try:
        entries = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise FoveaError(f"Cannot list the folder {folder}: {error.strerror}.") from error
    return sorted(entries, key=in_order_of_name)


def visible_files(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Everything beneath a folder that is not hidden, in order of name."""
    if folder.resolve() in above:  # A link leads back to a folder that is being listed.
        return []
    above = (*above, folder.resolve())
    files = []
    for path in visible_entries(folder):
        files += visible_files(path, above) if path.is_dir() else [path]
    return files


def training_files(folder: Path) -> list[Path]:
    """The pictures beneath a folder, in the order that decides which of them are held out.

    The rarer formats come last, so that they never move another picture to another split.
    """
    files = visible_files(folder)
    common = [path for path in files if path.suffix.lower() in COMMON_SUFFIXES]
    rarer = [path for path in files if path.suffix.lower() in RARER_SUFFIXES]
    if not common and not rarer:
        raise FoveaError(f"{folder} holds no pictures in {FORMAT_NAMES}.")
    _report_others(folder, [path for path in files if path.suffix.lower() not in SUFFIXES])
    return common + rarer


def searched_files(folder: Path) -> list[Path]:
    """Every file beneath a folder that is a picture or a stack, by its name or by its content."""
    pictures, others = [], []
    for path in visible_files(folder):
        (pictures if _named_as_picture(path) or _opens(path) else others).append(path)
    _report_others(folder, others)
    return pictures


def _named_as_picture(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES or suffix in ARRAY_SUFFIXES or suffix in UNREAD_SUFFIXES:
        return True
    return mimetypes.types_map.get(suffix, "").startswith("image/")


def _opens(path: Path) -> bool:
    if not path.is_file():  # Opening a pipe would wait for ever.
        return False
    try:
        open_frames(path).close()
    except FoveaError:
        return False
    return True


def _report_others(folder: Path, others: list[Path]) -> None:
    if others:
        names = ", ".join(path.name for path in others[:3]) + (", ..." if others[3:] else "")
        logger.info("Passed over %d other file(s) in %s: %s", len(others), folder, names)
