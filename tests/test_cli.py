import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fovea_jax as fj
from fovea_jax.cli import main
from fovea_jax.cli.parsing import parse

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
def test_demo_prints_the_papers_accuracy_and_draws_the_figures(capsys):
    assert main(["demo", "--out", "demo", "--trials", "4"]) == 0
    assert "82.9" in capsys.readouterr().out
    rows = table("demo/accuracy.csv")
    assert ",".join(rows[0]) == "contrast,eccentricity,saccades,trials,accuracy,low,high"
    assert len(rows) == 3 * 9 * 4
    for name in ("figure4", "figure5", "saccades", "trial1"):
        assert np.asarray(Image.open(f"demo/{name}.png")).std() > 10


@pytest.mark.slow
@pytest.mark.computes
def test_a_retinotopic_model_is_evaluated_and_searches(digits):
    model = ["--model", "retinotopic-mnist"]
    assert main(["evaluate", *model, "--data", "sample", "--trials", "256", "--out", "out"]) == 0
    last = [row for row in table("out/accuracy.csv") if row["saccades"] == "4"]
    assert {row["condition"] for row in last} == {"plain", "rotation", "scale"}
    # The worst angle's accuracy is 95.6%. Of 256 trials, 92% lies three deviations below that.
    accuracies = [float(row["accuracy"]) for row in last]
    assert min(accuracies) >= 0.92 and np.mean(accuracies) >= 0.97
    assert Path("out/scanpaths.png").exists()
    np.save("digits.npy", digits.images[:40])
    assert main(["search", "digits.npy", *model, "--out", "found.csv"]) == 0
    rows = table("found.csv")
    assert {(row["status"], row["saccades"]) for row in rows} == {("found", "4")}
    assert np.mean([int(row["label"]) for row in rows] == digits.labels[:40]) >= 0.95


@pytest.mark.parametrize("model", ["paper", "belief"])
@pytest.mark.slow
def test_search_writes_a_row_for_each_picture_in_order(model, digits, draw):
    displays = draw(fj.ClutterDisplays(digits, contrast=0.7), 70)
    np.save("stack.npy", displays.image[..., 0])
    assert main(["search", "stack.npy", "--model", model, "--saccades", "3", "--out", "a.csv"]) == 0
    rows = table("a.csv")
    assert (
        ",".join(rows[0])
        == "source,index,status,label,confidence,saccades,x,y,width,height,presence"
    )
    assert [(r["index"], r["status"], r["saccades"]) for r in rows] == [
        (str(i), "found", "3") for i in range(70)
    ]
    assert np.mean([int(row["label"]) for row in rows] == displays.labels[:, 0]) > 0.85
    places = np.array([(row["x"], row["y"]) for row in rows], float)
    assert np.median(np.linalg.norm(places - displays.positions[:, 0], axis=1)) < 4


@pytest.mark.slow
def test_search_finds_all_or_a_cued_one_or_none(digits, draw):
    three = draw(fj.ClutterDisplays(digits, contrast=0.9, targets=3), 1, seed=1)
    empty = draw(fj.ClutterDisplays(digits, absent=1.0), 1)
    np.save("stack.npy", np.concatenate([three.image, empty.image]))
    assert main(["search", "stack.npy", "--all", "--out", "all.csv", "--draw", "paths"]) == 0
    *found, absent = table("all.csv")
    assert sorted(int(row["label"]) for row in found) == sorted(three.labels[0])
    assert (absent["index"], absent["status"], absent["label"]) == ("1", "absent", "")
    assert len(list(Path("paths").glob("*.png"))) == 2
    missing = min(set(range(10)) - set(three.labels[0]))
    for cue, label in ((three.labels[0, 2], str(three.labels[0, 2])), (missing, "")):
        assert main(["search", "stack.npy", "--cue", str(cue), "--out", "cue.csv"]) == 0
        assert [row["label"] for row in table("cue.csv")] == [label, ""]


