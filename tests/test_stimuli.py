import itertools

import jax
import numpy as np
import pytest

import fovea_jax as fj
from fovea_jax.stimuli.clutter import clutter


def test_statistics_match_the_authors_displays(digits, draw):
    images = draw(fj.ClutterDisplays(digits, contrast=0.7), 600).image[..., 0]
    power = (abs(np.fft.fft2(images - 0.5)) ** 2).mean(0)
    f = np.hypot(*np.meshgrid(np.fft.fftfreq(128), np.fft.fftfreq(128)))
    edges = itertools.pairwise([0.01, 0.03, 0.06, 0.12, 0.24, 0.5])
    bands = [power[(f >= low) & (f < high)].sum() / power.sum() for low, high in edges]
    np.testing.assert_allclose(bands, [0.018, 0.134, 0.454, 0.302, 0.047], atol=0.005)
    np.testing.assert_allclose([images.mean(), images.std()], [0.502, 0.121], atol=0.005)
    assert images.min() >= 0
    assert images.max() <= 1
    assert (images[:, :15, :15] == 0.5).all()


@pytest.mark.parametrize(("longest_by_matrix", "impl"), [(0, None), (100, None), (100, "rbg")])
@pytest.mark.parametrize(("width", "height"), [(32, 24), (21, 33)])
def test_clutter_is_filtered_gaussian_noise(width, height, longest_by_matrix, impl, monkeypatch):
    monkeypatch.setattr("fovea_jax.stimuli.clutter.LONGEST_BY_MATRIX", longest_by_matrix)
    config = fj.DisplayConfig(width=width, height=height, disc=False, frequency=0.2, bandwidth=0.3)
    keys = jax.random.split(jax.random.key(0, impl=impl), 3000)
    fields = np.asarray(jax.jit(jax.vmap(lambda key: clutter(key, config)))(keys))
    np.testing.assert_allclose(abs(fields).max((1, 2)), 0.5, rtol=1e-5)
    f = np.hypot(*np.meshgrid(np.fft.fftfreq(width), np.fft.fftfreq(height))).ravel()[1:]
    envelope = np.exp(-0.5 * (np.log(f / 0.2) / np.log(0.5 / 0.2)) ** 2) / f
    power = (abs(np.fft.fft2(fields)) ** 2).reshape(len(keys), -1)[:, 1:] / envelope**2
    np.testing.assert_allclose(power.mean(0), power.mean(), rtol=0.12)
    # A Gaussian field's power at one frequency is exponential, and no pixel is special.
    assert power.std() == pytest.approx(power.mean(), rel=0.05)
    np.testing.assert_allclose(fields.var(0), fields.var(), rtol=0.12)


@pytest.mark.parametrize("mixing", ["opaque", "transparent"])
def test_the_digit_lies_where_the_truth_says(mixing, digits):
    config = fj.DisplayConfig(width=90, height=57, disc=False, noise=0, mixing=mixing)
    display = jax.jit(fj.ClutterDisplays.draw)(
        fj.ClutterDisplays(digits, config), jax.random.key(3), 7
    )
    x, y = np.asarray(display.positions[0], int)
    digit = digits.images[7] / digits.images[7].max()
    expected = np.zeros((57, 90, 1))
    expected[y - 14 : y + 14, x - 14 : x + 14] = np.maximum(2 * digit - 1, 0)
    np.testing.assert_allclose(display.image, expected, atol=1e-5)
    assert display.labels[0] == digits.labels[7]


def test_opaque_ink_hides_the_clutter_and_transparent_ink_does_not(draw):
    white = fj.Dataset(np.full((1, 28, 28, 1), 255, np.uint8), np.zeros(1, np.int32), ("white",))
    spreads = []
    for mixing in ("opaque", "transparent"):
        source = fj.ClutterDisplays(white, fj.DisplayConfig(mixing=mixing), 1.0, eccentricity=0.0)
        spreads.append(draw(source, 1).image[0, 50:78, 50:78].std())
    assert spreads[0] < 1e-6 < 0.03 < spreads[1]


def test_offsets_are_truncated_and_isotropic(digits, draw):
    offsets = draw(fj.ClutterDisplays(digits, eccentricity=31.11), 600).positions[:, 0] - 64
    radii = np.hypot(*offsets.T)
    assert (offsets == np.round(offsets)).all()
    assert 31.11 - 2**0.5 < radii.min() < radii.max() <= 31.11
    assert abs(offsets.mean(0)).max() < 3


def test_several_targets_keep_apart_and_some_may_be_absent(digits, draw):
    displays = draw(fj.ClutterDisplays(digits, targets=3, absent=0.25), 200)
    gaps = np.linalg.norm(displays.positions - np.roll(displays.positions, 1, 1), axis=-1)
    assert gaps.min() >= 28
    assert 0.19 < (displays.labels < 0).mean() < 0.31


def test_targets_can_be_moved_to_the_borders(digits, draw):
    config = fj.DisplayConfig(width=90, height=57, disc=False)
    positions = draw(fj.ClutterDisplays(digits, config, at_borders=1.0), 40).positions[:, 0]
    assert set(map(tuple, positions)) == set(itertools.product((14, 90 - 14), (14, 57 - 14)))


def test_a_quarter_turn_is_exact(digits):
    source = fj.PlacedPictures(digits, angle=(90.0, 90.0))
    image = jax.jit(fj.PlacedPictures.draw)(source, jax.random.key(0), 3).image
    np.testing.assert_allclose(image, np.rot90(digits.images[3] / 255), atol=1e-4)


def test_scaling_by_two_quadruples_the_ink(digits):
    source = fj.PlacedPictures(digits, fj.PlacementConfig(side=56), scale=(2.0, 2.0))
    image = jax.jit(fj.PlacedPictures.draw)(source, jax.random.key(0), 3).image
    assert image.sum() == pytest.approx(4 * digits.images[3].sum() / 255, rel=0.01)


@pytest.mark.parametrize(("side", "fragments"), [(60, 0), (60, 4), (100, 8)])
def test_cluttered_digits_hold_the_digit_and_their_fragments(side, fragments, draw):
    grey = fj.Dataset(np.full((1, 28, 28, 1), 20, np.uint8), np.zeros(1, np.int32), ("grey",))
    config = fj.PlacementConfig(side=side, translate=True, fragments=fragments)
    displays = draw(fj.PlacedPictures(grey, config), 200)
    np.testing.assert_allclose(displays.image.sum((1, 2, 3)) * 255 / 20, 784 + 64 * fragments, 1e-3)
    corners = (displays.positions[:, 0] - 13.5).astype(int)
    assert (corners.min(), corners.max()) == (0, side - 28)
    for image, (x, y) in zip(displays.image, corners, strict=True):
        assert image[y : y + 28, x : x + 28].min() > 0
