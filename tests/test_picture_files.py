"""Picture files, stacks and folders, read without any model."""

import logging
import struct
import warnings
import zlib
from pathlib import Path, PureWindowsPath

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import GifImagePlugin, Image, ImageOps, ImageSequence

import fovea_jax as fj
from fovea_jax.data.images import in_order_of_name, training_files
from fovea_jax.data.inputs import find_inputs, split_name
from fovea_jax.image import as_image

RNG = np.random.default_rng(0)
DEEP = RNG.integers(0, 2**16, (20, 30, 4), np.uint16)
UNIT = DEEP / 65535
RAMP = np.linspace(0, 255, 48 * 64).reshape(48, 64).astype(np.uint8)


def images(things, **options):
    return [entry.read() for entry in find_inputs(things, **options)[1]]


def film(count):
    """Frame `n` is black, but for pixel `n`."""
    return 255 * np.eye(count, 400, dtype=np.uint8).reshape(count, 20, 20)


def save_film(frames, path):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, lossless=True)


def with_chunk(png, kind, data):
    """A PNG with one more chunk after its header."""
    chunk = struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
    return png[:33] + chunk + png[33:]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bit_png_keeps_every_bit(channels, tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP[..., :channels].copy()))
    np.testing.assert_allclose(fj.read_image(tmp_path / "a.png"), UNIT[..., :channels], atol=1e-7)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_16_bit_transparent_colour_becomes_alpha(channels, tmp_path):
    png = imagecodecs.png_encode(DEEP[..., :channels].copy())
    clear = DEEP[2, 3, :channels].astype(">u2").tobytes()
    (tmp_path / "a.png").write_bytes(with_chunk(png, b"tRNS", clear))
    alpha = fj.read_image(tmp_path / "a.png")[..., channels]
    assert np.argwhere(alpha < 1).tolist() == [[2, 3]]
    if channels == 1:
        with Image.open(tmp_path / "a.png") as opened:
            np.testing.assert_array_equal(as_image(opened)[..., 1], alpha)


