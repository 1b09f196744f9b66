"""A run folder: its record, checkpoints, metrics and model."""

import glob
import importlib.metadata
import json
import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fovea_jax.config import ModelConfig, differences
from fovea_jax.devices import failing_together, from_writer, writes_files
from fovea_jax.errors import FoveaError
from fovea_jax.interrupts import cleaning_up
from fovea_jax.storage.configs import config_to_toml, read_config
from fovea_jax.storage.files import (
    read_header,
    read_tree,
    reading,
    replacing,
    write_tree,
)
from fovea_jax.storage.folders import holding
from fovea_jax.storage.formats import FORMAT, check_format

MODEL_FILE = "model.safetensors"
CONFIG_FILE = "config.toml"
RECORD_FILES = (CONFIG_FILE, "record.json")
LIBRARIES = ("fovea-jax", "jax", "jaxlib", "flax", "optax", "numpy")
CHECKPOINTS_KEPT = 2
SAME_WITHIN = 1e-3  # Another processor rounds differently.


class Checkpoint(NamedTuple):
    """A stage after `step` steps."""

    step: int
    state: Any
    metrics: list[dict[str, Any]]


class Run(NamedTuple):
    """A run folder that this process holds. Get one from `open_run`."""

    folder: Path

    def checkpoints(self, stage: str) -> list[Path]:
        """The stage's checkpoints, oldest first."""
        return sorted(
            (self.folder / "checkpoints").glob(f"{glob.escape(stage)}-{'[0-9]' * 9}*.safetensors")
        )

    def save(self, stage: str, checkpoint: Checkpoint) -> None:
        """Write the stage's metrics log and a checkpoint, then drop the older checkpoints."""
        step, state, metrics = checkpoint
        if metrics:
            with replacing(self.folder / f"metrics-{stage}.jsonl") as scratch:
                scratch.write_text("".join(json.dumps(row) + "\n" for row in metrics))
        # After the log: once a stage's last checkpoint is there, nothing is written for it again.
        path = self.folder / "checkpoints" / f"{stage}-{step:09d}.safetensors"
        write_tree(path, state, "checkpoint", {"step": step, "metrics": metrics})
        earlier = [other for other in self.checkpoints(stage) if other <= path]
        for old in earlier[:-CHECKPOINTS_KEPT]:
            old.unlink()

    def restore(self, stage: str, template: Any) -> Checkpoint | None:
        """The stage's newest sound checkpoint, or None if it has not begun."""
        paths = self.checkpoints(stage)
        for path in reversed(paths):
            try:
                header = read_header(path, "checkpoint")
                state = read_tree(path, template, header)
                return Checkpoint(header["step"], state, header["metrics"])
            except FoveaError as error:
                if path == paths[0]:
                    raise FoveaError(f"{error} Delete it to begin that stage again.") from error
                logging.getLogger("fovea_jax").warning("%s Using the one before.", error)
        return None


def resume(run: Run | None, stage: str, start: Any) -> Checkpoint:
    """Where a stage stands: at its newest checkpoint, or else at `start`. All processes agree."""
    with failing_together():
        step, state, metrics = (run and run.restore(stage, start)) or Checkpoint(0, start, [])
    step, state = from_writer((step, state))
    return Checkpoint(int(step), state, metrics)


def has_results(folder: Path) -> bool:
    """Whether it holds a model or a checkpoint."""
    return (folder / MODEL_FILE).exists() or any((folder / "checkpoints").glob("[!.]*"))


def _is_run(folder: Path) -> bool:
    record = folder / "record.json"
    return record.is_file() and b'"data_sha256"' in record.read_bytes()


def _begin(folder: Path, config: ModelConfig, data_checksum: str) -> None:
    taken = any(any(folder.glob(name)) for name in (*RECORD_FILES, "metrics-*.jsonl"))
    if has_results(folder) or (taken and not _is_run(folder)):
        raise FoveaError(f"{folder} holds files that a run would replace. Choose another folder.")
    record = {
        "format": FORMAT,
        "data_sha256": data_checksum,
        "python": platform.python_version(),
        "libraries": {name: importlib.metadata.version(name) for name in LIBRARIES},
    }
    with replacing(folder / "record.json") as scratch:
        scratch.write_text(json.dumps(record, indent=2) + "\n")
    with replacing(folder / CONFIG_FILE) as scratch:
        scratch.write_text(config_to_toml(config), encoding="utf-8")


def _check_same(folder: Path, config: ModelConfig, data_checksum: str) -> None:
    changed = [*map(str, differences(read_config(folder / CONFIG_FILE), config))]
    path = folder / "record.json"
    with reading(path):
        record = json.loads(path.read_text())
        check_format(record["format"], path)
        if record["data_sha256"] != data_checksum:
            changed.append("the data, the weights that it starts from, or its plugin")
    if changed:
        raise FoveaError(
            f"{folder} holds a different run ({'; '.join(changed[:4])}). "
            "Resume it with its own settings, or choose another folder."
        )


@contextmanager
def open_run(folder: Path, config: ModelConfig, data_checksum: str) -> Iterator[Run]:
    """Hold a folder for a new run, or for the same run resumed. Any other run is refused."""

    def delete_if_fruitless() -> None:
        if not has_results(folder):
            for name in RECORD_FILES:
                (folder / name).unlink()

    with holding(folder):
        # A run that was killed before its first checkpoint has nothing to lose.
        if has_results(folder) and _is_run(folder):
            _check_same(folder, config, data_checksum)
        else:
            _begin(folder, config, data_checksum)
        with cleaning_up(delete_if_fruitless):
            yield Run(folder)


@contextmanager
def open_stage(
    folder: Path, stage: str, settings: dict[str, Any], probe: list[float]
) -> Iterator[Run | None]:
    """Hold a folder for one stage by itself, or for the same one resumed.

    A stage is the same if its settings are, and a probe of its steps gave the same numbers.
    """
    run, path = Run(folder), folder / f"stage-{stage}.json"
    if not writes_files():
        yield None
        return
    with holding(folder):
        taken = [p for p in (path, folder / f"metrics-{stage}.jsonl") if p.exists()]
        is_ours = path.is_file() and b'"probe"' in path.read_bytes()
        if (taken or run.checkpoints(stage)) and not is_ours:
            raise FoveaError(f"{folder} holds files that `fit` would replace. Choose another.")
        if run.checkpoints(stage):
            with reading(path):
                record = json.loads(path.read_text())
                check_format(record["format"], path)
                is_same = np.allclose(record["probe"], probe, rtol=SAME_WITHIN, atol=0)
                is_same = is_same and record["settings"] == settings
            if not is_same:
                raise FoveaError(
                    f"{folder} holds a stage {stage!r} with other settings, weights, data, loss or "
                    "optimiser. Choose another folder, or another `name`."
                )
        else:
            record = {"format": FORMAT, "settings": settings, "probe": probe}
            with replacing(path) as scratch:
                scratch.write_text(json.dumps(record, indent=2) + "\n")
        yield run
