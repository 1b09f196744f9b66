import csv
import importlib.util
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from PIL import Image, ImageSequence

import fovea_jax as fj
from fovea_jax.cli import main

PATHS = [
    fj.make_scanpath("=a é.png", [10, 20.5, 31], [5, 6, 40], [100, 200, 50], subject="2", task="7"),
    fj.make_scanpath("b.png", [1, 2, 30, 9], [3, 40, 4, 9], [10, 20, 30, 40]),
]
PLACES = np.array([[20, 20], [60, 25], [100, 20], [20, 60], [60, 55], [100, 60]], np.float32)
LOGITS = np.log([0.6, 0.2, 0.1, 0.05, 0.03, 0.02])
BLANK = {"blank": np.zeros((80, 120), np.float32)}


def installed(name):
    """Skip only if a package is absent. One that is there but fails to import is a failure."""
    if importlib.util.find_spec(name) is None:
        pytest.skip(f"{name} comes with the extra `exports`")
    return importlib.import_module(name)


def contents(paths):
    return [(p.image, p.gazes.tolist(), p.durations.tolist(), p.subject, p.task) for p in paths]


@pytest.mark.parametrize(("form", "name"), [("csv", "f.csv"), ("coco-search18", "f.json")])
def test_scanpaths_come_back_as_written(form, name, tmp_path):
    fj.write_scanpaths(PATHS, tmp_path / name, form=form)
    assert contents(fj.read_scanpaths(tmp_path / name)) == contents(PATHS)


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    fj.write_scanpaths(PATHS, tmp_path / "f.csv")
    assert (tmp_path / "f.csv").read_text("utf-8").splitlines()[1].startswith("'=a é.png,")


def test_a_spreadsheets_table_reads_as_a_clean_one(tmp_path):
    text = "\ufeffSession 3\r\n\r\nImage;X;Y;Fixation;Task\r\n"
    text += "a.png;20,5;6;2;Cup\r\n;;;\r\na.png;10;5;1;cup\r\n"
    (tmp_path / "f.csv").write_bytes(text.encode())
    (path,) = fj.read_scanpaths(tmp_path / "f.csv")
    assert path.gazes.tolist() == [[10, 5], [20.5, 6]]


@pytest.mark.parametrize(("given", "written"), [([3, "7"], [3, 7]), (["1", "01"], [1, 2])])
def test_subjects_stay_apart_as_numbers(given, written, tmp_path):
    paths = [fj.make_scanpath("a", [1], [1], subject=subject) for subject in given]
    fj.write_scanpaths(paths, tmp_path / "f.json", form="coco-search18")
    assert [item["subject"] for item in json.loads((tmp_path / "f.json").read_text())] == written


def test_unequal_lists_are_named(tmp_path):
    item = {"name": "a.jpg", "X": [1, 2], "Y": [1, 2], "T": [1]}
    (tmp_path / "f.json").write_text(json.dumps([item]))
    with pytest.raises(fj.FoveaError, match=r"trial 1.*X has 2, Y has 2, T has 1"):
        fj.read_scanpaths(tmp_path / "f.json")


@pytest.mark.slow
def test_pymovements_loads_its_form(tmp_path):
    pymovements, polars = map(installed, ("pymovements", "polars"))
    fj.write_scanpaths(PATHS, tmp_path / "f.csv", form="pymovements")
    events = pymovements.Events(polars.read_csv(tmp_path / "f.csv"), trial_columns="trial")
    assert len(events.fixations) == 7
    assert events.frame["location_x"].to_list()[:3] == [10, 20.5, 31]


@pytest.mark.slow
def test_pymovements_loads_a_fraction_after_101_whole_pixels(tmp_path):
    pymovements, polars = map(installed, ("pymovements", "polars"))
    path = fj.make_scanpath("a", [3] * 101 + [1.5], [-4] * 102, [20_000] * 101 + [12.5])
    fj.write_scanpaths([path], tmp_path / "f.csv", form="pymovements")
    events = pymovements.Events(polars.read_csv(tmp_path / "f.csv"), trial_columns="trial")
    assert events.frame["location_x", "location_y"].row(-1) == (1.5, -4)
    assert polars.read_csv(tmp_path / "f.csv")["offset"][-1] == 2_020_012.5


@pytest.mark.slow
def test_pysaliency_loads_its_form(tmp_path):
    pysaliency = installed("pysaliency")
    fj.write_scanpaths(PATHS, tmp_path / "f.json", form="pysaliency")
    trains = json.loads((tmp_path / "f.json").read_text())["trains"]
    fixations = pysaliency.FixationTrains.from_fixation_trains(**trains)
    assert fixations.x_int.tolist() == [10, 21, 31, 1, 2, 30, 9]
    assert fixations.n.tolist() == [0, 0, 0, 1, 1, 1, 1]


@pytest.mark.slow
def test_multimatch_loads_its_form(tmp_path):
    multimatch = installed("multimatch_gaze")
    fj.write_scanpaths(PATHS, tmp_path, form="multimatch")
    one, other = (np.genfromtxt(tmp_path / f"trial{n}.tsv", names=True) for n in (0, 1))
    assert one["duration"].tolist() == [0.1, 0.2, 0.05]
    assert multimatch.docomparison(one, one, screensize=[64, 64]) == pytest.approx([1] * 5)
    assert max(multimatch.docomparison(one, other, screensize=[64, 64])) < 1


