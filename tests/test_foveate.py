from functools import partial

import jax
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import fovea_jax as fj
from fovea_jax.cli import main

IMAGE, GAZE = np.random.default_rng(0).random((45, 64, 3), np.float32), np.float32([20, 15])
foveate = partial(fj.foveate, pixels_per_degree=30, half_resolution=0.3)


def plain(image, gaze):
    """Geisler and Perry's blend, by SciPy. Near a border, the weights inside sum to 1."""

    def blurred(values, counts):
        kernel = np.outer(*[[1, 4, 6, 4, 1]] * 2)[..., None]
        total, weight = (ndimage.correlate(a, kernel, mode="constant") for a in (values, counts))
        return total / weight

    def seen(level, step):
        if step == 16:
            return level
        coarse, counts = np.zeros_like(level), np.zeros_like(level)
        coarse[::2, ::2] = seen(blurred(level, np.ones_like(level))[::2, ::2], 2 * step)
        counts[::2, ::2] = 1
        y, x = step * np.indices(level.shape[:2])
        eccentricity = np.hypot(x - gaze[0], y - gaze[1]) / 30
        cutoff = np.log(64) / 0.106 * 0.3 / (eccentricity + 0.3)
        share = np.clip(30 / (2 * step) / cutoff - 1, 0, 1)[..., None]
        return (1 - share) * level + share * blurred(coarse, counts)

    return seen(image.astype(float), 1)


def test_it_is_the_plain_blend_and_leaves_the_fovea_alone():
    seen = np.asarray(foveate(IMAGE, GAZE))
    np.testing.assert_allclose(seen, plain(IMAGE, GAZE), atol=1e-4)
    np.testing.assert_array_equal(seen[12:18, 17:23], IMAGE[12:18, 17:23])
    assert seen[35:, 50:].std() < 0.2 * IMAGE.std()


def test_a_plain_colour_has_no_tinted_border():
    red = np.broadcast_to(np.float32([0.9, 0.1, 0]), IMAGE.shape)
    np.testing.assert_allclose(foveate(red, GAZE), red, atol=1e-6)


@pytest.mark.slow
def test_it_is_batched_and_has_the_gradient_that_differences_give():
    def error(gaze):
        return ((foveate(IMAGE, gaze) - IMAGE) ** 2).mean()

    errors = ((foveate(IMAGE, GAZE + np.float32([[0.5, 0], [-0.5, 0]])) - IMAGE) ** 2).mean(
        (1, 2, 3)
    )
    assert jax.grad(error)(GAZE)[0] == pytest.approx(float(errors[0] - errors[1]), rel=0.03)


@pytest.mark.slow
def test_the_command_animates_a_scanpath_with_a_lesion(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (64, 45), "white").save("room.png")
    (tmp_path / "looks.csv").write_text("image,x,y\nroom.png,10,10\nroom.png,50,30\n")
    words = ["foveate", "room.png", "--scanpath", "looks.csv", "--scotoma", "5"]
    assert main([*words, "--out", "seen.gif"]) == 0
    first, second = (fj.read_image("seen.gif", frame=frame)[..., 0] for frame in (0, 1))
    spots = [first[10, 10], first[30, 50], second[10, 10], second[30, 50]]
    assert spots == pytest.approx([0.5, 1, 1, 0.5], abs=0.01)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--gaze 90 9", "64 x 45"),
        ("--gaze 1 1 --gaze 2 2", ".gif"),
        ("--out room.png", "is an input"),
        ("--out seen.txt", "suffix"),
        ("--pixels-per-degree 0", "positive"),
    ],
)
def test_a_mistake_is_named(flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (64, 45)).save("room.png")
    assert main(["foveate", "room.png", *flags.split()]) == 2
    assert cause in capsys.readouterr().err
