"""No command replaces a file that it did not write, and a stopped one keeps its finished work."""

import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import fovea_jax as fj
from fovea_jax.cli import main
from fovea_jax.evaluation import batches, pictures
from fovea_jax.evaluation.batches import run_batch
from fovea_jax.storage.outputs import open_outputs

STORED = Path(__file__).parent / "formats/1"
MODEL = ["--model", str(STORED / "paper.safetensors")]
SEARCH = ["search", *MODEL, "--saccades", "1"]
EVALUATE = ["evaluate", *MODEL, "--data", "sample", "--contrasts", "0.7", "--pictures", "0"]
EVALUATE += ["--saccades", "1", "--fixed-only", "--eccentricities", "10", "20"]


@pytest.fixture(autouse=True)
def users_folder(digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pictures").mkdir()
    for number in range(2):
        Image.fromarray(digits.images[number, ..., 0]).save(f"pictures/{number}.png")
    np.save("stack.npy", digits.images[:200])
    Path("recorded.csv").write_text("image,x,y\npictures/0.png,14,14\npictures/0.png,20,9\n")


def files():
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize(
    ("command", "own_file"),
    [
        ([*SEARCH, "pictures", "--out", "labels.csv"], "labels.csv"),
        ([*SEARCH, "pictures", "--out", "[a].csv"], "[a].csv"),
        ([*SEARCH, "pictures", "--out", "a.csv"], "a.partial.csv"),
        ([*SEARCH, "pictures", "--scanpaths", "fixations.csv"], "fixations.csv"),
        ([*SEARCH, "pictures", "--draw", "."], "2-1.png"),
        ([*SEARCH, "pictures", "--scanpaths", ".", "--scanpath-form", "multimatch"], "trial7.tsv"),
        ([*EVALUATE, "--out", "."], "summary.csv"),
        ([*EVALUATE, "--out", "."], "trial2.png"),
        (["psychophysics", *MODEL, "--data", "sample", "--out", "."], "trials.csv"),
        (["psychophysics", *MODEL, "--data", "sample", "--out", "."], "settings.json"),
        (["figures", *MODEL, "--out", "."], "index.html"),
        (["sweep", *MODEL, "--vary", "display.noise=1", "--out", "."], "sweep.csv"),
        (["replay", "recorded.csv", *MODEL, "--out", "."], "fit.csv"),
        (["train", "paper", "--data", "sample", "--out", "."], "metrics-what.jsonl"),
    ],
)
def test_a_users_file_is_refused_before_any_work_and_nothing_is_left(command, own_file, capsys):
    Path(own_file).write_text("precious")
    Path("scores").mkdir()
    Path("scores/alice.json").touch()
    before = files()
    assert main(command) == 2
    assert "replace" in capsys.readouterr().err
    assert files() == before


def test_a_command_runs_again_until_its_output_is_edited():
    command = [*SEARCH, "pictures", "--out", "found.csv", "--scanpaths", "fixations.csv"]
    assert main(command) == 0
    first = files()
    assert main(command) == 0
    assert files() == first
    Path("found.csv").write_text(Path("found.csv").read_text() + "my note\n")
    assert main(command) == 2
    assert Path("found.csv").read_text().endswith("my note\n")


def test_an_output_that_has_become_an_input_is_kept():
    with open_outputs(Path(), "test", ["a.csv"]) as outputs, outputs.adding() as folder:
        (folder / "a.csv").write_text("ours")
    Path("link.csv").symlink_to("a.csv")
    claim = open_outputs(Path(), "test", ["b.csv"], inputs=["link.csv"])
    with pytest.raises(fj.FoveaError, match="is an input"), claim:
        pass


@pytest.mark.slow
def test_a_reused_folder_holds_one_runs_files_and_the_users():
    assert main([*EVALUATE, "--trials", "2", "--out", "out"]) == 0
    Path("out/notes.csv").write_text("mine")
    assert Path("out/figure4.png").exists()
    assert main([*EVALUATE[:-3], "--trials", "2", "--size", "64", "--out", "out"]) == 0
    visible = {path.name for path in Path("out").glob("[!.]*")}
    assert visible == {"accuracy.csv", "summary.csv", "saccades.png", "notes.csv"}


@pytest.mark.parametrize("folder", ["pictures", "pictures/drawn"])
def test_drawings_never_feed_the_next_search(folder):
    for _ in range(2):
        assert main([*SEARCH, "pictures", "--out", "found.csv", "--draw", folder]) == 0
        assert [row["source"] for row in rows("found.csv")] == ["pictures/0.png", "pictures/1.png"]
    Path("pictures/0.png").unlink()
    assert main([*SEARCH, "pictures", "--out", "found.csv", "--draw", folder]) == 0
    assert [path.name for path in Path(folder).glob("*-*.png")] == ["1-1.png"]


def stopping_after(calls, module, monkeypatch):
    """Count the batches that `module` runs, and press Ctrl-C in place of the next after `calls`."""
    made = []

    def counted(*arguments, **options):
        if len(made) == calls:
            raise KeyboardInterrupt
        made.append(None)
        return run_batch(*arguments, **options)

    monkeypatch.setattr(module, "run_batch", counted)
    return made


def test_a_stopped_search_keeps_its_rows_and_goes_on(monkeypatch):
    def command(name):
        return [*SEARCH, "stack.npy", "--out", f"{name}.csv", "--scanpaths", f"{name}-paths.csv"]

    assert main(command("whole")) == 0
    stopping_after(3, pictures, monkeypatch)
    assert main(command("found")) == 130
    assert rows("found.partial.csv") == rows("whole.csv")[:128]
    assert not Path("found.csv").exists()
    assert main([*command("found"), "--cue", "7"]) == 2  # A refusal harms nothing.
    made = stopping_after(None, pictures, monkeypatch)
    assert main(command("found")) == 0
    assert len(made) == 2
    assert (rows("found.csv"), rows("found-paths.csv")) == (
        rows("whole.csv"),
        rows("whole-paths.csv"),
    )
    assert not [*Path().glob("*partial*"), *Path().glob("*journal*")]


def test_a_partial_table_that_was_edited_is_the_users(monkeypatch):
    stopping_after(3, pictures, monkeypatch)
    assert main([*SEARCH, "stack.npy", "--out", "found.csv"]) == 130
    Path("found.partial.csv").write_text("my notes")
    os.utime("found.partial.csv", (time.time() + 1,) * 2)
    assert main([*SEARCH, "stack.npy", "--out", "found.csv"]) == 2
    assert Path("found.partial.csv").read_text() == "my notes"


@pytest.mark.parametrize("change", ["pictures", "flags"])
def test_a_stopped_search_starts_afresh_if_anything_has_changed(change, digits, monkeypatch):
    command = [*SEARCH, "stack.npy", "--out"]
    stopping_after(3, pictures, monkeypatch)
    assert main([*command, "found.csv"]) == 130
    stopping_after(None, pictures, monkeypatch)
    if change == "pictures":
        np.save("stack.npy", digits.images[200:400])
    flags = ["--saccades", "0"] if change == "flags" else []
    assert main([*command, "found.csv", *flags]) == main([*command, "fresh.csv", *flags]) == 0
    assert rows("found.csv") == rows("fresh.csv")


def test_a_stopped_evaluation_keeps_its_cells_and_goes_on(monkeypatch):
    command = [*EVALUATE, "--trials", "200", "--out"]
    assert main([*command, "whole"]) == 0
    stopping_after(7, batches, monkeypatch)
    assert main([*command, "out"]) == 130
    assert rows("out/accuracy.partial.csv") == rows("whole/accuracy.csv")[:2]
    made = stopping_after(None, batches, monkeypatch)
    assert main([*command, "out"]) == 0
    assert len(made) == 2
    for name in ("accuracy.csv", "summary.csv"):
        assert rows(f"out/{name}") == rows(f"whole/{name}")
    assert not Path("out/accuracy.partial.csv").exists()


def test_a_stored_sweep_with_no_receipt_is_still_its_own():
    shutil.copytree(STORED / "sweep", "sweep")
    command = ["sweep", "--model", str(STORED / "run"), "--vary", "upright=0.2", "--trials", "9"]
    assert main([*command, "--out", "sweep"]) == 0
    assert rows("sweep/sweep.csv") == rows(STORED / "sweep/sweep.csv")


def test_running_out_of_memory_is_one_line_and_leaves_no_run(monkeypatch, capsys):
    monkeypatch.setattr("fovea_jax.training.fit._steps", lambda *_, **__: jnp.zeros(2**46))
    before = files()
    assert main(["train", "retinotopic-mnist", "--config", str(STORED / "run/config.toml")]) == 2
    assert capsys.readouterr().err.startswith("fovea: This job needs more memory")
    assert files() == before


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_an_endless_computation_and_leaves_no_stray_file(number):
    """The search would take over an hour, so `wait` fails only if the signal is ignored."""
    before = files()
    command = ["search", "stack.npy", "--model", "paper", "--saccades", "100000"]
    # A shell's background job ignores SIGINT, and its children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([sys.executable, "-m", "fovea_jax", *command])
    signal.signal(signal.SIGINT, inherited)
    try:
        while not any(Path("results").glob("*.staging")) and process.poll() is None:
            time.sleep(0.1)
        time.sleep(6)
        process.send_signal(number)
        assert process.wait(120) == 128 + number
    finally:
        process.kill()
    assert files() == before