def test_multimatch_gets_only_the_paths_that_it_can_compare(tmp_path, caplog):
    paths = [fj.make_scanpath("a", range(count), range(count)) for count in (1, 3, 2)]
    fj.write_scanpaths(paths, tmp_path, form="multimatch")
    assert [path.name for path in tmp_path.glob("*.tsv")] == ["trial1.tsv"]
    assert (tmp_path / "multimatch.csv").read_text().splitlines()[1:] == ["trial1.tsv,a,1"]
    assert "Left out 2 of 3" in caplog.text


def test_an_unknown_duration_stays_unknown_unless_the_form_needs_one(tmp_path):
    paths = [fj.make_scanpath("a", [5, 6], [7, 8], [90, None])]
    for name, form, last in (("f.csv", "csv", np.nan), ("f.json", "coco-search18", 250)):
        fj.write_scanpaths(paths, tmp_path / name, form=form)
        np.testing.assert_equal(fj.read_scanpaths(tmp_path / name)[0].durations, [90, last])


class Habitual(struct.PyTreeNode):
    """Its map never changes, and its answer says on which side it is looking."""

    def init(self, key, task):
        return ()

    def step(self, key, state, glimpse):
        side, maps = (
            jax.nn.one_hot((glimpse.gaze[0] > 60) * 1, 10),
            {"gaze": fj.Map(PLACES, LOGITS)},
        )
        return state, fj.Decision(glimpse.gaze, side, glimpse.gaze, jnp.bool_(False), maps=maps)


@pytest.fixture
def habitual(paper):
    return paper.replace(sensor=fj.LogPolarSensor(), agent=Habitual())


def test_a_replay_recovers_the_temperature_lapse_and_spread(habitual):
    rng, weights, count = np.random.default_rng(0), np.exp(LOGITS / 2), 3000
    gazes = rng.choice(PLACES, count, p=weights / weights.sum()) + rng.normal(0, 4, (count, 2))
    gazes = np.where(rng.random((count, 1)) < 0.2, rng.uniform(0, (119, 79), (count, 2)), gazes)
    fit = fj.replay(habitual, [fj.make_scanpath("blank", *gazes.T)], BLANK).fit
    assert (fit["temperature"], fit["spread"]) == pytest.approx((2, 4), rel=0.01)
    assert fit["lapse"] == pytest.approx(0.2, abs=0.03)


def test_a_fixations_bits_follow_the_formula_and_off_screen_ones_are_not_scored(habitual):
    path = fj.make_scanpath("blank", [5, 20, 500, 60], [5, 22, 40, 25])
    rows, fit = fj.replay(habitual, [path], BLANK, temperature=1, lapse=0.1, spread=2)
    density = 0.6 * np.exp(-0.5) / (2 * np.pi * 4)
    assert rows[1]["bits"] == pytest.approx(np.log2(0.9 * density * 120 * 80 + 0.1), abs=1e-3)
    assert [row["bits"] is None for row in rows] == [True, False, True, False]
    assert [row["answer"] for row in rows] == ["0", "0", "1", "0"]
    assert fit["scored"] == 2


def test_a_replay_is_refused_before_any_work(habitual, tmp_path):
    def no_work(*_):
        raise AssertionError("The replay began.")

    Image.new("L", (120, 80)).save(tmp_path / "a.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:45])
    good = fj.make_scanpath("a.png", [5, 20], [5, 22])
    for last, cause in (
        (good._replace(image="b.png"), "no picture 'b.png'"),
        (good._replace(image="cut.png"), r"cut\.png.*damaged"),
        (good._replace(image="a.png[1]"), "none is numbered 1"),
        (fj.make_scanpath("a.png", [840, 900, 700], [525] * 3), "2 of 3 .* --screen"),
    ):
        with pytest.raises(fj.FoveaError, match=cause):
            fj.replay(habitual, [good, last], tmp_path, progress=no_work)


@pytest.mark.slow
def test_a_search_is_exported_animated_and_replayed(digits, draw, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("stack.npy", draw(fj.ClutterDisplays(digits, contrast=0.7), 3).image)
    search = "search stack.npy --model paper --saccades 2 --scanpaths f.csv --draw d --animate"
    assert main(search.split()) == 0
    assert [Image.open(path).n_frames for path in tmp_path.glob("d/*.gif")] == [3] * 3
    frames = ImageSequence.Iterator(Image.open(next(tmp_path.glob("d/*.gif"))))
    red, green, blue = np.array([frame.convert("RGB") for frame in frames], int).transpose(
        3, 0, 1, 2
    )
    in_legend, _, with_answer = ((green > red + 40) & (green > blue + 10)).sum((1, 2))
    assert with_answer > 2 * in_legend
    assert main(["replay", "f.csv", "--model", "paper", "--out", "r"]) == 0
    (fit,) = csv.DictReader((tmp_path / "r/fit.csv").read_text().splitlines())
    assert (fit["scored"], float(fit["bits"]) > 6, float(fit["lapse"]) < 0.01) == ("6", True, True)
