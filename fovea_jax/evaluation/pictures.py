"""Searching users' own pictures, of any sizes, in the memory of one batch."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Float, PRNGKeyArray

from fovea_jax.data.inputs import Input, find_inputs
from fovea_jax.devices import replicate
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import (
    PADDING,
    ahead,
    batch_shape,
    check_saccades,
    finished,
    run_batch,
)
from fovea_jax.evaluation.outcomes import Outcome, Request, Trials
from fovea_jax.evaluation.sources import TargetSize, size_to_tell
from fovea_jax.image import with_channels
from fovea_jax.models.model import Model
from fovea_jax.stimuli.base import NO_LABEL, Display
from fovea_jax.storage.outputs import written_by_fovea
from fovea_jax.task import NO_CUE
from fovea_jax.wrappers.lesions import intact

SMALLEST_CANVAS, LARGE_CANVAS = 128, 4096


class Target(NamedTuple):
    """One thing found. `x` and `y` estimate its centre."""

    label: str
    confidence: float
    x: float
    y: float
    width: float | None = None
    """In pixels, as is the height, from an agent that estimates them."""
    height: float | None = None


class Result(NamedTuple):
    """What a search of one picture came to."""

    source: str
    position: int
    """Its frame in the file, or its place in the stack or list."""
    status: str
    """`found`, `absent` or `unreadable`."""
    targets: tuple[Target, ...] = ()
    absence: float | None = None
    """The probability that there is no target."""
    scanpath: Float[np.ndarray, "looks 2"] | None = None
    error: str = ""
    """Why it was unreadable."""
    zooms: Float[np.ndarray, " looks"] | None = None
    """The zoom of each look, from an agent that zooms."""
    fovea: int | None = None
    """The fovea's side in samples. Times a zoom, it is the side of that look in pixels."""

    @property
    def presence(self) -> float | None:
        """The probability that there is a target."""
        return None if self.absence is None else 1 - self.absence


class _Given(struct.PyTreeNode):
    """A source whose items are a padded picture and its size. Their truth is unknown."""

    def draw(self, key: PRNGKeyArray, item: Any = None) -> Display:
        image, size = item
        return Display(image, size, jnp.zeros((1, 2)), jnp.full(1, NO_LABEL))


def canvas_shape(image: np.ndarray, sensor: Any = None) -> tuple[int, int]:
    """A (height, width) of powers of two, so that mixed sizes share a few compilations.

    A sensor that has a `least_canvas` gets squares of at least that side, and so fewer still.
    Large ones are trimmed to three quarters where they can be, which saves much memory.
    """
    height, width = (max(SMALLEST_CANVAS, 1 << (n - 1).bit_length()) for n in image.shape[:2])
    if least := getattr(intact(sensor), "least_canvas", None):
        side = max(height, width, least)
        trimmed = side if side < LARGE_CANVAS else side * 3 // 4
        height, width = (trimmed if n <= trimmed else side for n in image.shape[:2])
    return height, width


