"""The classic displays, their factors, and the set-size experiment."""

import csv

import jax
import numpy as np
import pytest
from scipy import ndimage, stats

import fovea_jax as fj
from fovea_jax.cli import main
from fovea_jax.experiments.factors import at_levels
from fovea_jax.stimuli.items import GREY


def test_the_noise_has_its_contrast_and_falls_as_one_over_f(draw):
    source = fj.GratingDisplays(noise=0.1, contrast=0.0, frequency=2.0, pixels_per_degree=8.0)
    contrasts = 2 * draw(source, 64).image[..., 0] - 1
    middle = contrasts[:, 20:100, 20:100]
    assert np.sqrt(np.mean(middle**2)) == pytest.approx(0.1, rel=0.05)
    amplitudes = abs(np.fft.fft2(middle * np.outer(*[np.hanning(80)] * 2))).mean(0)[0, 4:30]
    assert stats.linregress(np.log(range(4, 30)), np.log(amplitudes)).slope == pytest.approx(
        -1, 0.1
    )


def test_the_grating_has_its_place_and_its_frequency_in_cycles_per_degree(draw):
    source = fj.GratingDisplays(0.0, contrast=0.3, frequency=3.0, window=0.25, diameter=6.0)
    display = jax.tree.map(lambda rows: rows[0], draw(source, 1))
    pattern = display.image[..., 0] - 0.5
    assert ndimage.center_of_mass(pattern**2)[::-1] == pytest.approx(display.positions[0], abs=1)
    peak = np.unravel_index(abs(np.fft.fft2(pattern)).argmax(), pattern.shape)
    frequencies = np.fft.fftfreq(len(pattern), 1 / source.pixels_per_degree)[list(peak)]
    assert abs(frequencies) == pytest.approx([3 / 2**0.5] * 2, abs=0.15)


@pytest.mark.parametrize("kind", ["feature", "conjunction", "t-among-l"])
def test_a_display_holds_its_set_size_and_only_the_target_is_unique(kind, draw):
    displays = draw(fj.ItemDisplays(kind, set_size=9, absent=0.5), 12)
    assert 0 < (displays.labels[:, 0] >= 0).sum() < 12
    for image, _, positions, labels in zip(*displays[:4], strict=True):
        ink = abs(image - GREY).sum(-1)
        items, count = ndimage.label(ink > 0.2)
        targets = []
        for number, box in enumerate(ndimage.find_objects(items), 1):
            (height, width), (y, x) = items[box].shape, ndimage.center_of_mass(items[box] == number)
            is_red = image[box][..., 0].max() > 0.9 > image[box][..., 1].max()
            is_symmetric = min(abs(y - (height - 1) / 2), abs(x - (width - 1) / 2)) < 1.2
            if is_symmetric if kind == "t-among-l" else is_red and height > width:
                targets.append([(side.start + side.stop - 1) / 2 for side in box[::-1]])
        assert count == 9
        np.testing.assert_allclose(np.reshape(targets, (-1, 2)), positions[labels >= 0], atol=1)


def test_levels_in_degrees_become_pixels(digits):
    assert at_levels(fj.ItemDisplays("feature"), {"spacing": 2.5}, 8).spacing == 20
    clutter = at_levels(fj.ClutterDisplays(digits), {"frequency": 0.8, "eccentricity": 3}, 8)
    assert (clutter.config.frequency, clutter.eccentricity) == (0.1, 24)


def test_a_slope_and_its_interval_cover_the_truth():
    rng, sizes, covered = np.random.default_rng(0), np.repeat([4, 8, 16, 32], 50), 0
    for _ in range(200):
        trials = [{"set_size": n, "saccades": rng.poisson(0.3 * n)} for n in sizes.tolist()]
        (fit,) = fj.search_slopes(
            fj.Searches([], ("set_size",), fj.Recording(trials, [], []), None, [])
        )
        covered += fit["low"] < 0.3 < fit["high"]
    assert 180 <= covered <= 198


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
def test_a_plugins_task_runs_with_the_shipped_shapes_model(tmp_path):
    (tmp_path / "dim.py").write_text(
        "import fovea_jax as fj\n"
        "levels = {'absent': (0.0, 1.0), 'set_size': (4, 24)}\n"
        "source = fj.ItemDisplays('t-among-l', contrast=0.8)\n"
        "fj.register_task('dim', source, levels=levels, model='shapes')\n"
    )
    words = ["psychophysics", "--plugin", str(tmp_path / "dim.py"), "--task", "dim"]
    assert main([*words, "--trials", "64", "--out", str(tmp_path / "out")]) == 0
    assert max(float(cell["error_rate"]) for cell in read(tmp_path / "out/searches.csv")) < 0.25
    assert [float(row["absent"]) for row in read(tmp_path / "out/slopes.csv")] == [0, 1]


@pytest.mark.slow
def test_measured_visibility_falls_with_eccentricity():
    source = fj.ItemDisplays("t-among-l")
    places, _, d_primes = fj.measure_visibility(fj.load_model("shapes"), source, looks=512)
    distances = np.linalg.norm(places - places[:, None], axis=2)
    assert d_primes[distances == 0].mean() > 1 + d_primes[distances > 100].mean()