@pytest.mark.slow
def test_unreadable_inputs_keep_their_rows_and_exit_2(capsys):
    Image.new("L", (50, 40), 128).save("=1+1.png")
    Path("broken.png").write_bytes(b"nothing")
    Path("broken.npy").write_bytes(b"nothing")
    np.save("stack.npy", np.stack([np.full((40, 40), value) for value in (0.5, np.nan, 0.5)]))
    inputs = ["broken.png", "=1+1.png", "missing.png", "stack.npy", "broken.npy"]
    assert main(["search", *inputs, "--out", "a.csv"]) == 2
    rows = table("a.csv")
    assert [row["status"] == "unreadable" for row in rows] == [1, 0, 1, 0, 1, 0, 1]
    assert rows[1]["source"] == "'=1+1.png"
    errors = capsys.readouterr().err
    assert all(name in errors for name in ("broken.png", "missing.png", "stack.npy[1]", "NaN"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train nonsense", "no preset"),
        ("train paper --steps 0", "at least 1"),
        ("train paper --data nonsense", "no data"),
        ("train paper --config missing.toml", "missing.toml"),
        ("train paper --display.max-offset 90", "max_offset"),
        ("train paper --retina.rings 0", "rings"),
        ("train quick --data sample --start-from paper", "agent was paper"),
        ("evaluate --model nonsense", "no model"),
        ("evaluate --model . --data sample", "finish its training"),
        ("evaluate --model paper --data sample --targets 3", "belief"),
        ("evaluate --model paper --data sample --trials 3000000000", "at most 2,147,483,647"),
        ("evaluate --model paper --data sample --task nonsense", "no task"),
        ("evaluate --plugin missing.py", "no plugin"),
        ("search missing.png --draw drawings", "no file or folder missing.png"),
        ("search file --scanpaths fixations.csv --draw file/below", "Cannot write"),
        ("evaluate --data sample --confidence 2", "confidence"),
        ("evaluate --data sample --out file/below", "Cannot write"),
        ("search file --out file", ".csv"),
        ("search file --target-size 40 20", "smaller first"),
        ("search file --model paper --target-size 90", "cannot zoom"),
        ("search file --control oracle", "needs the truth"),
        ("search file --cue eleven", "no class"),
        ("search file --saccades -1", "saccades"),
        ("search file --model file", "damaged"),
        ("search .", "no pictures"),
        ("search file --out a/multimatch.csv --scanpaths a --scanpath-form multimatch", "own"),
        ("sweep --separately paper --vary fovea=28 --after -1", "saccades must"),
        ("sweep paper --vary fovea=28 --saccades 3", "--after"),
        ("replay file", "no header"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(arguments, cause, capsys):
    Path("file").write_text("kept")
    assert main(arguments.split()) == 2
    errors = capsys.readouterr().err
    assert cause in errors
    assert len(errors.strip().splitlines()) <= 2
    assert Path("file").read_text() == "kept"
    assert list(Path().iterdir()) == [Path("file")]


def test_flags_win_over_steps_which_win_over_the_file():
    Path("a.toml").write_text("seed = 3\n[what]\nsteps = 5\nbatch = 6\n[where]\nbatch = 8\n")
    flags = "train --where.steps 9 paper --config a.toml --steps 7 --where.batch 5 --data sample"
    flags += " --where.batch 4"
    config = parse(flags.split()).config
    assert (config.agent, config.seed, config.data) == ("paper", 3, "sample")
    assert (config.what.steps, config.what.batch, config.where.steps, config.where.batch) == (
        7,
        6,
        9,
        4,
    )


@pytest.mark.parametrize(
    "program", [["-m", "fovea_jax"], [ROOT / "train.py"], [ROOT / "evaluate.py"]]
)
def test_help_imports_nothing_heavy(program):
    command = [sys.executable, "-X", "importtime", *program, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "fovea_jax" in imported
    assert not imported & {"jax", "matplotlib", "tensorflow_datasets"}


@pytest.mark.parametrize(
    ("command", "flag"),
    [("sweep paper", "vary"), ("psychophysics", "vary"), ("compare lab", "subjects")],
)
def test_a_repeated_list_adds_to_its_values(command, flag):
    parsed = parse(f"{command} --{flag} a=1,2 --out there --{flag} b=3 c=4".split())
    assert getattr(parsed.command, flag) == ("a=1,2", "b=3", "c=4")
