"""Whole processes that are killed, or run out of room."""

import errno
import io
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import time
from contextlib import redirect_stderr, suppress
from pathlib import Path

import jax
import pytest

from fovea_jax.cli import main

TINY = "retinotopic-mnist --data sample --widths 4 8 16 --depth 0 --greedy.batch 4 --joint.steps 0"
TRAIN = f"train {TINY} --greedy.optimiser adam --greedy.steps 60".split()
SWEEP = ["sweep", *TRAIN[1:], "--vary", "upright=0,0.5", "--seeds", "2", "--trials", "20"]
# Each is a whole process, but need not import everything again.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["fovea_jax.cli.experiments", "fovea_jax.training.train", "pytest"]
)


def always_saving(words, pipe, largest_file):
    """It saves at every step, so most kills land in a write. It reports each write as it begins."""
    from fovea_jax.storage import files
    from fovea_jax.training import fit

    jax.config.update("jax_platforms", "cpu")
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    fit.CHECKPOINT_SECONDS, replacing = 0, files.replacing
    files.replacing = lambda path: pipe.send(None) or replacing(path)
    with redirect_stderr(io.StringIO()) as errors:
        status = main(words)
    pipe.send(errors.getvalue())
    sys.exit(status)


def run(command, out, *, stop=None, writes=0, delay=0.0, largest_file=None):
    """The exit status and the messages. The signal `stop` comes `delay` after that many writes."""
    pipe, other_end = PROCESSES.Pipe(duplex=False)
    words = [*map(str, command), "--out", str(out)]
    process = PROCESSES.Process(target=always_saving, args=(words, other_end, largest_file))
    process.start()
    other_end.close()
    if stop:
        for _ in range(writes):
            pipe.recv()
        time.sleep(delay)
        os.kill(process.pid, stop)
    errors = None
    with suppress(EOFError):
        while errors is None:
            errors = pipe.recv()
    process.join()
    return process.exitcode, errors


def finished(command, out):
    status, errors = run(command, out)
    assert status == 0, errors
    return results(out)


def results(out):
    kept = [*out.rglob("model.safetensors"), *out.rglob("*.jsonl"), *out.glob("*.csv")]
    return {path.relative_to(out): path.read_bytes() for path in kept}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return finished(TRAIN, tmp_path_factory.mktemp("run"))


@pytest.mark.slow
@pytest.mark.long
def test_a_sweep_of_trainings_survives_twenty_kills_bit_for_bit(tmp_path):
    expected, rng = finished(SWEEP, tmp_path / "calm"), random.Random(0)
    for _ in range(20):
        moment = {"writes": rng.randint(1, 6), "delay": rng.uniform(0, 0.004)}
        assert run(SWEEP, tmp_path / "killed", stop=signal.SIGKILL, **moment)[0] == -signal.SIGKILL
    assert len(expected) == 5
    assert finished(SWEEP, tmp_path / "killed") == expected
    assert not list(tmp_path.rglob(".partial-*"))


@pytest.mark.slow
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


@pytest.mark.slow
def test_ctrl_c_and_sigterm_save_and_exit(undisturbed, tmp_path):
    for number, status in ((signal.SIGINT, 130), (signal.SIGTERM, 143)):
        assert run(TRAIN, tmp_path, stop=number, writes=3)[0] == status
    assert finished(TRAIN, tmp_path) == undisturbed


@pytest.mark.slow
def test_a_full_disk_is_named_and_harms_nothing(undisturbed, tmp_path):
    run(TRAIN, tmp_path, stop=signal.SIGINT, writes=3)
    before = {path: path.read_bytes() for path in tmp_path.glob("checkpoints/*")}
    # A limit on file sizes makes a write fail partway, as a full disk does.
    status, errors = run(TRAIN, tmp_path, largest_file=4096)
    assert status == 2 and "Cannot write" in errors
    assert {path: path.read_bytes() for path in tmp_path.glob("checkpoints/*")} == before
    assert finished(TRAIN, tmp_path) == undisturbed


@pytest.mark.slow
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
