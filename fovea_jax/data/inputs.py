"""The pictures to search, from any mixture of files, folders, arrays and Pillow pictures."""

import functools
import itertools
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageSequence

from fovea_jax.data.formats import (
    ARRAY_SUFFIXES,
    FORMAT_NAMES,
    Frames,
    PillowFrames,
    StackFrames,
    open_frames,
)
from fovea_jax.data.images import searched_files
from fovea_jax.errors import FoveaError
from fovea_jax.image import check_bits

MOST_OPEN_FILES = 4


class Input(NamedTuple):
    """One picture that has yet to be read."""

    source: str
    """Its file, or nothing for a picture in memory."""
    position: int
    """Its frame in the file, or its place in the stack or list."""
    read: Callable[[], np.ndarray]
    """Gives the image, as often as it is called, or raises `FoveaError`."""
    numbered: bool = False
    """Whether the source alone does not say which picture this is."""

    @property
    def name(self) -> str:
        """Such as `a.png`, or `a.gif[3]`. `split_name` reads it back."""
        return f"{self.source}[{self.position}]" if self.numbered else self.source


def split_name(name: str) -> tuple[str, int]:
    """The file and the frame that an input's name stands for."""
    numbered = re.fullmatch(r"(.+)\[([0-9]{1,18})\]", name, re.DOTALL)
    return (numbered[1], int(numbered[2])) if numbered else (name, 0)


class FrameReader:
    """Reads frames of files, and keeps the last few files open.

    An animation can only be decoded forwards. So one file may be open twice: a caller that reads
    each frame again a little later, to draw it, then costs a second pass and no more.
    """

    def __init__(self, bits: int | None = None) -> None:
        check_bits(bits)
        self.bits = bits
        self._open: list[tuple[Path, Frames]] = []
        self._lock = threading.Lock()

    def read(self, path: Path, position: int) -> np.ndarray:
        """One frame, as an image."""
        with self._lock:
            usable = [f for opened, f in self._open if opened == path and f.reached <= position]
            if usable:
                frames = max(usable, key=lambda frames: frames.reached)
                self._open.remove((path, frames))
            else:
                frames = open_frames(path)
            if frames.count > 1:  # A file closes when nothing refers to its frames.
                self._open = [(path, frames), *self._open][:MOST_OPEN_FILES]
            return frames.image(position, self.bits)


class _OnePicture(Frames):
    count = 1

    def __init__(self, picture: Any) -> None:
        self.picture = picture

    def pixels(self, position: int) -> Any:
        return self.picture


class _Group(NamedTuple):
    """The inputs from one file or one item of a list."""

    size: int
    inputs: Iterable[Input]


def find_inputs(
    things: Any, *, skip: Callable[[Path], bool] | None = None, bits: int | None = None
) -> tuple[int | None, Iterator[Input]]:
    """How many pictures there are, and each of them in order. Every frame counts as one.

    Args:
        things: a path, a folder, an array or a Pillow picture, or any iterable of these.
        skip: says which files in a folder to leave out.
        bits: the depth of integers that are stored in more than 8 bits.

    A generator is consumed only as the inputs are, so its count is `None`.
    """
    reader = FrameReader(bits)
    if isinstance(things, ImageSequence.Iterator):
        things = things.im
    if isinstance(things, str | PathLike | Image.Image):
        things = [things]
    if _is_array_of_numbers(things):
        group = _frames_group("", StackFrames(things), bits)
        return group.size, iter(group.inputs)
    if isinstance(things, bytes | Mapping) or not isinstance(things, Iterable):
        raise FoveaError(
            f"Pass paths, arrays, Pillow pictures or a list of them, not {type(things).__name__}."
        )
    groups = _groups(things, reader, skip)
    count = None
    if isinstance(things, Sized):
        groups = list(groups)
        count = sum(group.size for group in groups)
    return count, itertools.chain.from_iterable(group.inputs for group in groups)


def _is_array_of_numbers(thing: Any) -> bool:
    """Arrays of objects or text, and pandas' columns of them, are lists of pictures or paths."""
    if not (hasattr(thing, "shape") and hasattr(thing, "dtype")):
        return False
    return getattr(thing.dtype, "kind", "f") not in "OUT"


def _groups(
    things: Iterable[Any], reader: FrameReader, skip: Callable[[Path], bool] | None
) -> Iterator[_Group]:
    animation = None
    for place, thing in enumerate(things):
        if isinstance(thing, str | PathLike):
            yield from (_file_group(path, reader) for path in _files(Path(thing), skip))
        elif thing is animation and _is_animation(thing) and thing.tell() > 0:
            continue  # A generator is stepping through frames that have all been given already.
        elif _is_animation(thing) and thing.tell() == 0:
            animation = thing
            yield _animation_group(thing, reader.bits)
        else:
            read = functools.partial(_OnePicture(thing).image, 0, reader.bits)
            if not isinstance(things, Sized):
                read = _read_now(read)  # A generator may close or overwrite what it last gave.
            yield _Group(1, [Input("", place, read, numbered=True)])


def _files(path: Path, skip: Callable[[Path], bool] | None) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in searched_files(path) if not (skip and skip(file))]
    if not files:
        raise FoveaError(f"{path} holds no pictures in {FORMAT_NAMES}, and no stacks.")
    return files


def _file_group(path: Path, reader: FrameReader) -> _Group:
    try:
        count = open_frames(path).count
    except FoveaError:
        count = 1  # Reading it raises the same error, which then gets its row.
    numbered = count > 1 or path.suffix.lower() in ARRAY_SUFFIXES
    inputs = (
        Input(str(path), position, functools.partial(reader.read, path, position), numbered)
        for position in range(count)
    )
    return _Group(count, inputs)


def _frames_group(source: str, frames: Frames, bits: int | None) -> _Group:
    inputs = (
        Input(source, position, functools.partial(frames.image, position, bits), numbered=True)
        for position in range(frames.count)
    )
    return _Group(frames.count, inputs)


def _is_animation(thing: Any) -> bool:
    return isinstance(thing, Image.Image) and PillowFrames(thing).count > 1


def _animation_group(picture: Image.Image, bits: int | None) -> _Group:
    """The frames of a picture that the user opened. It is left at its first frame, as it came."""
    frames = PillowFrames(picture)

    def inputs() -> Iterator[Input]:
        for entry in _frames_group(str(getattr(picture, "filename", "")), frames, bits).inputs:
            yield entry._replace(read=_read_now(entry.read))
        picture.seek(0)

    return _Group(frames.count, inputs())


def _read_now(read: Callable[[], np.ndarray]) -> Callable[[], np.ndarray]:
    """Read at once, and give a function that returns that image or raises that error."""
    try:
        image = read().copy()
    except FoveaError as error:
        return functools.partial(_fail, error)
    return lambda: image


def _fail(error: FoveaError) -> np.ndarray:
    raise error
