"""A command's output files. It replaces only what it wrote itself, and never one of its inputs.

A hidden receipt, `.NAME.fovea`, lies beside the files. Each of its lines is a JSON list of a file's
name and its SHA-256, so a file that the user has since edited counts as the user's.
"""

import functools
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path

from fovea_jax.devices import failing_together, writes_files
from fovea_jax.errors import FoveaError
from fovea_jax.interrupts import cleaning_up
from fovea_jax.storage.folders import locked, writable_folder

Receipt = set[tuple[str, str]]


def _entry(path: Path) -> tuple[str, str]:
    with path.open("rb") as file:
        return path.name, hashlib.file_digest(file, "sha256").hexdigest()


def _read_receipt(path: Path) -> Receipt:
    receipt = set()
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # A kill can cut a line short.
                name, digest = json.loads(line)
                receipt.add((Path(name).name, str(digest)))
    return receipt


def written_by_fovea() -> Callable[[Path], bool]:
    """A test of whether a file is a command's unchanged output. It reads each receipt once."""

    @functools.cache
    def receipts(folder: Path) -> tuple[Receipt, set[str]]:
        entries = set().union(*map(_read_receipt, folder.glob(".*.fovea")))
        return entries, {name for name, _ in entries}

    def is_output(path: Path) -> bool:
        entries, names = receipts(path.parent)
        return path.name in names and _entry(path) in entries

    return is_output


class Outputs:
    """The files of one command in one folder. Get them from `open_outputs`."""

    def __init__(self, folder: Path, owner: str, inputs: Iterable[str | PathLike[str]]) -> None:
        self.folder = folder
        self._receipt_file = folder / f".{owner}.fovea"
        self._staging_folder = folder / f".{owner}.staging"
        self._receipt = _read_receipt(self._receipt_file)
        self._inputs = {os.path.realpath(Path(path).expanduser()) for path in inputs}

    def _is_own(self, path: Path) -> bool:
        return path.is_file() and not path.is_symlink() and _entry(path) in self._receipt

    def _earlier(self) -> list[Path]:
        """The files that the command wrote before, if they are unchanged."""
        paths = {self.folder / name for name, _ in self._receipt}
        return [path for path in paths if self._is_own(path)]

    def _check_not_input(self, path: Path) -> None:
        if os.path.realpath(path) in self._inputs:
            raise FoveaError(f"{path} is an input, and would be replaced. Choose another output.")

    def _check(self, path: Path) -> None:
        self._check_not_input(path)
        if os.path.lexists(path) and not self._is_own(path):
            raise FoveaError(
                f"{path} would be replaced, but this command did not write it, or it has been "
                "changed since. Choose another output, or move that file away."
            )

    def claim(self, patterns: Sequence[str], *, adopt: bool) -> None:
        """Refuse now if a file is in the way. With `adopt` and no receipt, all are one's own."""
        present = [path for pattern in patterns for path in self.folder.glob(pattern)]
        if adopt and not self._receipt:
            self._receipt = {_entry(path) for path in present if path.is_file()}
        for path in present:
            self._check(path)
        for path in self._earlier():
            self._check_not_input(path)

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse now if a file of one of these very names is in the way."""
        with failing_together():
            for name in names if writes_files() else ():
                self._check(self.folder / name)

    def clear(self, *, keep: Iterable[str] = ()) -> None:
        """Delete what the command wrote before, but for the files named in `keep`."""
        if not writes_files():
            return
        kept = set(keep)
        for path in self._earlier():
            if path.name not in kept:
                path.unlink()
        if not kept:
            self._receipt_file.unlink(missing_ok=True)
            self._receipt = set()

    @contextmanager
    def adding(self, *, clear: bool = False) -> Iterator[Path]:
        """A scratch folder, whose files move into place together once the block has ended well.

        With `clear`, they take the place of all that the command wrote before.
        """
        if not writes_files():
            with tempfile.TemporaryDirectory() as discarded:
                yield Path(discarded)
            return
        staging = self._staging_folder
        shutil.rmtree(staging, ignore_errors=True)
        with cleaning_up(lambda: shutil.rmtree(staging)):
            staging.mkdir()
            yield staging
            new_files = sorted(staging.iterdir())
            for path in new_files:
                self._check(self.folder / path.name)
            if clear:
                self.clear()
            # Listed first, so that no kill leaves a file that the command does not know as its own.
            entries = [_entry(path) for path in new_files]
            with self._receipt_file.open("a") as receipt:
                receipt.writelines("\n" + json.dumps(entry) for entry in entries)
            self._receipt.update(entries)
            for path in new_files:
                path.replace(self.folder / path.name)


@contextmanager
def open_outputs(
    folder: Path,
    owner: str,
    patterns: Sequence[str],
    *,
    inputs: Iterable[str | PathLike[str]] = (),
    adopt: bool = False,
) -> Iterator[Outputs]:
    """Claim the files in `folder` whose names match the glob `patterns`, before any work is done.

    `owner` names the receipt. Set `adopt` if the folder's record shows that the command made it.
    """
    with ExitStack() as stack:
        with failing_together():
            stack.enter_context(writable_folder(folder))
            stack.enter_context(locked(folder / f".{owner}.lock", guarded=folder / owner))
            outputs = Outputs(folder, owner, inputs)
            if writes_files():
                outputs.claim(patterns, adopt=adopt)
        yield outputs