TIFFS = {
    "16-bit RGB": (DEEP[..., :3], {"photometric": "rgb", "compression": "lzw"}, UNIT[..., :3]),
    "planes": (
        np.moveaxis(DEEP[..., :3], -1, 0),
        {"photometric": "rgb", "planarconfig": "separate"},
        UNIT[..., :3],
    ),
    "16-bit RGBA": (DEEP, {"photometric": "rgb", "extrasamples": ["unassalpha"]}, UNIT),
    "premultiplied": (
        np.dstack([UNIT[..., :3] * UNIT[..., 3:], UNIT[..., 3:]]),
        {"photometric": "rgb", "extrasamples": ["assocalpha"]},
        UNIT,
    ),
    "white is zero": (~DEEP[..., 0], {"photometric": "miniswhite"}, UNIT[..., :1]),
    "white is zero, 8 bits": (~RAMP, {"photometric": "miniswhite"}, RAMP[..., None] / 255),
    "white is zero, 1 bit": (RAMP < 99, {"photometric": "miniswhite"}, RAMP[..., None] >= 99),
    "big-endian": (DEEP[..., 0], {"byteorder": ">", "bigtiff": True}, UNIT[..., :1]),
    "half floats": (UNIT[..., 0].astype(np.float16), {}, UNIT[..., :1]),
    "palette": (
        RAMP,
        {"colormap": np.tile(np.arange(255, -1, -1, np.uint16) * 257, (3, 1))},
        np.dstack([1 - RAMP / 255] * 3),
    ),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_each_kind_of_tiff_is_read_as_a_viewer_shows_it(kind, tmp_path):
    stored, options, shown = TIFFS[kind]
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    np.testing.assert_allclose(fj.read_image(tmp_path / "a.tif"), shown, atol=5e-4)


@pytest.mark.parametrize("bits", [4, 10, 12, 14])
def test_a_packed_tiff_is_scaled_by_the_depth_that_it_declares(bits, tmp_path):
    highest_first = (DEEP[..., :1] >> np.arange(15, 15 - bits, -1)) & 1
    tifffile.imwrite(
        tmp_path / "a.tif", np.packbits(highest_first.reshape(20, -1), 1), metadata=None
    )
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+b") as file:
        file.pages[0].tags["ImageWidth"].overwrite(30)
        file.pages[0].tags["BitsPerSample"].overwrite(bits)
    expected = (DEEP[..., :1] >> (16 - bits)) / (2**bits - 1)
    np.testing.assert_allclose(fj.read_image(tmp_path / "a.tif"), expected, atol=1e-6)


def test_a_phones_picture_is_turned_once(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # The file then has both this tag and HEIF's own rotation, as a phone's has.
    picture = pillow_heif.from_pillow(Image.fromarray(RAMP).convert("RGB"))
    picture.save(tmp_path / "a.heic", quality=95, exif=exif.tobytes())
    upright = np.rot90(RAMP, -1) / 255
    np.testing.assert_allclose(fj.read_image(tmp_path / "a.heic")[..., 0], upright, atol=0.03)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_deep_pictures_are_turned_as_pillow_turns_plain_ones(orientation, name, tmp_path):
    plain = Image.fromarray(RAMP)
    plain.getexif()[0x0112] = orientation
    Image.fromarray(RAMP.astype(np.uint16) * 257).save(tmp_path / name, exif=plain.getexif())
    upright = as_image(ImageOps.exif_transpose(plain))
    np.testing.assert_allclose(fj.read_image(tmp_path / name), upright, atol=1e-6)


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_12_bit_colour_in_16_bits_needs_its_depth(name, tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP[..., :3] >> 4))
    tifffile.imwrite(tmp_path / "a.tif", DEEP[..., :3] >> 4, photometric="rgb")
    with pytest.raises(fj.FoveaError, match="--bits 12"):
        fj.read_image(tmp_path / name)
    np.testing.assert_allclose(fj.read_image(tmp_path / name, bits=12), UNIT[..., :3], atol=5e-4)


def test_a_dark_frame_takes_the_depth_of_its_film():
    dark, _ = images(np.stack([DEEP[..., 0] >> 6, DEEP[..., 0]]))
    assert dark.max() < 0.02


@pytest.mark.parametrize("suffix", ["heic", "avif", "pgm", "ppm", "jp2"])
def test_rarer_formats_are_found_in_folders_and_read(suffix, tmp_path):
    picture, path = Image.fromarray(RAMP[:47, :61]), tmp_path / f"a.{suffix}"
    if suffix == "heic":
        pillow_heif.from_pillow(picture.convert("RGB")).save(path, quality=95)
    else:
        picture.save(path, quality=95)
    (image,) = images(tmp_path)
    np.testing.assert_allclose(as_image(image, channels=1), as_image(picture), atol=0.03)


def test_a_pgm_is_scaled_by_its_own_maximum(tmp_path):
    counts = (DEEP[..., 0] >> 4).astype(">u2")
    (tmp_path / "a.pgm").write_bytes(b"P5 30 20 4095\n" + counts.tobytes())
    np.testing.assert_allclose(fj.read_image(tmp_path / "a.pgm"), UNIT[..., :1], atol=5e-4)


@pytest.mark.parametrize("suffix", ["gif", "tif", "png", "webp", "npy", "npz"])
def test_every_frame_is_an_input_whose_name_leads_back_to_it(suffix, tmp_path):
    path, frames = tmp_path / f"a.{suffix}", film(6)
    if suffix == "npy":
        np.save(path, frames)
    elif suffix == "npz":
        np.savez(path, some=frames[:5], labels=np.arange(5), xy=np.ones((5, 2)), last=frames[5])
    else:
        save_film(frames, path)
    count, inputs = find_inputs(tmp_path)
    inputs = list(inputs)
    assert count == 6
    assert [split_name(entry.name) for entry in inputs] == [(str(path), n) for n in range(6)]
    for number in (3, 0, 5, 5, 1):
        assert as_image(inputs[number].read(), channels=1).argmax() == number


def test_reading_each_frame_again_later_decodes_an_animation_only_twice(tmp_path, monkeypatch):
    save_film(film(120), tmp_path / "a.gif")
    inputs, decoded = list(find_inputs(tmp_path)[1]), []
    finish = GifImagePlugin.GifImageFile.load_end
    monkeypatch.setattr(
        GifImagePlugin.GifImageFile, "load_end", lambda self: (decoded.append(1), finish(self))
    )
    for start in range(0, 120, 10):
        for entry in inputs[start : start + 10] * 2:
            entry.read()
    assert 120 < len(decoded) <= 2 * 120


def test_thumbnails_are_not_frames(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(RAMP[::4, ::4], subfiletype=1)
        file.write(RAMP)
    Image.fromarray(RAMP).save(
        tmp_path / "b.jpg", "MPO", save_all=True, append_images=[Image.new("L", (8, 8))]
    )
    assert [image.shape for image in images(tmp_path)] == [(48, 64, 1)] * 2


def test_a_folder_passes_over_no_picture_and_names_its_other_files(tmp_path, caplog):
    Image.fromarray(RAMP).save(tmp_path / "no suffix", "PNG")
    Image.fromarray(RAMP).save(tmp_path / "drawn.png")
    for name in ("raw.CR2", "vector.svg", "notes.txt", ".hidden.png"):
        (tmp_path / name).write_text("text")
    (tmp_path / "loop").symlink_to(tmp_path)
    with caplog.at_level(logging.INFO, "fovea_jax"):
        _, inputs = find_inputs(tmp_path, skip=lambda path: path.name == "drawn.png")
    readable, *others = inputs
    assert [Path(entry.source).name for entry in others] == ["raw.CR2", "vector.svg"]
    assert readable.read().shape == (48, 64, 1)
    with pytest.raises(fj.FoveaError, match="not a whole picture in PNG"):
        others[0].read()
    assert "notes.txt" in caplog.text


def test_any_mixture_of_things_is_read_in_order(tmp_path):
    frames = film(6)
    Image.fromarray(frames[0]).save(tmp_path / "a.png")
    save_film(frames[4:], tmp_path / "b.gif")
    with Image.open(tmp_path / "b.gif") as gif:
        things = [tmp_path / "a.png", frames[1], Image.fromarray(frames[2]), frames[3] > 0, gif]
        for form in (list, iter):
            read = [as_image(image, channels=1) for image in images(form(things))]
            assert [image.argmax() for image in read] == list(range(6))
        assert len(images(ImageSequence.Iterator(gif))) == 2
        assert len(images(frame for frame in ImageSequence.Iterator(gif))) == 2
    assert len(images(np.array([str(tmp_path / "a.png")] * 2))) == 2


def test_a_generator_is_consumed_lazily_and_may_reuse_its_buffer():
    def camera():
        buffer = np.zeros((20, 20), np.float32)
        for frame in film(3):
            buffer[:] = frame / 255
            yield buffer
        raise AssertionError("It was consumed too far.")

    count, inputs = find_inputs(camera())
    entries = [next(inputs) for _ in range(3)]
    assert (count, [entry.read().argmax() for entry in entries]) == (None, [0, 1, 2])


@pytest.mark.parametrize("shape", [(40, 50), (40, 50, 3), (40, 50, 1)])
def test_one_picture_is_not_mistaken_for_a_stack(shape):
    assert [image.shape[:2] for image in images(np.zeros(shape))] == [(40, 50)]


@pytest.mark.parametrize("shape", [(128, 128, 5), (48, 64, 9), (32, 32, 500), (5, 3, 28, 28)])
def test_a_stack_with_its_axes_in_another_order_is_refused(shape):
    with pytest.raises(fj.FoveaError, match=r"axes must be.*moveaxis"):
        find_inputs(np.zeros(shape, np.uint8))


@pytest.mark.parametrize("side", [9000, 12_000, 100_000])
def test_a_huge_picture_is_refused_from_its_header_with_no_warning(side, tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "huge.png")
    png = (tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    (tmp_path / "huge.png").write_bytes(
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with pytest.raises(fj.FoveaError, match="8,192: crop or shrink"):
            images(tmp_path)
    assert not caught


def test_a_huge_array_is_refused():
    with pytest.raises(fj.FoveaError, match="8,192"):
        images([np.zeros((1, 8193), np.uint8)])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp", "gif", "webp", "avif", "pgm"])
@given(place=st.integers(0, 199), value=st.integers(0, 255), cut=st.booleans())
def test_a_damaged_picture_is_read_or_clearly_refused(suffix, tmp_path_factory, place, value, cut):
    path = tmp_path_factory.getbasetemp() / f"fuzzed.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 30), np.uint8)).save(path)
    content = path.read_bytes()
    path.write_bytes(content[:place] + bytes([value]) + content[place + 1 :] * (not cut))
    try:
        picture = fj.read_image(path)
    except fj.FoveaError as error:
        assert "\n" not in str(error)
    else:
        assert 0 <= picture.min() <= picture.max() <= 1


def test_the_order_that_holds_pictures_out_is_the_same_on_windows(tmp_path):
    names = ["B.png", "a b/c.png", "a.png", "a/z.png", "b.png"]
    expected = ["B.png", "a/z.png", "a b/c.png", "a.png", "b.png"]
    on_windows = sorted(map(PureWindowsPath, names), key=in_order_of_name)
    assert [path.as_posix() for path in on_windows] == expected
    for name in ("b.png", "C.png", "a.heic"):
        (tmp_path / name).touch()
    assert [path.name for path in training_files(tmp_path)] == ["C.png", "b.png", "a.heic"]
