from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.transform import warp_polar

import fovea_jax as fj
from fovea_jax.sensors.bilinear import Region, bilinear, plain_bilinear

GRID = fj.LogPolarConfig(angles=48, radii=25, min_radius=2, max_radius=32)
PLAIN = replace(GRID, antialias=False)
sample = jax.jit(fj.log_polar, static_argnames=("config", "fill"))


def smooth(height, width, channels=1, blur=3):
    noise = np.random.default_rng(0).random((height, width, channels))
    image = ndimage.gaussian_filter(noise, (blur, blur, 0))
    return ((image - image.min()) / np.ptp(image)).astype(np.float32)


def test_agrees_with_scikit_image():
    image = np.random.default_rng(0).random((61, 83, 3), np.float32)
    grid = fj.LogPolarConfig(angles=40, radii=30, max_radius=45 ** (29 / 30), antialias=False)
    theirs = warp_polar(
        image,
        (27.5, 40.25),
        radius=45,
        output_shape=(40, 30),
        scaling="log",
        channel_axis=-1,
        clip=False,
    )
    np.testing.assert_allclose(sample(image, np.float32([40.25, 27.5]), grid), theirs, atol=1e-4)


@pytest.mark.parametrize(("grid", "tolerance"), [(PLAIN, 1e-4), (GRID, 0.03)])
@pytest.mark.parametrize("shape", [(151, 173), (190, 161)])
def test_a_ramp_shows_that_it_lands_on_the_pixel_asked_for(shape, grid, tolerance):
    ramp = np.stack(np.indices(shape)[::-1], -1).astype(np.float32)
    radius, angle = 2 * 16 ** (np.arange(25) / 24), np.arange(48)[:, None] * np.pi / 24
    expected = np.stack([81.25 + radius * np.cos(angle), 77 + radius * np.sin(angle)], -1)
    np.testing.assert_allclose(
        sample(ramp, np.float32([81.25, 77]), grid), expected, atol=tolerance
    )


def test_rotation_and_scaling_become_shifts():
    image, middle = smooth(161, 161, blur=5), np.float32([80, 80])
    patch = sample(image, middle, GRID)
    clockwise = ndimage.rotate(image, -30, reshape=False)
    np.testing.assert_allclose(sample(clockwise, middle, GRID), np.roll(patch, 4, 0), atol=0.03)
    doubled = ndimage.affine_transform(image, [0.5, 0.5, 1], [40, 40, 0])
    np.testing.assert_allclose(sample(doubled, middle, GRID)[:, 6:], patch[:, :-6], atol=0.03)


@pytest.mark.parametrize("fill", [0.0, 0.7, "mean"])
def test_outside_the_image_is_the_fill(fill):
    image = smooth(9, 12, 3)
    expected = image.mean((0, 1)) if fill == "mean" else np.full(3, fill)
    patch = sample(image, np.float32([5, 4]), PLAIN, fill=fill)
    np.testing.assert_allclose(patch[:, -1], np.tile(expected, (48, 1)), atol=1e-6)


def test_the_inverse_has_no_missing_wedge():
    image, middle = smooth(71, 90, 3, blur=5), np.float32([44, 35])
    back = fj.inverse_log_polar(sample(image, middle, PLAIN), middle, PLAIN, size=(90, 71), fill=-1)
    y, x = np.indices((71, 90))
    radius = np.hypot(x - 44, y - 35)
    assert abs(back - image)[(radius >= 2) & (radius <= 32)].max() < 0.06
    assert (back[radius > 32] == -1).all()
    assert (back[radius < 2] >= 0).all()


def test_a_fine_grating_does_not_alias_in_the_periphery():
    grating = np.tile(0.5 + 0.5 * np.sin(2.1 * np.arange(200, dtype=np.float32)), (200, 1))
    outer = lambda grid: sample(grating[..., None], np.float32([100, 100]), grid)[:, -5:]  # noqa: E731
    assert outer(GRID).std() < 0.01
    assert outer(PLAIN).std() > 0.15


@pytest.mark.parametrize("grid", [PLAIN, GRID])
@pytest.mark.parametrize("middle", [(40.3, 33.6), (40.0, 34.0)])
def test_the_gradient_in_the_centre_matches_finite_differences(grid, middle):
    image = smooth(70, 81, blur=6)
    weights = smooth(48, 25, blur=4)
    score = jax.jit(lambda centre: (weights * fj.log_polar(image, centre, grid)).mean())
    middle, step = jnp.array(middle), 0.02
    gradient = jax.grad(score)(middle)
    numeric = [
        (score(middle + step * e) - score(middle - step * e)) / (2 * step) for e in jnp.eye(2)
    ]
    assert abs(gradient).min() > 1e-5
    np.testing.assert_allclose(gradient, numeric, atol=0.03 * np.linalg.norm(numeric))


