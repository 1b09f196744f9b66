"""Whatever a user passes, as an image."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

from fovea_jax.errors import FoveaError
from fovea_jax.image import as_image

BYTES = np.random.default_rng(0).integers(0, 256, (7, 9), np.uint8)
GREY = BYTES[..., None] / 255


def shuffled_palette():
    order = np.random.default_rng(1).permutation(256).astype(np.uint8)
    picture = Image.fromarray(np.argsort(order).astype(np.uint8)[BYTES])
    picture.putpalette(np.repeat(order, 3).tobytes())
    return picture


FORMS = {
    "uint8": lambda: BYTES,
    "uint16": lambda: BYTES.astype(np.uint16) * 257,
    "big-endian": lambda: (BYTES.astype(np.uint16) * 257).astype(">u2"),
    "float64": lambda: GREY,
    "float16": lambda: GREY.astype(np.float16),
    "lists": lambda: GREY.tolist(),
    "JAX uint8": lambda: jnp.asarray(BYTES),
    "JAX bfloat16": lambda: jnp.asarray(GREY, jnp.bfloat16),
    "NumPy bfloat16": lambda: GREY.astype(jnp.bfloat16),
    "RGB": lambda: np.repeat(GREY, 3, -1),
    "Pillow L": lambda: Image.fromarray(BYTES),
    "Pillow P": shuffled_palette,
    "Pillow CMYK": lambda: Image.fromarray(BYTES).convert("CMYK"),
    "Pillow I;16": lambda: Image.fromarray(BYTES.astype(np.uint16) * 257),
    "Pillow F": lambda: Image.fromarray(BYTES / np.float32(255)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_picture_gives_the_same_image(form):
    image = as_image(FORMS[form](), channels=1)
    assert image.dtype == np.float32
    np.testing.assert_allclose(image, GREY, atol=0.002)


def test_traced_arrays_are_converted_too():
    colour = jax.jit(lambda pixels: as_image(pixels, channels=3))(BYTES)
    np.testing.assert_allclose(colour, np.repeat(GREY, 3, -1), atol=1e-6)
    np.testing.assert_array_equal(jax.jit(as_image)(BYTES > 99), BYTES[..., None] > 99)


def test_rounding_errors_are_clipped():
    assert as_image(np.array([[-1e-6, 1.000001]])).ravel().tolist() == [0, 1]


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.int64])
def test_a_cameras_counts_need_their_depth(bits, dtype):
    counts = np.round(GREY * (2**bits - 1)).astype(dtype)
    with pytest.raises(FoveaError, match=f"--bits {bits}"):
        as_image(counts)
    np.testing.assert_allclose(as_image(counts, bits=bits), GREY, atol=0.001)


def test_dark_pictures_widened_from_8_bits_need_no_depth():
    for level in (0, 20):
        assert as_image(np.full((2, 2), level * 257, np.uint16)).max() == pytest.approx(level / 255)


def test_a_map_of_any_numbers_passes_unless_strict():
    values = np.random.default_rng(0).normal(size=(5, 6, 7)).astype(np.float32)
    np.testing.assert_array_equal(as_image(values, strict=False), values)


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (np.full((9, 9), np.nan), {}, "NaN"),
        (np.full((9, 9), 255.0), {}, "from 255 to 255"),
        (np.full((9, 9), -np.inf), {}, "floats must lie"),
        (np.zeros((9, 9), complex), {}, "complex"),
        (np.zeros((3, 9, 9)), {}, "put the channels last"),
        (np.zeros((2, 9, 9, 1)), {}, "one picture"),
        (np.zeros((0, 9)), {}, "shape"),
        ([[0.0], [0.0, 1.0]], {}, "not an array"),
        ("a.png", {}, "read_image"),
        (np.full((9, 9), 5000, np.uint16), {"bits": 12}, "from 0 to 4095"),
        (BYTES, {"bits": 0}, "--bits"),
        (BYTES, {"channels": 2}, "1 for grey"),
    ],
)
def test_what_is_no_image_is_refused(pixels, options, cause):
    with pytest.raises(FoveaError, match=cause):
        as_image(pixels, **options)
