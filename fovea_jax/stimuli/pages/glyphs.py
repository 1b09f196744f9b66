"""More kinds of digit than MNIST holds, in its format: thin pens, other hands, and print."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from fovea_jax.data.datasets import Dataset
from fovea_jax.stimuli.pages.typefaces import Families, any_typeface, font_of_height, printed

FRAME_PER_INK = 1.4  # MNIST fits its ink to 20 pixels of a frame of 28.
DRAWN_AT = 80  # The height, in pixels, at which a glyph is drawn before it is shrunk.
# How digits are written. A point is two figures, x and y from 0 to 9, with y downwards. A stroke
# curves smoothly through its points, and a comma begins the next stroke.
STROKES = (
    ("40 12 05 18 49 78 85 72 40", "50 21 15 28 49 77 84 61 30", "60 22 16 39 67 73 50 31"),
    ("50 59", "60 49", "23 50,50 59", "15 60,60 59", "22 50,50 59,29 89", "31 50,50 49"),
    ("12 30 60 72 55 19,19 89", "12 40 71 64 38 19 07 27 59 88", "11 40 71 64 19,19 48 89"),
    ("11 40 71 63 34,34 65 77 49 18", "10 70,70 34,34 65 77 49 18", "21 50 72 44,44 76 68 39 08"),
    ("60 06,06 86,60 69", "20 15,15 85,70 69", "40 16,16 86,63 59", "10 13 25 55 74,70 79"),
    (
        "20 14,14 43 75 77 49 18,20 80",
        "80 30,30 24,24 54 76 58 29 08",
        "30 23,23 64 77 49 18,31 90",
    ),
    ("60 32 15 18 49 77 65 45 16", "71 50 22 16 39 68 76 54 26", "50 23 17 39 67 55 36 29"),
    ("10 80,80 39", "10 80,80 39,25 85", "12 10,10 80,80 49", "11 40 80,80 54 49,35 75"),
    ("71 40 11 23 66 78 49 18 26 63 71", "40 21 23 44 63 61 40,44 16 18 49 78 76 44"),
    ("71 40 11 13 35 64 71,71 69", "71 40 11 13 44 72,70 75 68 39 18", "70 30 12 34 63 70,70 49"),
)


def in_frame(ink: Image.Image, side: int) -> np.ndarray:
    """Ink of any size, centred in a frame as MNIST's is."""
    shrink = side / FRAME_PER_INK / max(ink.size)
    width, height = (max(1, round(length * shrink)) for length in ink.size)
    frame = Image.new("L", (side, side))
    corner = (side - width) // 2, (side - height) // 2
    frame.paste(ink.resize((width, height), Image.Resampling.LANCZOS), corner)
    return np.asarray(frame)


def smooth_curve(points: np.ndarray) -> np.ndarray:
    """Points along a spline through the given ones."""
    places = np.linspace(0, len(points) - 1, 6 * len(points))
    return np.stack([ndimage.map_coordinates(v, [places], mode="nearest") for v in points.T], 1)


def written(rng: np.random.Generator, digit: int) -> Image.Image:
    """A digit from a round pen: one of its forms, with every point moved a little."""
    form = STROKES[digit][rng.integers(len(STROKES[digit]))]
    # Strokes that share a point must still meet, so the shake belongs to the point.
    shake = rng.normal(0, rng.uniform(0.15, 0.45), (10, 10, 2))
    slant = np.array([[rng.uniform(0.5, 0.95), 0], [rng.normal(-0.08, 0.12), 1]])
    picture = Image.new("L", (2 * DRAWN_AT, 2 * DRAWN_AT))
    pen = round(DRAWN_AT * rng.uniform(0.035, 0.12))
    for stroke in form.split(","):
        points = np.array([[int(x), int(y)] for x, y in stroke.split()])
        moved = points + shake[points[:, 0], points[:, 1]] + rng.normal(0, 0.12, points.shape)
        curve = (smooth_curve(moved) - 4.5) @ slant * DRAWN_AT / 9 + DRAWN_AT
        ImageDraw.Draw(picture).line(curve.ravel().tolist(), 255, pen, joint="curve")
    return picture.crop(picture.getbbox())


def thinned(picture: np.ndarray) -> Image.Image:
    """An MNIST digit as a fine pen would have drawn it: the ridges of its blurred strokes."""
    large = Image.fromarray(picture).resize([2 * len(picture)] * 2, Image.Resampling.BICUBIC)
    blurred = ndimage.gaussian_filter(np.asarray(large, np.float32), 1.6)
    nearness = blurred / np.maximum(ndimage.maximum_filter(blurred, 5), 0.4 * blurred.max() + 1e-6)
    ink = Image.fromarray((255 * np.clip((nearness - 0.72) / 0.2, 0, 1)).astype(np.uint8))
    return ink.crop(ink.getbbox())


def varied_digits(
    rng: np.random.Generator, data: Dataset, families: Families, *, each: int
) -> Dataset:
    """The data's digits, and `each` thinned, written and printed ones.

    The data's own are repeated or cut to make up two fifths of the whole.
    """
    images, labels = np.asarray(data.images)[..., 0], np.asarray(data.labels)
    own, to_thin = (np.resize(rng.permutation(len(labels)), n) for n in (2 * each, each))
    made, side = rng.integers(10, size=each), images.shape[1]

    def typeset(digit: int) -> Image.Image:
        return printed(str(digit), font_of_height(any_typeface(rng, families), DRAWN_AT / 2))

    pictures = [
        *images[own],
        *(in_frame(thinned(images[item]), side) for item in to_thin),
        *(in_frame(written(rng, digit), side) for digit in made),
        *(in_frame(typeset(digit), side) for digit in made),
    ]
    labels = np.concatenate([labels[own], labels[to_thin], made, made]).astype(np.int32)
    return Dataset(np.stack(pictures)[..., None], labels, data.classes)
