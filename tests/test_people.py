"""Scoring against people: the measures against oracles, then the readers."""

import csv
import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image
from scipy import stats

import fovea_jax as fj
from fovea_jax.people import baselines
from fovea_jax.people.cells import scored_part
from fovea_jax.people.summaries import pooled

SIZE = np.array([1024, 768])


def test_a_fixation_is_scored_as_the_benchmark_defines():
    weights = np.random.default_rng(0).integers(1, 9, (24, 32)).astype(np.float32)
    bits, auc, nss = jax.jit(fj.score_fixation)(weights, np.array([5, 3]))
    assert bits == pytest.approx(np.log2(weights[3, 5] / weights.mean()), abs=1e-5)
    assert auc == pytest.approx((stats.rankdata(weights)[3 * 32 + 5] - 0.5) / weights.size)
    assert nss == pytest.approx(max(stats.zscore(weights, None)[3, 5], 0), abs=1e-5)
    assert jax.jit(fj.score_fixation)(0 * weights + 3, np.array([5, 3])) == (0, 0.5, 0)


def test_a_map_of_logarithms_or_a_cell_off_the_map_is_refused():
    with pytest.raises(fj.FoveaError, match="not their logs"):
        fj.score_fixation(np.full((4, 4), -2.0), np.array([1, 1]))
    with pytest.raises(fj.FoveaError, match="column, row"):
        fj.score_fixation(np.ones((2, 4)), np.array([1, 3]))


def test_a_link_puts_all_of_its_probability_on_the_picture():
    at_the_edge = fj.Map(np.float32([[1020, 760], [3, 3]]), np.log(np.float32([0.7, 0.3])))
    cells = jax.jit(fj.Link.__call__)(fj.Link(2.0, 3.0, 0.1), at_the_edge, SIZE)
    assert cells[:24].sum() == pytest.approx(1, abs=1e-5) and not cells[24:].any()


def test_a_path_is_merged_within_cells_and_ends_at_the_box():
    path = np.float32([[10, 10], [20, 25], [200, 10], [97, 65], [500, 500]])
    assert scored_part(path, (100, 70, 72, 72), SIZE).tolist() == [[20, 25], [200, 10], [97, 65]]


def test_centre_and_distance_is_the_stated_map():
    (weights,) = baselines.centre_and_distance(np.float32([[70, 100]]), SIZE)
    row, column = np.mgrid[:24, :32]
    centre = np.exp(-0.5 * (((row - 11.5) / 8) ** 2 + ((column - 15.5) / 10.7) ** 2))
    expected = centre * (1 + ((row - 3) ** 2 + (column - 2) ** 2) / 25) ** -1.5
    np.testing.assert_allclose(weights[:24], expected, rtol=1e-5)


def test_intervals_over_scenes_of_one_size_are_students():
    values = np.random.default_rng(0).normal(size=12)
    row = pooled(values, np.ones(12), "mean")
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (row["low"], row["high"]) == pytest.approx(expected)


def test_multimatch_agrees_with_the_reference_package():
    reference, rng = pytest.importorskip("multimatch_gaze"), np.random.default_rng(0)
    paths = [rng.uniform(0, 700, (rng.integers(3, 20), 2)) for _ in range(40)]

    def records(path):
        return np.rec.fromarrays([*path.T, np.ones(len(path))], names="start_x,start_y,duration")

    pairs = zip(map(records, paths[:20]), map(records, paths[20:]), strict=True)
    expected = [reference.docomparison(*pair, screensize=SIZE.tolist())[:4] for pair in pairs]
    np.testing.assert_allclose(fj.multimatch(paths[:20], paths[20:], SIZE), expected, atol=1e-9)


def test_multimatch_is_one_for_a_path_and_itself_and_undefined_for_a_short_one():
    path = np.random.default_rng(0).uniform(0, 700, (6, 2))
    same, short = fj.multimatch([path, path], [path, path[:2]], SIZE)
    assert same.tolist() == [1] * 4 and np.isnan(short).all()


@pytest.fixture
def lab(tmp_path):
    """Two pictures, two people, and the targets' boxes."""
    for name in "ab":
        Image.new("L", (128, 96), 90).save(tmp_path / f"{name}.png")
    paths = {"ann": [(64, 48), (20, 20), (100, 70)], "bo": [(64, 48), (30, 60), (60, 10)]}
    rows = [f"{i}.png,{who},{x},{y}\n" for i in "ab" for who in paths for x, y in paths[who]]
    (tmp_path / "fixations.csv").write_text("image,subject,x,y\n" + "".join(rows))
    (tmp_path / "boxes.csv").write_text("image,left,top,width,height\na.png,96,64,12,12\n")
    return tmp_path


