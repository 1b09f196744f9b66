"""Users' own pictures, through the API."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fovea_jax as fj
from fovea_jax.evaluation.batches import run_batch

INPUTS = Path(__file__).parent / "inputs"


@pytest.fixture(scope="module")
def scene(digits, draw):
    """A picture as bytes, with its label and position."""
    config = fj.DisplayConfig(width=121, height=83, disc=False)
    display = draw(fj.ClutterDisplays(digits, config, contrast=0.9), 1, seed=2)
    pixels = np.round(255 * display.image[0, ..., 0]).astype(np.uint8)
    return pixels, str(display.labels[0, 0]), display.positions[0, 0]


def save_every_way(pixels, folder):
    grey, deep = Image.fromarray(pixels), pixels.astype(np.uint16) * 257
    for suffix in ("png", "tif", "bmp", "gif"):
        grey.save(folder / f"grey.{suffix}")
    for mode in ("RGB", "RGBA", "LA", "P"):
        grey.convert(mode).save(folder / f"{mode} é.PNG")
    grey.convert("CMYK").save(folder / "cmyk.tiff")
    grey.save(folder / "lossless.webp", lossless=True)
    grey.save(folder / "lossy.jpg", quality=95)
    Image.fromarray(deep).save(folder / "deep.png")
    Image.fromarray(deep.astype(">u2")).save(folder / "deep.tif")
    Image.fromarray(pixels / np.float32(255)).save(folder / "float.tif")
    exif = Image.Exif()
    exif[0x0112] = 6
    for suffix in ("jpg", "png", "tif", "webp"):
        grey.rotate(90, expand=True).save(folder / f"turned.{suffix}", exif=exif, quality=95)


@pytest.mark.slow
def test_one_picture_saved_in_every_way_gives_one_answer(belief, scene, tmp_path):
    pixels, label, position = scene
    save_every_way(pixels, tmp_path)
    (tmp_path / ".hidden.png").write_text("not a picture")
    (tmp_path / "notes.txt").write_text("not a picture")
    results = fj.search_images(belief, [tmp_path])
    results += fj.search_images(belief, [pixels, pixels / 255, pixels.astype(np.uint16) * 257])
    assert len(results) == 18 + 3
    clean = results[-3].targets[0][2:4]
    assert np.hypot(*(clean - position)) <= 4
    for result in results:
        (target,) = result.targets
        assert target.label == label, result.source
        np.testing.assert_allclose((target.x, target.y), clean, atol=1, err_msg=result.source)


@pytest.mark.slow
def test_mixed_sizes_share_a_compilation_and_keep_their_order(belief, scene):
    pixels, label, position = scene
    fj.search_images(belief, [pixels, pixels])
    compiled = run_batch.jitted(False)._cache_size()
    moved = np.pad(pixels, ((40, 0), (5, 0)), constant_values=128)
    x, y = position.astype(int)
    tiny = pixels[y - 11 : y + 12, x - 10 : x + 11]
    results = fj.search_images(belief, [moved, np.full((1, 1), 0.5), tiny, pixels] * 140)
    assert run_batch.jitted(False)._cache_size() == compiled
    assert [result.position for result in results] == list(range(560))
    assert [result.status for result in results[-4:]] == ["found", "absent", "found", "found"]
    for result, expected in zip(
        results[-4::2], (position + np.array([5, 40]), (10, 11)), strict=True
    ):
        assert result.targets[0].label == label
        np.testing.assert_allclose(result.targets[0][2:4], expected, atol=2)
    np.testing.assert_allclose(results[3].targets[0][1:4], results[-1].targets[0][1:4], atol=1e-3)


@pytest.mark.slow
def test_plain_pictures_are_empty_unless_a_digit_is_on_them(belief, digits):
    greys = [np.full(shape, grey) for grey in (0, 0.3, 0.8, 1) for shape in ((28, 28), (128, 100))]
    ramp = np.tile(np.linspace(0, 1, 128), (128, 1))
    results = fj.search_images(belief, [*(grey.astype(float) for grey in greys), ramp])
    assert {result.status for result in results} == {"absent"}
    on_black = fj.search_images(
        belief, np.pad(digits.images[:50, ..., 0], ((0, 0), (9, 50), (60, 4)))
    )
    labels = [int(result.targets[0].label) if result.targets else -1 for result in on_black]
    assert np.mean(labels == digits.labels[:50]) >= 0.94


def test_digits_in_the_corners_of_a_black_picture_are_found(belief, digits):
    ends = (0, 100), (100, 0)
    corners = [(rows, columns) for rows in ends for columns in ends] * 16
    pictures = [np.pad(*pair) for pair in zip(digits.images[..., 0], corners, strict=False)]
    results = fj.search_images(belief, pictures)
    labels = [int(result.targets[0].label) if result.targets else -1 for result in results]
    assert np.mean(labels == digits.labels[:64]) >= 0.94


@pytest.mark.slow
def test_a_crowded_scene_gets_the_saccades_it_needs(belief, digits):
    picture = digits.images[:16, ..., 0].reshape(4, 4, 28, 28).swapaxes(1, 2).reshape(112, 112)
    result, _ = fj.search_images(belief, [np.pad(picture, 8)] * 2, many=True)
    assert len(result.targets) >= 14


@pytest.mark.slow
def test_files_that_were_once_misread_show_their_seven(belief):
    with Image.open(INPUTS / "seven-palette.png") as palette:
        things = [INPUTS / "seven-white-is-zero.tif", palette, *INPUTS.glob("seven-p*.png")]
        results = fj.search_images(belief, iter(things))
    results += fj.search_images(belief, INPUTS / "seven-12-bit.tif", bits=12)
    assert [result.targets[0].label for result in results] == ["7"] * 4
    (unscaled,) = fj.search_images(belief, INPUTS / "seven-12-bit.tif")
    assert (unscaled.status, "--bits 12" in unscaled.error) == ("unreadable", True)


def test_every_frame_of_an_animation_is_searched(belief):
    results = fj.search_images(belief, INPUTS / "late-target.gif")
    assert [result.position for result in results] == list(range(9))
    assert [result.status for result in results] == ["absent"] + ["found"] * 8


def test_a_stack_is_searched_unless_its_axes_are_in_doubt(belief):
    stacks = [INPUTS / "just-over-one.npy", INPUTS / "stack-last.npy"]
    just_over_one, stack_last = fj.search_images(belief, stacks)
    assert just_over_one.status == "found"
    assert (stack_last.status, "moveaxis" in stack_last.error) == ("unreadable", True)
