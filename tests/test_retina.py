import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracles import dense_features
from scipy import ndimage

import fovea_jax as fj
from fovea_jax.geometry import site_offsets
from fovea_jax.sensors.pyramid import MARGIN, build_scene


@jax.jit
def glimpses(sensor, images, gazes):
    return jax.vmap(lambda image, gaze: sensor.look(sensor.prepare(image), gaze))(images, gazes)


def error_by_ring(ours, theirs):
    return np.sqrt(((ours - theirs) ** 2).sum((0, 2, 3, 4)) / (theirs**2).sum((0, 2, 3, 4)))


def test_agrees_with_the_authors_features(reference):
    stored = np.load(reference / "authors_displays.npz")
    images = stored["images"].astype(np.float32)[..., None]
    gazes = np.full((len(images), 2), 64.0)
    ours = np.asarray(glimpses(fj.build_retina(), images, gazes).features[..., 0], float)
    theirs = stored["features"].transpose(0, 3, 2, 1, 4).astype(float)
    a, b = ((x - x.mean(0)) / x.std(0) for x in (ours, theirs))
    worst = (a * b).mean(0).min((1, 2, 3))
    assert worst[:9].min() >= 0.995
    assert worst[9] >= 0.88
    gain = (ours * theirs)[:, :9].sum() / (ours**2)[:, :9].sum()
    assert error_by_ring(gain * ours, theirs)[:9].max() < 0.05