def test_a_table_is_scored_with_its_boxes_and_split_by_person(lab):
    recordings = fj.read_recordings(lab)
    assert [scene.box for scene in recordings.scenes] == [(96, 64, 12, 12), None]
    result = fj.compare({}, recordings)
    people, uniform, _ = result.scores
    assert (people["found_2"], uniform["bits"], uniform["auc"]) == (0.5, 0, 0.5)
    found = {row["subject"]: row["found_2"] for row in result.by_person if row["model"] == "people"}
    assert found == {"ann": 1, "bo": 0}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy boxes\n\nImage;Left;Top;Width;Height\na.png;96;64;12;12\n;;;;\n",
        "height\twidth\ttop\tleft\timage\r\n12\t12\t64\t96\ta.png\r\n",
    ],
)
def test_boxes_are_read_as_spreadsheets_save_them(lab, text):
    (lab / "boxes.csv").write_text(text)
    assert fj.read_recordings(lab).scenes[0].box == (96, 64, 12, 12)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.png,1,1,0,5", "positive"),
        ("a.png,1,1,5,5\na.png,2,2,5,5", "one box"),
        ("a.png,1,1,5,5\nc.png,1,1,5,5", "c.png"),
        ("a.png,500,1,5,5", "off the picture"),
    ],
)
def test_boxes_that_cannot_be_right_are_refused(lab, rows, cause):
    (lab / "boxes.csv").write_text(f"image,left,top,width,height\n{rows}\n")
    with pytest.raises(fj.FoveaError, match=cause):
        fj.read_recordings(lab)


def test_coco_search18s_two_splits_count_each_trial_once(tmp_path):
    (tmp_path / "images/cup").mkdir(parents=True)
    Image.new("RGB", (168, 105)).save(tmp_path / "images/cup/a.jpg")
    trial = {"name": "a.jpg", "task": "cup", "condition": "present", "bbox": [10, 10, 20, 20]}
    trials = [trial | {"subject": n, "X": [84, 15 * n], "Y": [52, 20], "T": [9, 9]} for n in (1, 5)]
    for split in (1, 2):
        (tmp_path / f"split{split}.json").write_text(json.dumps(trials))
    (scene,) = fj.read_recordings(tmp_path).scenes
    assert (scene.task, scene.box, len(scene.trials)) == ("cup", (10, 10, 20, 20), 2)


def test_folds_hold_out_each_picture_once(lab):
    recordings = fj.read_recordings(lab)
    parts = [recordings.split(2, fold) for fold in (0, 1)]
    names = [[part.scenes[0].image for part in pair] for pair in parts]
    assert names[0] == names[1][::-1] and sorted(names[0]) == ["a.png", "b.png"]


@pytest.mark.slow
@pytest.mark.computes
def test_the_benchmarks_published_figures_are_reproduced(full_data):
    folder = Path(os.environ["FOVEA_DATA_DIR"], "interiors")
    if not folder.exists():
        pytest.skip("FOVEA_TEST_DATA has no interiors/")
    result = fj.compare({}, folder, others={"nnelm": folder / "published/nnelm_scanpaths.json"})
    nnelm, people, _, blind = result.scores
    names = "multimatch", "found_2", "found_4", "found_8", "found_12"
    assert [nnelm[n] for n in names] == pytest.approx([0.852, 0.236, 0.539, 0.888, 0.944], abs=1e-3)
    assert [people[n] for n in names] == pytest.approx([0.852, 0.091, 0.32, 0.578, 0.69], abs=1e-3)
    names = "bits", "auc", "nss"
    assert [blind[n] for n in names] == pytest.approx([0.960, 0.810, 1.451], abs=1e-3)
    # The benchmark does not say how it blurs the other people's fixations.
    assert [people[n] for n in names] == pytest.approx([1.444, 0.862, 1.884], abs=0.02)
    with (folder / "published/people_multimatch.csv").open() as file:
        measures = "MMvec", "MMdir", "MMlen", "MMpos"
        theirs = {
            r["Image"]: np.mean([float(r[m]) for m in measures]) for r in csv.DictReader(file)
        }
    ours = {row["image"]: row["multimatch"] for row in result.by_scene if row["model"] == "people"}
    assert np.median([abs(ours[image] - theirs[image]) for image in theirs]) < 1e-3
