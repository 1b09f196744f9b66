"""Files of pictures, opened as numbered frames. Each class hands one family to its library.

Pillow reads most. It keeps only 8 bits of deep colour and mistakes some deep greys, so 16-bit PNG
goes to imagecodecs, and TIFF to tifffile.
"""

import contextlib
import functools
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from jaxtyping import Float
from PIL import ExifTags, Image

from fovea_jax.errors import FoveaError
from fovea_jax.image import SENSOR_DEPTHS, UnknownDepthError, as_image, pillow_pixels, split_alpha

MAX_SIDE = 8192
PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "AVIF", "PPM", "JPEG2000")
FORMAT_NAMES = "PNG, JPEG, TIFF, BMP, GIF, WebP, HEIC, AVIF, PGM, PPM or JPEG 2000"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_DEPTH_AT = 24
"""The byte of a PNG file that holds its bits per sample."""
ARRAY_SUFFIXES = (".npy", ".npz")
MAX_CHANNELS = 4


def check_size(width: int, height: int) -> None:
    """Refuse a picture that is too large, before it is decoded."""
    if max(width, height) > MAX_SIDE:
        raise FoveaError(
            f"it is {width:,} x {height:,}, and no side may be over {MAX_SIDE:,}: crop or shrink it"
        )


@contextlib.contextmanager
def _decoding() -> Iterator[None]:
    """Whatever a decoder raises, as a `FoveaError`."""
    try:
        with warnings.catch_warnings():
            # `check_size` is stricter than Pillow, and says what to do.
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            yield
    except FoveaError:
        raise
    except Image.UnidentifiedImageError:
        raise FoveaError(f"it is not a whole picture in {FORMAT_NAMES}") from None
    except Image.DecompressionBombError:
        raise FoveaError(f"it is over {MAX_SIDE:,} x {MAX_SIDE:,}: crop or shrink it") from None
    except Exception as error:  # A damaged file can make a decoder raise almost anything.
        cause = " ".join(str(error).split())[:200]
        raise FoveaError(getattr(error, "strerror", None) or f"it is damaged ({cause})") from error


class Frames:
    """The pictures in one file or array. A subclass sets `count` and defines `pixels`."""

    count: int
    stream: BinaryIO | None = None
    reached = 0
    """The earliest frame that can be read without decoding again from the first."""

    def pixels(self, position: int) -> Any:
        """One frame, in any form that `as_image` takes."""
        raise NotImplementedError

    def image(self, position: int, bits: int | None) -> Float[np.ndarray, "height width channels"]:
        """One frame in [0, 1], the way up that a viewer shows it, with alpha if it has any."""
        if not 0 <= position < self.count:
            raise FoveaError(f"it holds {self.count:,} pictures, so none is numbered {position}")
        with _decoding():
            pixels = self.pixels(position)
            pixels = (
                pillow_pixels(pixels) if isinstance(pixels, Image.Image) else np.asarray(pixels)
            )
            if pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= MAX_CHANNELS):
                check_size(pixels.shape[1], pixels.shape[0])
            try:
                return as_image(pixels, bits=bits)
            except UnknownDepthError:
                if self.count > 1 and pixels.dtype.name == "uint16" and self._uses_16_bits:
                    return as_image(pixels, bits=16)  # It is a dark frame of a full-range film.
                raise

    @functools.cached_property
    def _uses_16_bits(self) -> bool:
        for position in range(self.count):
            pixels = np.atleast_3d(np.asarray(self.pixels(position)))
            if split_alpha(pixels)[0].max() >= 2 ** max(SENSOR_DEPTHS):
                return True
        return False

    def close(self) -> None:
        """Let go of the file."""
        if self.stream is not None:
            self.stream.close()

    def __del__(self) -> None:
        self.close()


class PillowFrames(Frames):
    """A picture or an animation that Pillow has opened."""

    def __init__(self, picture: Image.Image) -> None:
        self.picture = picture
        # The later frames of a camera's JPEG are previews and gain maps of the first.
        self.count = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)

    def pixels(self, position: int) -> Image.Image:
        if self.count > 1:
            self.picture.seek(position)
            self.reached = position
        check_size(*self.picture.size)
        return self.picture


