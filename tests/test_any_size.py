"""The shipped model, with no flags, on the pictures that users try first."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fovea_jax as fj

INPUTS = Path(__file__).parent / "inputs"
pytestmark = pytest.mark.slow  # Each shape of picture is compiled anew.


def labels(result):
    return [target.label for target in result.targets]


def on_paper(digit, size, corner):
    """A dark MNIST digit, with a frame of `size` pixels, on a shaded page of 500 x 320."""
    ink = Image.new("L", (500, 320))
    ink.paste(Image.fromarray(digit[..., 0]).resize((size, size), Image.Resampling.BICUBIC), corner)
    return np.linspace(0.7, 0.95, 500, dtype=np.float32) * (1 - np.asarray(ink) / np.float32(300))


@pytest.mark.parametrize(
    ("name", "label"),
    [("dark-one", "1"), ("dark-nine", "9"), ("large-one", "1"), ("black-ink-on-clear", "7")],
)
def test_a_digit_of_either_ink_and_any_size_is_read(belief, name, label):
    (result,) = fj.search_images(belief, [INPUTS / f"{name}.png"])
    assert labels(result) == [label]


@pytest.mark.parametrize("options", [{}, {"cue": "7"}, {"many": True}])
def test_every_kind_of_search_finds_the_one_digit_among_words(belief, options):
    (result,) = fj.search_images(belief, [INPUTS / "seven-among-words.png"], **options)
    assert labels(result) == ["7"]
    assert (result.targets[0].x, result.targets[0].y) == pytest.approx((250, 149), abs=4)


def test_a_photograph_holds_no_digit(belief):
    coffee = pytest.importorskip("skimage.data").coffee()
    (result,) = fj.search_images(belief, [coffee], many=True)
    assert result.status == "absent"


def test_a_black_sliver_holds_no_digit(belief):
    results = fj.search_images(belief, [np.zeros((1, 8192), np.uint8), np.zeros((1, 1), np.uint8)])
    assert [result.status for result in results] == ["absent", "absent"]


@pytest.mark.parametrize("size", [22, 56, 130, 300])
def test_a_digit_is_boxed_at_any_size(belief, digits, size):
    digit, corner = digits.images[np.flatnonzero(digits.labels == 3)[0]], (170, 12)
    page = on_paper(digit, size, corner)
    rows, columns = np.nonzero(page < 0.7 * page[0])
    (result,) = fj.search_images(belief, [page])
    (target,) = result.targets
    assert target.label == "3"
    middle = (columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2
    assert (target.x, target.y) == pytest.approx(middle, abs=0.1 * size)
    extent = np.ptp(columns) + 1, np.ptp(rows) + 1
    assert (target.width, target.height) == pytest.approx(extent, rel=0.25)


def test_a_known_size_passes_over_targets_of_another(belief, digits):
    three, six = (digits.images[np.flatnonzero(digits.labels == k)[0]] for k in (3, 6))
    page = np.minimum(on_paper(three, 150, (30, 60)), on_paper(six, 30, (400, 200)))
    for size, expected in ((None, {"3", "6"}), (150, {"3"}), ((24, 40), {"6"})):
        (result,) = fj.search_images(belief, [page], many=True, target_size=size)
        assert set(labels(result)) == expected


def test_a_sensor_that_cannot_zoom_still_serves(belief, digits):
    plain = belief.replace(sensor=fj.build_retina(fill="mean"))
    (result,) = fj.search_images(plain, [on_paper(digits.images[0], 28, (60, 250))])
    assert labels(result) == [str(digits.labels[0])]
