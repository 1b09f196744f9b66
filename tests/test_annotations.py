"""COCO, Pascal VOC and YOLO annotations in, and COCO detections out."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fovea_jax as fj
from fovea_jax.data.scenes import read_marks
from fovea_jax.evaluation.pictures import Result, Target

# In a picture of 80 x 60, the cat fills columns 10 to 29 and rows 20 to 49.
CENTRE = [19.5, 34.5]
COCO = {
    "images": [
        {"id": 9, "file_name": "a.png", "width": 80, "height": 60},
        {"id": 4, "file_name": "b.png", "width": 80, "height": 60},
    ],
    "categories": [{"id": 17, "name": "cat"}],
    "annotations": [
        {"image_id": 9, "category_id": 17, "bbox": [10, 20, 20, 30], "iscrowd": 0},
        {"image_id": 9, "category_id": 17, "bbox": [0, 0, 80, 60], "iscrowd": 1},
    ],
}
BOX = "<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>30</xmax><ymax>50</ymax></bndbox>"
VOC = (
    "<annotation><filename>old.jpg</filename><size><width>80</width><height>60</height></size>"
    f"<object><name>cat</name><part><name>head</name>{BOX.replace('30', '12')}</part>{BOX}</object>"
    "</annotation>"
)
YOLO = f"1 0.25 {35 / 60} 0.25 0.5\n\n"
OUTLINE = f"1 0.125 {20 / 60} 0.375 {20 / 60} 0.375 {50 / 60}"
FORMS = {
    "coco": ("{}/annotations/instances_val.json", "val", {"annotations/instances_val.json": COCO}),
    "coco, flat": ("{}/notes.json", ".", {"notes.json": COCO}),
    "voc": (
        "voc:{}",
        "JPEGImages",
        {"Annotations/a.xml": VOC, "Annotations/b.xml": "<annotation/>"},
    ),
    "yolo": ("yolo:{}", "images/val", {"labels/val/a.txt": YOLO, "data.yaml": "names: [dog, cat]"}),
    "yolo, flat": ("yolo:{}", ".", {"a.txt": OUTLINE, "b.txt": "", "classes.txt": "dog\ncat\n"}),
}


def written(folder, form, old="", new=""):
    name, pictures, files = FORMS[form]
    (folder / pictures).mkdir(parents=True, exist_ok=True)
    for picture in ("a.png", "b.png"):
        Image.new("L", (80, 60)).save(folder / pictures / picture)
    for file, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text.replace(old, new))
    return name.format(folder)


def loaded(name):
    return fj.load_data(fj.override(fj.preset("quick"), {"data": name}), "all")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_scenes(form, tmp_path):
    scenes = loaded(written(tmp_path, form))
    assert (scenes.classes, scenes.labels.tolist()) == (("cat",), [[0], [-1]])
    np.testing.assert_allclose(scenes.positions[0, 0], CENTRE, atol=1e-4)


@pytest.mark.parametrize(
    ("form", "old", "new", "message"),
    [
        ("coco", '"categories"', '"kinds"', "not a COCO file"),
        ("coco", "}]}", "", "not a COCO file"),
        ("coco", "a.png", "c.png", "no picture 'c.png'"),
        ("coco", '"width": 80', '"width": 160', "neither resized nor turned"),
        ("coco", "[10, 20", "[NaN, 20", "outside"),
        ("voc", "</annotation>", "", "not a Pascal VOC"),
        ("voc", "<xmin>11</xmin>", "", "not a Pascal VOC"),
        ("voc", "cat", "", "has no label"),
        ("yolo", "1 0.25", "1 20", "from 0 to 1"),
        ("yolo", "1 0.25", "2 0.25", "class 2 is not in"),
        ("yolo", " 0.5\n", "\n", "row 1 must be"),
        ("yolo", "1 0.25", "cat 0.25", "not YOLO's rows"),
    ],
)
def test_faulty_annotations_are_refused(form, old, new, message, tmp_path):
    with pytest.raises(fj.FoveaError, match=message):
        loaded(written(tmp_path, form, old, new))


@pytest.mark.parametrize("form", ["coco", "voc", "yolo"])
def test_a_bare_folder_is_told_how_to_be_named(form, tmp_path):
    name = written(tmp_path, form)
    with pytest.raises(fj.FoveaError) as caught:
        loaded(str(tmp_path))
    assert f"--data {name}" in str(caught.value)


@pytest.mark.parametrize(
    ("name", "pictures", "label"),
    [("{}/coco/annotations/instances_train2017.json", 50, "person"), ("voc:{}/bccd", 80, "WBC")],
)
def test_real_files_are_read(name, pictures, label):
    folder = os.environ.get("FOVEA_TEST_DATA", "")
    if not (folder and Path(folder, "bccd").is_dir()):
        pytest.skip("FOVEA_TEST_DATA does not hold coco/ and bccd/.")
    marks = read_marks(name.format(folder))
    assert len(marks) == pictures
    assert label in {mark.label for targets in marks.values() for mark in targets}


def results(folder):
    cat = Target("Cat", 0.75, *CENTRE, 20.0, 30.0)
    return [
        Result(str(folder / "a.png"), 0, "found", (cat,)),
        Result(str(folder / "b.png"), 0, "absent"),
    ]


def test_detections_take_the_numbers_of_the_annotations(tmp_path):
    annotations, out = written(tmp_path, "coco, flat"), tmp_path / "found.json"
    fj.write_detections(results(tmp_path), out, annotations=annotations)
    expected = {"image_id": 9, "category_id": 17, "bbox": [10, 20, 20, 30], "score": 0.75}
    assert json.loads(out.read_text()) == [expected]
    with pytest.raises(fj.FoveaError, match="would replace"):
        fj.write_detections(results(tmp_path), annotations, annotations=annotations)
    with pytest.raises(fj.FoveaError, match="no category 'Cat'"):
        others = written(tmp_path, "coco, flat", '"cat"', '"dog"')
        fj.write_detections(results(tmp_path), out, annotations=others)


def test_detections_on_their_own_can_be_read_as_annotations(tmp_path):
    written(tmp_path, "coco, flat")
    fj.write_detections(results(tmp_path), tmp_path / "found.json")
    scenes = loaded(str(tmp_path / "found.json"))
    assert (scenes.positions[0, 0].tolist(), scenes.labels.tolist()) == (CENTRE, [[0], [-1]])