def padded(
    pictures: Sequence[np.ndarray], rows: int, sensor: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Pictures that share a canvas, as a stack of `rows`, and each one's (width, height)."""
    images = np.zeros((rows, *canvas_shape(pictures[0], sensor), pictures[0].shape[2]), np.float32)
    sizes = np.ones((rows, 2), np.int32)
    for row, picture in enumerate(pictures):
        height, width, _ = picture.shape
        images[row, :height, :width] = picture
        sizes[row] = width, height
    return images, sizes


def make_request(model: Model, cue: str | None, many: bool, target_size: TargetSize) -> Request:
    """What to ask of a model: the class named `cue`, in any letter case, and one target or all."""
    model.require(cues=cue is not None, many=many)
    sizes = size_to_tell(model, target_size)
    if cue is None:
        return Request(NO_CUE, many, sizes)
    if (number := model.class_number(str(cue))) is None:
        raise FoveaError(f"The model has no class {cue!r}. It knows: {', '.join(model.classes)}.")
    return Request(number, many, sizes)


def _box(positions: Any, extents: Any, row: int, column: int) -> list[float]:
    """A target's x and y, then its width and height if they are known."""
    return positions[row, column].tolist() + (
        [] if extents is None else extents[row, column].tolist()
    )


def _targets(
    outcome: Outcome, row: int, classes: Sequence[str], request: Request, forced: bool
) -> list[Target]:
    """Every report if all targets were sought. Else the answer, if it is forced or probable."""
    answers, reports = outcome.answers, outcome.reports
    if request.many and reports is not None:
        labels, confidences = reports.labels[row], reports.confidences[row]
        (used,) = np.nonzero(labels != NO_LABEL)
        targets = [
            Target(
                classes[int(labels[i])],
                float(confidences[i]),
                *_box(reports.positions, reports.extents, row, i),
            )
            for i in used[np.argsort(-confidences[used])]
        ]
        if targets or not forced:
            return targets
    presence, confidence = float(answers.presence[row, -1]), float(answers.probability[row, -1])
    if not forced and presence <= 0.5:
        return []
    supposes_a_target = forced and request.cue == NO_CUE
    if not supposes_a_target:
        confidence *= presence
    box = _box(answers.position, answers.extent, row, -1)
    return [Target(classes[int(answers.label[row, -1])], confidence, *box)]


class _Read(NamedTuple):
    """An input once it has been read."""

    entry: Input
    picture: np.ndarray | None
    error: str = ""


def _windows(inputs: Iterable[Input], model: Model, saccades: int | None) -> Iterator[list[_Read]]:
    """Runs of inputs that together hold about one batch's pixels."""
    window, share_of_batch = [], 0.0
    for entry in inputs:
        try:
            picture = with_channels(entry.read(), model.channels)
            read, (height, width) = _Read(entry, picture), canvas_shape(picture, model.sensor)
        except FoveaError as error:
            read, height, width = _Read(entry, None, str(error)), SMALLEST_CANVAS, SMALLEST_CANVAS
        window.append(read)
        share_of_batch += 1 / batch_shape(height * width, saccades)[0]
        if share_of_batch > 1 - 1e-9:
            yield window
            window, share_of_batch = [], 0.0
    if window:
        yield window


class PictureSearch:
    """A checked request to search pictures with one model."""

    def __init__(
        self,
        model: Model,
        *,
        saccades: int | None,
        cue: str | None,
        many: bool,
        target_size: TargetSize,
        seed: int,
    ) -> None:
        if not isinstance(model, Model):
            raise FoveaError(f"Pass a model, such as load_model(NAME) gives, not {model!r}.")
        self._saccades = model.abilities.saccades if saccades is None else saccades
        check_saccades(self._saccades)
        self._request, self._key = make_request(model, cue, many, target_size), jax.random.key(seed)
        if model.abilities.needs_truth:
            raise FoveaError("The oracle control needs the truth, which these pictures lack.")
        self._model = replicate(model)

    def run(self, inputs: Iterable[Input]) -> Iterator[list[Result]]:
        """A result for each input, in order, batch by batch. An unreadable one stops no other."""
        windows = enumerate(_windows(inputs, self._model, self._saccades))
        launched = (self._launch(window, is_first=number == 0) for number, window in windows)
        for results, batches in ahead(launched):
            for places, outcome in batches:
                outcome = finished(outcome, len(places))
                for row, place in enumerate(places):
                    results[place] = self._completed(results[place], outcome, row)
            yield results

    def _launch(self, window: list[_Read], *, is_first: bool) -> tuple[list[Result], list]:
        """The results as they stand before the search, and a running batch for each canvas."""
        by_canvas, batches = defaultdict(dict), []
        for place, read in enumerate(window):
            if read.picture is not None:
                by_canvas[canvas_shape(read.picture, self._model.sensor)][place] = read.picture
        # The first window may be the whole job, which then needs no batch of the full size.
        job = len(window) if is_first else None
        for (height, width), pictures in by_canvas.items():
            size, lanes = batch_shape(
                height * width, self._saccades, 1 if job == 1 else None, job=job
            )
            # Every picture gets the same random numbers, so its result is its own alone.
            indices = np.where(np.arange(size) < len(pictures), 0, PADDING).astype(np.int32)
            trials = Trials(indices, padded([*pictures.values()], size, self._model.sensor))
            shared = self._key, self._model, _Given(), self._request
            outcome = run_batch(*shared, trials, saccades=self._saccades, lanes=lanes)
            batches.append(([*pictures], outcome))
        blank = [Result(e.source, e.position, "unreadable", error=error) for e, _, error in window]
        return blank, batches

    def _completed(self, result: Result, outcome: Outcome, row: int) -> Result:
        forced = self._saccades is not None
        targets = _targets(outcome, row, self._model.classes, self._request, forced)
        looks = outcome.saccades[row] + 1
        return result._replace(
            status="found" if targets else "absent",
            targets=tuple(targets),
            absence=1 - float(outcome.answers.presence[row, -1]),
            scanpath=outcome.scanpath[row, :looks],
            zooms=None if outcome.zooms is None else outcome.zooms[row, :looks],
            fovea=getattr(self._model.sensor, "fovea", None),
        )


def users_inputs(things: Any, *, bits: int | None) -> Iterator[Input]:
    """The pictures among `things`. In a folder, those that a command drew are left out."""
    is_output, folders_named = written_by_fovea(), set()

    def skip(path: Path) -> bool:
        if not is_output(path):
            return False
        if path.parent not in folders_named:
            folders_named.add(path.parent)
            logging.getLogger("fovea_jax").warning(
                "Leaving out the pictures that fovea drew in %s. To search one, name it.",
                path.parent,
            )
        return True

    return find_inputs(things, skip=skip, bits=bits)[1]


def search_images(
    model: Model,
    images: Any,
    *,
    examples: Any = None,
    saccades: int | None = None,
    cue: str | None = None,
    many: bool = False,
    target_size: float | tuple[float, float] | None = None,
    bits: int | None = None,
    seed: int = 0,
) -> list[Result]:
    """Search pictures, and return a result for each, in order.

    Args:
        model: the searcher.
        images: files, folders, arrays or Pillow pictures: one, or any iterable of them.
        examples: pictures of what to seek, for a model such as `photo`. See `with_examples`.
        saccades: make exactly this many, and force an answer. By default the agent stops by itself.
        cue: the name of the one class to seek.
        many: report every target.
        target_size: the targets' size in pixels, or the least and the greatest. MNIST's is 28. By
            default an agent that zooms finds it out.
        bits: the depth of data that a camera stored unscaled in 16 bits, such as 12.
        seed: of the agent's random numbers.
    """
    if examples is not None:
        model = model.with_examples(examples, bits=bits)
    search = PictureSearch(
        model, saccades=saccades, cue=cue, many=many, target_size=target_size, seed=seed
    )
    return [result for batch in search.run(users_inputs(images, bits=bits)) for result in batch]