def test_the_gradient_in_the_image_is_the_transpose():
    image, other, middle = smooth(40, 51, 2), smooth(40, 51, 2, blur=1), np.float32([20.5, 11])
    total = lambda image: fj.log_polar(image, middle, GRID).sum()  # noqa: E731
    assert (jax.jit(jax.grad(total))(image) * other).sum() == pytest.approx(
        float(total(other)), rel=1e-4
    )


def test_an_integer_patch_has_a_gradient_in_the_centre():
    patch = np.random.default_rng(0).integers(256, size=(PLAIN.angles, PLAIN.radii, 1), dtype="u1")
    slope = jax.jit(jax.grad(lambda c, p: fj.inverse_log_polar(p, c, PLAIN, size=(9, 9)).sum()))
    middle = jnp.array([4.2, 3.7])
    np.testing.assert_allclose(
        slope(middle, patch), slope(middle, patch / np.float32(255)), rtol=1e-5
    )


def test_gradients_are_finite_at_radius_zero():
    image, middle = smooth(21, 21), jnp.array([10.0, 10.0])
    tiny = replace(PLAIN, min_radius=1e-12)
    assert np.isfinite(jax.grad(lambda c: sample(image, c, tiny).sum())(middle)).all()
    inverse = partial(
        fj.inverse_log_polar, sample(image, middle, PLAIN), config=PLAIN, size=(21, 21)
    )
    assert np.isfinite(jax.jit(jax.grad(lambda c: inverse(c).sum()))(middle)).all()


def test_a_grid_that_grows_with_the_image_gives_the_same_patch():
    grid, image = replace(GRID, image_side=80), smooth(80, 80)
    large = np.asarray(jax.image.resize(image, (320, 320, 1), "cubic"))
    small_patch = sample(image, np.float32([39.5, 39.5]), grid)
    np.testing.assert_allclose(
        sample(large, np.float32([159.5, 159.5]), grid), small_patch, atol=0.03
    )


@pytest.mark.parametrize("form", [np.asarray, jnp.asarray, lambda picture: picture])
def test_a_centre_never_takes_an_integer_images_type(form):
    with Image.open(Path(__file__).parent / "inputs/square.png") as square:
        patch = fj.log_polar(form(square), (500, 300), PLAIN)
    np.testing.assert_allclose(patch[:, 0], 1, atol=1e-6)


@pytest.mark.parametrize(("dtype", "x"), [(jnp.float16, 2101), (jnp.bfloat16, 1003)])
def test_a_centre_never_takes_a_half_precision_images_type(dtype, x):
    line = jnp.zeros((9, 2200, 1), dtype).at[:, x].set(1)
    patch = sample(line, (x, 4), replace(PLAIN, min_radius=0.01))
    assert patch[:, 0].min() == pytest.approx(0.99, abs=1e-3)


def test_a_half_precision_gaze_still_names_every_pixel_of_a_map():
    config, values = fj.RetinaConfig(), np.random.default_rng(0).random((9, 600), np.float32)
    project = jax.jit(partial(fj.to_colliculus, config, values))
    gaze = np.array([4, 4])
    np.testing.assert_array_equal(project(gaze.astype(jnp.bfloat16)), project(gaze))


def test_a_patch_from_another_grid_is_refused():
    with pytest.raises(fj.FoveaError, match="48 angles and 25 radii"):
        fj.inverse_log_polar(np.zeros((25, 48)), (4, 4), PLAIN, size=(9, 9))


def test_fast_interpolation_and_its_gradients_equal_the_plain_form():
    image = jnp.asarray(smooth(7, 9, 2, blur=0))
    x, y = np.random.default_rng(0).uniform(-2, 10, (2, 200)).astype(np.float32)

    def fast(image, x, y):
        after_five_others = jnp.concatenate([jnp.ones((5, 2)), image.reshape(-1, 2)])
        return bilinear(after_five_others, x, y, Region(5, 9, 7))

    def value_and_gradients(interpolate):
        value, pull_back = jax.vjp(interpolate, image, x, y)
        return value, *pull_back(jnp.cos(value))

    ours, plain = (jax.jit(partial(value_and_gradients, f))() for f in (fast, plain_bilinear))
    for one, other in zip(ours, plain, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)