class DeepPngFrames(PillowFrames):
    """A still PNG of 16 bits. libpng turns a transparent colour into an alpha channel."""

    def pixels(self, position: int) -> Any:
        import imagecodecs

        assert self.stream is not None
        check_size(*self.picture.size)
        self.stream.seek(0)
        pixels = imagecodecs.png_decode(self.stream.read())
        return _upright(pixels, self.picture.getexif().get(ExifTags.Base.Orientation, 1))


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply TIFF's and EXIF's tag Orientation, which runs from 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


class TiffFrames(Frames):
    """The pages of a TIFF file, without its thumbnails and masks."""

    def __init__(self, stream: BinaryIO) -> None:
        import tifffile

        self.file: Any = tifffile.TiffFile(stream)
        pages = list(self.file.pages)
        full = [page for page in pages if not (page.is_reduced or page.is_mask)]
        self.numbers = [page.index for page in full or pages]
        self.count = len(self.numbers)
        if not pages:
            raise FoveaError("it is damaged (it has no pages)")
        if len(pages) == 1 and self.file.series[0].is_truncated:
            raise FoveaError("its frames are stored under one TIFF page: save them as a .npy stack")

    @functools.cached_property
    def _in_pillow(self) -> Image.Image:
        assert self.stream is not None
        return Image.open(self.stream, formats=["TIFF"])

    def pixels(self, position: int) -> Any:
        from tifffile import EXTRASAMPLE, PHOTOMETRIC

        page = self.file.pages[self.numbers[position]]
        check_size(page.imagewidth, page.imagelength)
        grey_or_rgb = PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB
        if page.photometric not in grey_or_rgb:  # Palettes, CMYK and other colour spaces.
            self._in_pillow.seek(page.index)
            return self._in_pillow
        if page.axes not in ("YX", "YXS", "SYX") or page.samplesperpixel > MAX_CHANNELS:
            raise FoveaError(f"a page's shape is {page.shape}: save one picture on each page")
        pixels = page.asarray(maxworkers=1)
        pixels = np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else np.atleast_3d(pixels)
        if page.photometric == PHOTOMETRIC.RGB and EXTRASAMPLE.UNSPECIFIED in page.extrasamples:
            pixels = pixels[..., :3]
        elif EXTRASAMPLE.UNSPECIFIED in page.extrasamples:
            raise FoveaError("its channels are neither colours nor alpha: save each as a page")
        if pixels.dtype.kind == "u" and page.bitspersample not in (8, 16, 32, 64):
            pixels = pixels / np.float32(2**page.bitspersample - 1)
        return _upright(pixels, page.tags.valueof("Orientation", 1))

    def image(self, position: int, bits: int | None) -> Float[np.ndarray, "height width channels"]:
        from tifffile import EXTRASAMPLE, PHOTOMETRIC

        image = super().image(position, bits)
        page = self.file.pages[self.numbers[position]]
        colours, alpha = split_alpha(image)
        if alpha is not None and EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
            colours = (colours / np.where(alpha > 0, alpha, 1)).clip(0, 1)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            colours = 1 - colours
        return colours if alpha is None else np.concatenate([colours, alpha], -1)


class HeifFrames(Frames):
    """The pictures in a phone's HEIC file. libheif turns them upright."""

    def __init__(self, stream: BinaryIO) -> None:
        import pillow_heif

        self.file = pillow_heif.open_heif(stream)
        self.count = len(self.file)

    def pixels(self, position: int) -> Image.Image:
        check_size(*self.file[position].size)
        return self.file[position].to_pillow()


