"""Whole processes that are killed, or run out of room."""

import errno
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fovea_jax.cli import main

# It saves at every step, so most kills land in a write. A line is printed as each write begins.
ALWAYS_SAVING = """
import sys
from fovea_jax.cli import main
from fovea_jax.storage import files
from fovea_jax.training import fit

fit.CHECKPOINT_SECONDS, replacing = 0, files.replacing
files.replacing = lambda path: print(path, flush=True) or replacing(path)
sys.exit(main(sys.argv[1:]))
"""
TINY = "retinotopic-mnist --data sample --widths 4 8 16 --depth 0 --greedy.batch 4 --joint.steps 0"
TRAIN = f"train {TINY} --greedy.optimiser adam --greedy.steps 60".split()
SWEEP = ["sweep", *TRAIN[1:], "--vary", "upright=0,0.5", "--seeds", "2", "--trials", "20"]


def launch(command, out, **options):
    words = [sys.executable, "-c", ALWAYS_SAVING, *command, "--out", out]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(words, env=os.environ | {"JAX_PLATFORMS": "cpu"}, **pipes, **options)


def stop(process, number, *, writes, delay=0.0):
    for _ in range(writes):
        process.stdout.readline()
    time.sleep(delay)
    process.send_signal(number)
    return process.communicate()[1]


def finished(command, out):
    process = launch(command, out)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    return results(out)


def results(out):
    kept = [*out.rglob("model.safetensors"), *out.rglob("*.jsonl"), *out.glob("*.csv")]
    return {path.relative_to(out): path.read_bytes() for path in kept}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return finished(TRAIN, tmp_path_factory.mktemp("run"))


def test_a_sweep_of_trainings_survives_twenty_kills_bit_for_bit(tmp_path):
    expected, rng = finished(SWEEP, tmp_path / "calm"), random.Random(0)
    for _ in range(20):
        process = launch(SWEEP, tmp_path / "killed")
        stop(process, signal.SIGKILL, writes=rng.randint(1, 6), delay=rng.uniform(0, 0.004))
        assert process.returncode == -signal.SIGKILL
    assert len(expected) == 5
    assert finished(SWEEP, tmp_path / "killed") == expected
    assert not list(tmp_path.rglob(".partial-*"))


def test_a_run_cut_off_after_any_one_write_ends_the_same(tmp_path, monkeypatch):
    calm, cuts, replace = tmp_path / "calm", [], Path.replace

    def replace_and_copy(scratch, path):
        replace(scratch, path)
        cuts.append(shutil.copytree(calm, tmp_path / str(len(cuts))))

    command = [*TRAIN, "--greedy.steps", "2", "--out"]
    monkeypatch.setattr("fovea_jax.training.fit.CHECKPOINT_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_and_copy)
        assert main([*command, str(calm)]) == 0
    assert len(cuts) == 7  # The record, the config, two logs, two checkpoints and the model.
    for cut in cuts:
        assert main([*command, str(cut)]) == 0
        assert results(cut) == results(calm)


def test_ctrl_c_and_sigterm_save_and_exit(undisturbed, tmp_path):
    for number, status in ((signal.SIGINT, 130), (signal.SIGTERM, 143)):
        process = launch(TRAIN, tmp_path)
        assert "Traceback" not in stop(process, number, writes=3)
        assert process.returncode == status
    assert finished(TRAIN, tmp_path) == undisturbed


def test_a_full_disk_is_named_and_harms_nothing(undisturbed, tmp_path):
    stop(launch(TRAIN, tmp_path), signal.SIGINT, writes=3)
    before = {path: path.read_bytes() for path in tmp_path.glob("checkpoints/*")}
    # A limit on file sizes makes a write fail partway, as a full disk does.
    process = launch(TRAIN, tmp_path)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    assert "Cannot write" in process.communicate()[1]
    assert process.returncode == 2
    assert {path: path.read_bytes() for path in tmp_path.glob("checkpoints/*")} == before
    assert finished(TRAIN, tmp_path) == undisturbed


def test_a_run_is_repeated_from_its_record(undisturbed, tmp_path):
    finished(TRAIN, tmp_path / "first")
    again = ["train", "retinotopic-mnist", "--config", tmp_path / "first/config.toml"]
    assert finished(again, tmp_path / "again") == undisturbed


def test_a_read_only_folder_is_named_before_any_work(tmp_path, capsys, monkeypatch):
    def refuse(**_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    # Permissions would not stop root.
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    assert main([*TRAIN, "--out", str(tmp_path)]) == 2
    assert "Cannot write in" in capsys.readouterr().err
