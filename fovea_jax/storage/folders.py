"""Making folders that do not outlive a refusal, and keeping other processes out of them."""

import errno
import itertools
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from fovea_jax.devices import writes_files
from fovea_jax.errors import FoveaError
from fovea_jax.interrupts import cleaning_up

# What `flock` gives on Lustre without its flock option, and on NFS without a lock service.
NO_LOCKS_HERE = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def writable_folder(folder: Path) -> Iterator[None]:
    """Make a folder, and fail now if it takes no files. If it is left empty, it goes again."""
    if not writes_files():
        yield
        return
    missing = [*itertools.takewhile(lambda p: not os.path.lexists(p), (folder, *folder.parents))]

    def remove_if_empty() -> None:
        for made in missing:
            made.rmdir()

    with cleaning_up(remove_if_empty):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise FoveaError(
                f"Cannot write in {folder} ({error.strerror}). Choose another folder."
            ) from None
        yield


@contextmanager
def locked(lock_file: Path, *, guarded: Path) -> Iterator[None]:
    """Keep other processes away from `guarded`. The lock dies with the process that holds it."""
    with ExitStack() as stack:
        if writes_files():
            # The fallback is a marker file, which would outlive a kill and block every resumption.
            lock = filelock.FileLock(lock_file, blocking=False, fallback_to_soft=False)
            try:
                stack.enter_context(lock)
            except filelock.Timeout:
                raise FoveaError(f"Another process is working on {guarded}.") from None
            except OSError as error:
                if error.errno not in NO_LOCKS_HERE:
                    raise
                logging.getLogger("fovea_jax").warning(
                    "This file system has no locks: run one command at a time on %s.", guarded
                )
            stack.enter_context(cleaning_up(lock_file.unlink))
        yield


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Have a folder to oneself, cleared of what a killed process half wrote."""
    with writable_folder(folder), locked(folder / ".lock", guarded=folder):
        for pattern in (".partial-*", "checkpoints/.partial-*", "scores/.partial-*"):
            for leftover in folder.glob(pattern) if writes_files() else ():
                leftover.unlink()
        yield
