"""The displays that teach zoom: pages of digits among words, and rescaled clutter."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fovea_jax as fj
from fovea_jax.stimuli.pages.displays import make_pages
from fovea_jax.stimuli.pages.typefaces import font_families
from fovea_jax.stimuli.rescaled import Rescaled


@pytest.fixture(scope="module")
def pages(digits):
    return make_pages(digits, sheets=60)


def test_every_digit_of_a_page_has_ink_in_its_box(pages, draw):
    shown, checked = draw(pages, 48), 0
    assert shown.image.min() >= 0
    assert shown.image.max() <= 1
    for image, size, positions, labels, extents, _ in zip(*shown, strict=True):
        for centre, extent in zip(positions[labels >= 0], extents[labels >= 0], strict=True):
            assert ((centre > 0) & (centre < size)).all()
            (left, top), (right, bottom) = np.int32([centre - extent / 2, centre + extent / 2 + 2])
            assert np.ptp(image[max(top, 0) : bottom, max(left, 0) : right]) > 0.015
            checked += 1
    assert checked > 60


def test_pages_come_in_both_inks_and_many_sizes(pages, draw):
    shown = draw(pages, 48)
    flat = shown.image.reshape(48, -1)
    is_dark = flat.mean(1) < np.median(flat, 1)
    assert 10 < is_dark.sum() < 42
    frames = shown.frames[shown.labels >= 0]
    assert frames.max() > 4 * frames.min()


def test_most_photographs_hold_no_digit(pages, draw):
    labels = draw(pages.replace(on_photographs=True), 48).labels
    assert 0.5 < (labels < 0).all(1).mean() < 1


def test_a_family_of_fonts_is_in_one_split_alone(tmp_path):
    for family in font_families("", "train"):
        for path in family:
            (tmp_path / path.name).symlink_to(path)
    train, test = (
        {p for f in font_families(str(tmp_path), s) for p in f} for s in ("train", "test")
    )
    assert test
    assert not train & test
    with pytest.raises(fj.FoveaError, match="too few"):
        font_families(str(tmp_path / "missing"), "train")


@pytest.mark.parametrize("octaves", [-1.0, 1.0])
def test_a_rescaled_display_keeps_its_truth(octaves, digits, draw):
    clean = fj.ClutterDisplays(
        digits, fj.DisplayConfig(noise=0, disc=False), contrast=1.0, eccentricity=10.0
    )
    shown = draw(Rescaled(clean, jnp.full(2, octaves), 28), 8)
    np.testing.assert_allclose(shown.frames, 28 * 2**octaves)
    for image, (width, height), (position,), _, (extent,), _ in zip(*shown, strict=True):
        rows, columns = np.nonzero(image[:height, :width, 0] > 0.25)
        np.testing.assert_allclose((columns.mean(), rows.mean()), position, atol=2.5 * 2**octaves)
        assert np.ptp(rows) + 1 == pytest.approx(extent[1], abs=2.5 * 2**octaves)


def test_more_targets_than_fit_are_refused(digits):
    with pytest.raises(fj.FoveaError, match="from 1 to 16 targets"):
        fj.ClutterDisplays(digits, targets=100_000).draw(jax.random.key(0))


@pytest.mark.slow
@pytest.mark.parametrize("with_what", [True, False])
def test_the_varied_stage_teaches_sizes_to_a_model_that_knew_one(with_what):
    source = Path(__file__).parent / "formats/1/belief.safetensors"
    before = fj.load_model(source)
    changes = {f"{stage}.steps": 0 for stage in ("what", "where", "plain", "borders")}
    changes |= {"zoom": True, "sheets": 20, "varied.steps": 3, "varied.batch": 2}
    changes |= {"data": "sample", "start_from": str(source), "varied_what": with_what}
    agent = fj.train(fj.override(before.config, changes)).agent
    assert abs(agent.where.sizes.kernel[...]).max() > 0
    assert (abs(agent.what.sizes.kernel[...]).max() > 0) == with_what
    np.testing.assert_array_equal(
        agent.where.whitening.matrices[...], before.agent.where.whitening.matrices[...]
    )
