"""Reading the examples that `photo` is to seek."""

import numpy as np
import pytest
from PIL import Image

import fovea_jax as fj
from fovea_jax.data.examples import read_examples

NOISE = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)


def sizes(examples):
    return [(label, cutout.colours.size) for label, cutout in read_examples(examples)]


def test_labels_come_from_stems_and_pictures_in_memory_share_one(tmp_path):
    (tmp_path / "cats").mkdir()
    for name in ("cup.png", "cats/a.png", "cats/b.jpg"):
        Image.fromarray(NOISE).save(tmp_path / name)
    examples = [tmp_path / "cup.png", f"{tmp_path}/cats/", NOISE, Image.fromarray(NOISE[..., 0])]
    assert [label for label, _ in sizes(examples)] == ["cup", "cats", "cats", "example", "example"]
    assert sizes({"dog": [NOISE, NOISE]}) == [("dog", (60, 40))] * 2


def test_a_box_and_transparency_give_the_same_crop(tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "a.png")
    alpha = np.zeros((40, 60, 1), np.uint8)
    alpha[5:25, 10:40] = 255
    forms = (
        f"{tmp_path}/a.png@10,5,40,25",
        fj.Example(NOISE, box=(10, 5, 40, 25)),
        np.dstack([NOISE, alpha]),
    )
    for _, cutout in read_examples(forms):
        np.testing.assert_array_equal(cutout.colours, NOISE[5:25, 10:40])


def test_a_large_example_is_kept_small():
    assert sizes(np.tile(NOISE, (20, 20, 1))) == [("example", (400, 267))]


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (np.full((40, 40, 3), (200, 30, 30), np.uint8), "blank"),
        (np.dstack([NOISE, np.zeros((40, 60), np.uint8)]), "wholly transparent"),
        (NOISE[:5], "only 60 x 5 pixels"),
        (fj.Example(NOISE, box=(0, 0, 61, 40)), "within 60 x 40"),
        (fj.Example(NOISE, box=(1, 2)), "four numbers"),
        (fj.Example([], "cats"), "no pictures of 'cats'"),
        ("missing.png", "no example missing.png"),
    ],
)
def test_useless_examples_are_refused(example, message):
    with pytest.raises(fj.FoveaError, match=message):
        sizes([example])


def test_an_unreadable_example_is_named(tmp_path):
    (tmp_path / "cup.jpg").write_text("not a picture")
    with pytest.raises(fj.FoveaError, match=r"Cannot use .*cup\.jpg as an example"):
        sizes(tmp_path / "cup.jpg")
