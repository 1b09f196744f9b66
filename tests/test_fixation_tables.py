"""Recorded fixations, as people and eye trackers save them."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fovea_jax as fj

INPUTS = Path(__file__).parent / "inputs"
TWO_PEOPLE = [("p01", [[100, 45], [158, 30]]), ("p02", [[99, 44], [161, 24]])]
ROWS = [(name, number, x, y) for name, path in TWO_PEOPLE for number, (x, y) in enumerate(path, 1)]


@pytest.fixture
def read(tmp_path):
    """`read(rows)` saves a table beside a picture of 200 x 90, and reads it."""
    Image.new("L", (200, 90)).save(tmp_path / "scene.png")

    def read(rows, separator=",", encoding="utf-8", **settings):
        if not isinstance(rows, str):
            rows = "\r\n".join(separator.join(map(str, row)) for row in rows)
        (tmp_path / "f.csv").write_bytes(rows.encode(encoding))
        return fj.read_scanpaths(tmp_path / "f.csv", **settings)

    return read


def people(paths):
    return [(path.subject, path.gazes.round(6).tolist()) for path in paths]


@pytest.mark.parametrize("name", ["vendor-headers", "half-renamed"])
def test_makers_names_keep_two_people_apart(name):
    assert people(fj.read_scanpaths(INPUTS / f"fixations-{name}.tsv")) == TWO_PEOPLE


@pytest.mark.parametrize(
    "name", ["Participant", "observer", "Subject ID", "subj_nr", "PID", "RECORDING_SESSION_LABEL"]
)
def test_usual_names_for_people(read, name):
    rows = [(name, "Stimulus", "X [px]", "Y [px]"), *((s, "a", x, y) for s, _, x, y in ROWS)]
    assert people(read(rows)) == TWO_PEOPLE


def test_an_unknown_column_that_may_name_people_must_be_named(read):
    rows = [("Wer", "image", "x", "y"), *((s, "a", x, y) for s, _, x, y in ROWS)]
    with pytest.raises(fj.FoveaError, match="--columns subject='Wer'"):
        read(rows)
    assert people(read(rows, columns=["subject=Wer"])) == TWO_PEOPLE
    pupils = [("pupil", "image", "x", "y"), *((x, "a", x, y) for _, _, x, y in ROWS)]
    assert len(read(pupils)) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,x,y,fixation\na,5,5,1\na,9,9,2\na,5,5,1\na,8,8,2", "row 4 repeats"),
        ("image,x,y,fixation\na,5,5,1\na,6,5,1\na,9,9,2\na,8,8,2", "row 3 repeats"),
        ("image,x,y,onset\na,5,5,0\na,9,9,200\na,5,5,0", "row 4 goes back in time"),
        ("image,x,y\na,5,5\nb,9,9\na,5,5", "row 4 returns to a"),
        ("subject,image,x,y\np1,a,5,5\n,a,9,9\np2,a,5,5\n,a,8,8", "row 3 has no subject"),
        ("task,image,x,y\ncup,a,5,5\n,a,9,9", "row 3 has no task"),
        ("image,x,y\na,5,5\n,9,9", "row 3 names no image"),
        ("image,x,y,X\na,5,5,6", "appears twice"),
        ('image,x,y,note\na,5,5,"tired\na,9,9,\na,8,8,', "a quote opens after row 1"),
        ("session,wer,image,x,y\n1,A,a,5,5\n1,A,a,9,9\n1,B,a,5,5\n1,B,a,8,8", "subject='wer'"),
        ("x,y\n5,5", "--image FILE"),
        ("image,across,down\na,5,5", "--columns x=NAME y=NAME"),
        ("image,RIGHT_GAZE_X,RIGHT_GAZE_Y\na,5,5", "RIGHT_FIX_INDEX"),
        ("image,x,y\na,5,five", "row 2: y must be a number"),
        ("image,x,y\na,.,.", "no fixations.*no position: 1"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(fj.FoveaError, match=cause):
        read(text)


def test_totals_are_dropped_and_subject_2_0_is_subject_2(read, caplog):
    text = "subject,image,x,y,task\n2,a,5,5,7.0\n2.0,a,9,9,7\n2 Total,,14,14,\n02,a,6,6,7\n"
    paths = read(text + "Grand Total,a,20,20,\n,TOTAL,20,20,")
    assert people(paths) == [("2", [[5, 5], [9, 9]]), ("02", [[6, 6]])]
    assert paths[0].task == "7"
    assert "rows of totals: 3" in caplog.text


def test_a_lost_fixation_is_counted_and_a_lost_duration_is_unknown(caplog):
    (path,) = fj.read_scanpaths(INPUTS / "fixations-missing-dot.tsv")
    assert path.gazes.tolist() == [[100, 45], [158, 30], [161, 24]]
    np.testing.assert_equal(path.durations, [210, 190, np.nan])
    assert "1 scanpath(s) of 1 subject(s), with 3 fixations" in caplog.text
    assert "fixations with no position: 1" in caplog.text


def test_a_row_for_each_sample_gives_a_row_for_each_fixation(caplog):
    with caplog.at_level(logging.INFO, "fovea_jax"):
        (path,) = fj.read_scanpaths(INPUTS / "fixations-row-per-sample.csv")
    assert path.gazes.tolist() == [[100, 45], [158, 30], [161, 24]]
    assert "Nothing was dropped" in caplog.text


@pytest.mark.parametrize(
    ("name", "cause", "settings"),
    [
        ("as-fractions", "--fractions", {"fractions": True, "origin": "bottom-left"}),
        ("from-centre", "6 of 7 .* --origin", {"origin": "centre"}),
    ],
)
def test_other_coordinates_are_refused_until_they_are_named(name, cause, settings):
    with pytest.raises(fj.FoveaError, match=cause):
        fj.read_scanpaths(INPUTS / f"fixations-{name}.csv")
    (path,) = fj.read_scanpaths(INPUTS / f"fixations-{name}.csv", **settings)
    (right,) = fj.read_scanpaths(INPUTS / "fixations-right.csv")
    np.testing.assert_allclose(path.gazes, right.gazes, atol=0.01)


@pytest.mark.parametrize(
    ("position", "settings"),
    [
        ((-60, 25), {"origin": "centre-up"}),
        ((440, 275), {"screen": (1000, 600), "shown": "unscaled"}),
        ((200, 175), {"screen": (1000, 600), "shown": "fitted"}),
        ((200, 200), {"screen": (1000, 900), "shown": "stretched"}),
        ((90, 70), {"picture_box": (10, 30, 400, 180)}),
        (
            (-410, 230),
            {"picture_box": (10, 30, 400, 180), "screen": (1000, 600), "origin": "centre-up"},
        ),
        ((0.2, 175 / 600), {"screen": (1000, 600), "shown": "fitted", "fractions": True}),
    ],
)
def test_each_way_to_place_a_picture_leads_to_the_same_pixel(read, position, settings):
    (path,) = read([("image", "x", "y"), ("scene.png", *position)], **settings)
    np.testing.assert_allclose(path.gazes, [[40, 20]])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"screen": (1000, 600)}, "Say how it was shown"),
        ({"screen": (0, 600)}, "positive width"),
        ({"shown": "fitted"}, "goes with --screen"),
        ({"picture_box": (0, 0, 9, 9), "origin": "centre"}, "Give its size too"),
        ({"origin": "middle"}, "--origin must be one of"),
        ({"columns": ["who"]}, "ROLE=NAME"),
        ({"columns": {"subject": "who"}}, "no column 'who'"),
        ({"image": "b.png"}, "names its own"),
    ],
)
def test_settings_that_do_not_fit_are_refused(read, settings, cause):
    with pytest.raises(fj.FoveaError, match=cause):
        read("image,x,y\nscene.png,5,5", **settings)


def test_coco_search18_with_spare_durations_on_a_padded_screen(tmp_path, caplog):
    item = {"name": "a.jpg", "subject": 2.0, "task": "cup", "bbox": [140, 0, 700, 525]}
    item |= {"X": [840, 140], "Y": [525, 0], "T": [200, 100, 50]}
    (tmp_path / "f.json").write_text(json.dumps([item]))
    pictures = {"a.jpg": np.zeros((480, 640))}
    (path,) = fj.read_scanpaths(
        tmp_path / "f.json", pictures=pictures, screen=(1680, 1050), shown="fitted"
    )
    assert people([path]) == [("2", [[320, 240], [0, 0]])]
    assert (path.durations.tolist(), path.box) == ([200, 100], pytest.approx((0, 0, 320, 240)))
    assert "durations with no fixation: 1" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_eyelink_fixation_report(read, encoding):
    header = "RECORDING_SESSION_LABEL TRIAL_INDEX picture CURRENT_FIX_INDEX CURRENT_FIX_X "
    header += "CURRENT_FIX_Y CURRENT_FIX_DURATION NEXT_SAC_AMPLITUDE"
    rows = [(s, 1, "scene.png", n, f"{x},00", f"{y},00", 200 + n, ".") for s, n, x, y in ROWS]
    paths = read([header.split(), *rows], "\t", encoding)
    assert (people(paths), paths[0].durations.tolist()) == (TWO_PEOPLE, [201, 202])


def test_an_eyelink_sample_report_of_either_eye(read):
    header = "RECORDING_SESSION_LABEL TRIAL_INDEX TIMESTAMP LEFT_FIX_INDEX LEFT_GAZE_X LEFT_GAZE_Y "
    rows = [(header + "RIGHT_FIX_INDEX RIGHT_GAZE_X RIGHT_GAZE_Y").split()]
    for subject, number, x, y in ROWS:
        samples = [(number, x - 1, y), (number, x, y), (number, x + 1, y), (".", 5, 5)]
        for step, sample in enumerate(samples):
            eyes = (*sample, *"...") if subject == "p01" else (*"...", *sample)
            rows.append((subject, 1, 100 * number + 2 * step, *eyes))
    paths = read(rows, "\t", image="scene.png")
    assert (people(paths), paths[0].durations.tolist()) == (TWO_PEOPLE, [6, 6])


@pytest.mark.parametrize("unit", ["", " [DACS px]", " (MCSnorm)"])
def test_a_tobii_data_export_with_the_picture_scaled_on_the_screen(read, unit, caplog):
    header = ["Participant name", "Recording name", "Presented Media name", "Eye movement type"]
    header += ["Eye movement type index", "Gaze event duration [ms]"]
    header += [f"Fixation point X{unit}", f"Fixation point Y{unit}"]
    header += [f"Presented Media position {axis} [DACS px]" for axis in "XY"]
    rows = [[*header, "Presented Media width [px]", "Presented Media height [px]"]]
    for subject, number, x, y in ROWS:
        start, box = (subject, f"Recording {subject}"), (760, 450, 400, 180)
        point = (x / 200, y / 90) if "norm" in unit else (760 + 2 * x, 450 + 2 * y)
        if number == 1:
            rows.append((*start, "", "Fixation", 1, 900, 960, 540))
        rows += [(*start, "scene.png", "Fixation", number + 1, 250, *point, *box)] * 3
        rows += [(*start, "scene.png", "Saccade", number + 1, 30, "", "", *box)]
    assert people(read(rows, "\t", "utf-8-sig")) == TWO_PEOPLE
    assert "rows with no picture: 2; rows outside fixations: 4" in caplog.text


def test_tobii_shows_a_picture_twice_with_no_trial_column(read):
    rows = [("Presented Media name", "Fixation point X [MCS px]", "Fixation point Y [MCS px]")]
    rows += [("a", 5, 5), ("a", 5, 5), ("a", 9, 9), ("b", 7, 7), ("a", 6, 6)]
    assert [len(path.gazes) for path in read(rows, "\t")] == [2, 1, 1]


def test_pupil_core_counts_fractions_from_the_bottom_left(read):
    header = "world_index fixation_id start_timestamp duration norm_pos_x norm_pos_y on_surf"
    rows = [(0, 4, 9.1, 120, 0.19, 0.8), (1, 4, 9.1, 120, 0.21, 0.8), (5, 5, 9.4, 80, 0.5, 0.1)]
    (path,) = read([header.split(), *((*row, True) for row in rows)], image="scene.png")
    np.testing.assert_allclose(path.gazes, [[40, 18], [100, 81]])
    assert path.durations.tolist() == [120, 80]


@pytest.mark.parametrize(("unit", "width", "height"), [("px", 1, 1), ("normalized", 200, 90)])
def test_pupil_cloud_counts_from_the_top_left(read, unit, width, height):
    header = ["section id", "recording id", "fixation id", "start timestamp [ns]", "duration [ms]"]
    header += [f"fixation x [{unit}]", f"fixation y [{unit}]"]
    rows = [("s", s, n, 17 * 10**17 + n, 200, x / width, y / height) for s, n, x, y in ROWS]
    assert people(read([header, *rows], image="scene.png")) == TWO_PEOPLE


def test_durations_in_seconds_become_milliseconds(read):
    (path,) = read("image,x,y,duration (s)\na,5,5,0.25")
    assert path.durations.tolist() == [250]