@pytest.mark.parametrize(
    ("retina", "size"),
    [
        (fj.RetinaConfig(), (128, 128)),
        (
            fj.RetinaConfig(rings=5, azimuths=7, orientations=3, inner_radius=4, ratio=1.8),
            (275, 61),
        ),
        (fj.RetinaConfig(rings=4, azimuths=10, ratio=2.2, orientation_bandwidth=25), (45, 83)),
    ],
)
def test_agrees_with_the_formulas_at_any_gaze(retina, size, digits, draw):
    config = fj.DisplayConfig(width=size[0], height=size[1], disc=size[0] == size[1])
    images = draw(fj.ClutterDisplays(digits, config), 24).image
    gazes = np.random.default_rng(0).integers(0, size, (24, 2)).astype(np.float32)
    gazes[:3] = [(0, 0), (size[0] - 1, 3), (size[0] // 2, size[1] - 1)]
    azimuths = [0, retina.azimuths // 3, retina.azimuths - 2]
    ours = glimpses(fj.build_retina(retina), images, gazes).features[..., 0][:, :, azimuths]
    exact = dense_features(images[..., 0], gazes, retina, azimuths=azimuths, side=size[0] + 160)
    assert error_by_ring(np.asarray(ours), exact).max() < 0.02


@pytest.mark.parametrize("gaze", [(0, 0), (20.4, 9.6), (36, 22), (-30, 5), (500, 500)])
def test_the_fovea_is_a_crop_with_the_fill_outside(gaze):
    image = np.random.default_rng(0).random((23, 37, 3), np.float32)
    glimpse = glimpses(fj.build_retina(fill=0.25), image[None], np.float32([gaze]))
    x, y = np.round(gaze).astype(int) + 600 - 14
    padded = np.pad(image, ((600, 600), (600, 600), (0, 0)), constant_values=0.25)
    np.testing.assert_allclose(glimpse.fovea[0], padded[y : y + 28, x : x + 28], atol=1e-6)
    np.testing.assert_array_equal(glimpse.gaze[0], np.round(gaze))


def test_padding_is_never_seen():
    retina, rng = fj.build_retina(fill="mean"), np.random.default_rng(0)
    canvas, gaze = rng.random((128, 300, 1), np.float32), jnp.array([70.0, 41.0])
    look = jax.jit(lambda retina, *scene: retina.look(retina.prepare(*scene), gaze))
    padded, alone = look(retina, canvas, jnp.array([90, 51])), look(retina, canvas[:51, :90])
    np.testing.assert_allclose(padded.fovea, alone.fovea, atol=1e-5)
    np.testing.assert_allclose(padded.features, alone.features, atol=1e-3)


def test_colour_channels_are_filtered_apart():
    image, gaze = np.random.default_rng(0).random((40, 50, 3), np.float32), np.float32([[9, 30]])
    together = glimpses(fj.build_retina(), image[None], gaze).features
    alone = glimpses(fj.build_retina(), image[None, ..., 2:], gaze).features
    np.testing.assert_allclose(together[..., 2:], alone, atol=1e-5)


@pytest.mark.parametrize("shape", [(97, 120), (301, 530)])
def test_pyramid_levels_sample_a_smooth_image_where_they_claim_to(shape):
    y, x = np.indices(shape)
    image = np.exp(-((x - 57.0) ** 2 + (y - 45.0) ** 2) / 200).astype(np.float32)
    scene = jax.jit(lambda image: build_scene(image, depth=3, fill=0.0))(image[..., None])
    for level in (1, 2):
        expected = image[:: 2**level, :: 2**level]
        inside = scene.levels[level][0, MARGIN:-MARGIN, MARGIN:-MARGIN]
        np.testing.assert_allclose(inside, expected, atol=5e-3)


@pytest.mark.slow
def test_reconstruction_explains_the_features_and_is_sharpest_near_the_gaze(digits, draw):
    retina, gaze = fj.build_retina(), np.float32([[50, 70]])
    image = draw(fj.ClutterDisplays(digits), 1).image
    glimpse = jax.tree.map(lambda leaf: leaf[0], glimpses(retina, image, gaze))
    rebuilt = jax.jit(fj.reconstruct, static_argnames="size")(retina, glimpse, size=(128, 128))
    again = glimpses(retina, rebuilt[None], gaze).features
    assert np.linalg.norm(again - glimpse.features) < 0.1 * np.linalg.norm(glimpse.features)
    near, far = np.s_[62:78, 42:58, 0], np.s_[50:90, 90:110, 0]
    close, distant = (
        np.corrcoef(image[0][p].ravel(), rebuilt[p].ravel())[0, 1] for p in (near, far)
    )
    assert close > 0.85 > distant


def test_colliculus_is_a_gaussian_blur_read_at_each_site():
    config = fj.RetinaConfig()
    values, gaze = np.random.default_rng(0).random((55, 71), np.float32), np.float32([30, 20])
    ours = fj.to_colliculus(config, values, gaze, floor=0.1).reshape(10, 24)
    padded = np.pad(values, 100, constant_values=0.1)
    for ring, sites in enumerate(site_offsets(config)):
        deviation = max(0.28 * np.hypot(*sites[0]), 1.7) / np.sqrt(2 * np.log(2))
        blurred = ndimage.gaussian_filter(padded, deviation, mode="nearest")
        expected = ndimage.map_coordinates(blurred, (sites + gaze + 100).T[::-1], mode="nearest")
        np.testing.assert_allclose(ours[ring], expected, atol=2e-3)


def test_a_bump_survives_the_colliculus_and_back():
    config, gaze = fj.RetinaConfig(), jnp.array([40.0, 30.0])
    y, x = np.indices((64, 90))
    bump = np.exp(-((x - 55) ** 2 + (y - 22) ** 2) / 50).astype(np.float32)
    back = fj.from_colliculus(config, fj.to_colliculus(config, bump, gaze), gaze, size=(90, 64))
    row, column = np.unravel_index(back.argmax(), back.shape)
    assert np.hypot(column - 55, row - 22) <= 3


def test_the_uniform_sensor_has_as_many_samples_as_the_retina():
    image = np.random.default_rng(0).random((1, 200, 200, 1), np.float32)
    features = glimpses(fj.UniformSensor(), image, np.float32([[100, 100]])).features
    assert np.count_nonzero(features) == 2880
