"""The command line's cache of compiled programs, which makes a second run start sooner.

JAX writes an entry in place, never replaces or evicts one, and runs whatever it finds. So the
folder is made private, and tidied before each use.
"""

import logging
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import jax
from jax._src.compilation_cache import decompress_executable

from fovea_jax.data.download import cache_folder
from fovea_jax.programs import TRACE_SUFFIX, keep_traces

MOST_BYTES = 1 << 30
WRITABLE_BY_OTHERS = stat.S_IWGRP | stat.S_IWOTH


def _make_private(folder: Path) -> None:
    """Make a folder that only this user can write in. What others could have written is dropped."""
    if folder.exists() and os.name == "posix":
        if folder.stat().st_uid != os.getuid():
            raise PermissionError(f"{folder} belongs to another user")
        if folder.stat().st_mode & WRITABLE_BY_OTHERS:
            shutil.rmtree(folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def _is_whole(entry: Path) -> bool:
    try:
        decompress_executable(entry.read_bytes())
    except Exception:  # The error depends on which compressor is installed.
        return False
    return True


def tidy(folder: Path) -> None:
    """Delete the entries that were cut short, and the least recently used beyond `MOST_BYTES`."""
    marker = folder / "checked"
    last_checked = marker.stat().st_mtime_ns if marker.exists() else 0
    marker.touch()
    kept_bytes = 0
    with suppress(FileNotFoundError):  # Another process is tidying too.
        paths = [*folder.glob("*-cache"), *folder.glob(f"*{TRACE_SUFFIX}")]
        entries = {entry: entry.stat() for entry in paths}
        for entry, about in sorted(entries.items(), key=lambda item: -item[1].st_atime):
            kept_bytes += about.st_size
            is_new = about.st_ctime_ns >= last_checked and entry.name.endswith("-cache")
            if kept_bytes > MOST_BYTES or (is_new and not _is_whole(entry)):
                entry.unlink()


def use_cache() -> None:
    """Turn the cache on, unless the user has one of their own, or the job spans several hosts.

    JAX writes entries from the first host alone. On a rerun it would then skip compilations that
    the others, waiting for it, must share.
    """
    users_own = jax.config.jax_compilation_cache_dir  # pyright: ignore[reportAttributeAccessIssue]
    if users_own is not None or jax.distributed.is_initialized():
        return
    folder = cache_folder() / "compiled"
    try:
        _make_private(folder)
        tidy(folder)
    except OSError as error:
        logging.getLogger("fovea_jax").warning(
            "Compiled programs are not cached (%s). Set FOVEA_CACHE_DIR to a folder of yours.",
            error,
        )
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    keep_traces(folder)