def as_stack(array: Any) -> Any:
    """An array as (n, height, width[, channels]). One picture becomes a stack of one."""
    shape = tuple(array.shape)
    if len(shape) == 2 or (len(shape) == 3 and shape[2] <= MAX_CHANNELS < shape[1]):
        return array[None]
    if len(shape) not in (3, 4):
        raise FoveaError(f"the stack's shape is {shape}, not (n, height, width[, channels])")
    if len(shape) == 4 and shape[3] > MAX_CHANNELS:
        raise FoveaError(
            f"the stack's shape is {shape}, but its axes must be (n, height, width, channels). "
            "If its channels come second, use np.moveaxis(stack, 1, -1)"
        )
    if len(shape) == 3 and _may_count_last(*shape):
        raise FoveaError(
            f"the stack's shape {shape} may be (height, width, n), but its axes must be "
            "(n, height, width). If so, use np.moveaxis(stack, -1, 0); if not, stack[..., None]"
        )
    return array


def _may_count_last(first: int, second: int, last: int) -> bool:
    """Whether the first two axes look more like a picture's than the last two do."""
    smallest_picture, slenderest_picture = 16, 4
    if min(first, second) < smallest_picture:
        return False
    return first == second != last or slenderest_picture * last <= min(first, second)


class StackFrames(Frames):
    """An array of pictures, in memory or mapped from a `.npy` file."""

    def __init__(self, array: Any) -> None:
        self.stack = as_stack(array)
        self.count = len(self.stack)

    def pixels(self, position: int) -> Any:
        return self.stack[position]


class ArchiveFrames(Frames):
    """The pictures in each array of a `.npz` file, numbered on from one array to the next."""

    def __init__(self, stream: BinaryIO) -> None:
        if not zipfile.is_zipfile(stream):
            raise FoveaError("it is not a whole .npz archive")
        stream.seek(0)
        archive = np.load(stream, allow_pickle=False)
        self.array = functools.lru_cache(maxsize=1)(archive.__getitem__)
        self.places: list[tuple[str, int]] = []
        for name in archive.files:
            array = self.array(name)
            # Lists and narrow tables are labels and positions, which are stored beside pictures.
            if array.ndim > 2 or (array.ndim == 2 and array.shape[1] > MAX_CHANNELS):
                self.places += [(name, row) for row in range(len(as_stack(array)))]
        self.count = len(self.places)

    def pixels(self, position: int) -> Any:
        name, row = self.places[position]
        return as_stack(self.array(name))[row]


def _frames_in(stream: BinaryIO, suffix: str) -> Frames:
    frames = _choose_reader(stream, suffix)
    frames.stream = stream
    return frames


def _choose_reader(stream: BinaryIO, suffix: str) -> Frames:
    if suffix == ".npz":
        return ArchiveFrames(stream)
    head = stream.read(32)
    stream.seek(0)
    if head.startswith(TIFF_SIGNATURES):
        return TiffFrames(stream)
    if head[4:8] == b"ftyp" and b"avi" not in head[8:]:
        import pillow_heif

        if pillow_heif.is_supported(head):
            return HeifFrames(stream)
    frames = PillowFrames(Image.open(stream, formats=PILLOW_FORMATS))
    if head.startswith(PNG_SIGNATURE) and head[PNG_DEPTH_AT] == 16 and frames.count == 1:
        return DeepPngFrames(frames.picture)
    return frames


def decode_image(content: bytes) -> Float[np.ndarray, "height width channels"]:
    """The first frame of a picture file that is held in memory."""
    with _decoding():
        return _frames_in(io.BytesIO(content), "").image(0, None)


def open_frames(path: Path) -> Frames:
    """Open a picture file, whatever its name says that it is, or a `.npy` or `.npz` file."""
    with _decoding(), contextlib.ExitStack() as unless_opened:
        if path.suffix.lower() == ".npy":
            frames = StackFrames(np.asarray(np.lib.format.open_memmap(path, mode="r")))
        else:
            # Given a path, Pillow maps a plain file into memory, and garbles it if it is turned.
            stream = unless_opened.enter_context(path.open("rb"))
            frames = _frames_in(stream, path.suffix.lower())
        if not frames.count:
            raise FoveaError("it holds no pictures")
        unless_opened.pop_all()
    return frames
