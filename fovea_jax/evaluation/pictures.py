"""Searching users' own pictures, of any sizes, in the memory of one batch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Float, PRNGKeyArray

from fovea_jax.data.images import Input, find_inputs, stack_inputs, with_channels
from fovea_jax.devices import replicate
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import ahead, batch_shape, check_saccades, first_rows, run_batch
from fovea_jax.evaluation.outcomes import Outcome, Request, Trials
from fovea_jax.models.model import Model
from fovea_jax.stimuli.base import NO_LABEL, Display
from fovea_jax.task import NO_CUE

SMALLEST_CANVAS = 128


class Target(NamedTuple):
    """One thing found. `x` and `y` estimate its centre."""

    label: str
    confidence: float
    x: float
    y: float


class Result(NamedTuple):
    """What a search of one picture came to."""

    source: str
    position: int
    """In its stack; 0 for a picture file."""
    status: str
    """`found`, `absent` or `unreadable`."""
    targets: tuple[Target, ...] = ()
    absence: float | None = None
    """The probability that there is no target."""
    scanpath: Float[np.ndarray, "looks 2"] | None = None
    error: str = ""
    """Why it was unreadable."""


class _Given(struct.PyTreeNode):
    """A source whose items are a padded picture and its size. Their truth is unknown."""

    def draw(self, key: PRNGKeyArray, item: Any = None) -> Display:
        image, size = item
        return Display(image, size, jnp.zeros((1, 2)), jnp.full(1, NO_LABEL))


def canvas_shape(image: np.ndarray) -> tuple[int, int]:
    """A (height, width) of powers of two, so that mixed sizes share a few compilations."""
    height, width = (max(SMALLEST_CANVAS, 1 << (n - 1).bit_length()) for n in image.shape[:2])
    return height, width


def padded(pictures: Sequence[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Pictures that share a canvas, as a stack of `rows`, and each one's (width, height)."""
    images = np.zeros((rows, *canvas_shape(pictures[0]), pictures[0].shape[2]), np.float32)
    sizes = np.ones((rows, 2), np.int32)
    for row, picture in enumerate(pictures):
        images[row, : picture.shape[0], : picture.shape[1]] = picture
        sizes[row] = picture.shape[1::-1]
    return images, sizes


def make_request(model: Model, cue: str | None, many: bool) -> Request:
    """What to ask of a model: the class named `cue`, in any letter case, and one target or all."""
    model.require(cues=cue is not None, many=many)
    if cue is None:
        return Request(NO_CUE, many)
    if (number := model.class_number(str(cue))) is None:
        raise FoveaError(f"The model has no class {cue!r}. It knows: {', '.join(model.classes)}.")
    return Request(number, many)


def _blank(entry: Input, picture: np.ndarray | str) -> Result:
    """What is known before the search. A string says why the picture was unreadable."""
    if isinstance(picture, str):
        return Result(entry.source, entry.position, "unreadable", error=picture)
    return Result(entry.source, entry.position, "absent")


def _result(
    blank: Result, outcome: Outcome, row: int, model: Model, request: Request, forced: bool
) -> Result:
    _, label, probability, presence, position = (column[row, -1] for column in outcome.answers)
    if request.many and outcome.reports is not None:
        labels, positions, confidences = (np.asarray(column[row]) for column in outcome.reports)
        rows = [i for i in np.argsort(-confidences) if labels[i] != NO_LABEL]
        found = [(labels[i], confidences[i], positions[i]) for i in rows]
    else:
        found = []
    if not found and (forced or (presence > 0.5 and not request.many)):
        supposed = forced and request.cue == NO_CUE
        found = [(label, probability * (1 if supposed else presence), position)]
    targets = tuple(Target(model.classes[i], float(p), *at.tolist()) for i, p, at in found)
    scanpath = np.asarray(outcome.scanpath[row, : outcome.saccades[row] + 1])
    status = "found" if targets else "absent"
    absence = 1 - float(presence)
    return blank._replace(status=status, targets=targets, absence=absence, scanpath=scanpath)


def _windows(inputs: Iterable[Input], channels: int, saccades: int | None) -> Iterator[list]:
    """Runs of (index, input, picture or error) that hold about one batch's pixels."""
    window, filled = [], 0.0
    for index, entry in enumerate(inputs):
        try:
            picture = with_channels(entry.read(), channels)
            height, width = canvas_shape(picture)
        except FoveaError as error:
            picture, (height, width) = str(error), (SMALLEST_CANVAS, SMALLEST_CANVAS)
        window.append((index, entry, picture))
        filled += 1 / batch_shape(height * width, saccades)[0]
        if filled > 1 - 1e-9:
            yield window
            window, filled = [], 0.0
    if window:
        yield window


def search_inputs(
    model: Model,
    inputs: Iterable[Input],
    *,
    saccades: int | None = None,
    cue: str | None = None,
    many: bool = False,
    seed: int = 0,
) -> Iterator[Result]:
    """Yield a result for each input, in order. An unreadable one stops none of the others."""
    request, key = make_request(model, cue, many), jax.random.key(seed)
    saccades = model.abilities.saccades if saccades is None else saccades
    check_saccades(saccades)
    model = replicate(model)

    def launch(window: list) -> tuple[list, list]:
        groups, batches = defaultdict(list), []
        for index, _, picture in window:
            if not isinstance(picture, str):
                groups[canvas_shape(picture)].append((index, picture))
        for (height, width), group in groups.items():
            job = len(window) if window[0][0] == 0 else None
            batch, lanes = batch_shape(height * width, saccades, 1 if job == 1 else None, job=job)
            # Every picture gets the same random numbers, so its result is its own alone.
            indices = np.where(np.arange(batch) < len(group), 0, -1).astype(np.int32)
            trials = Trials(indices, padded([picture for _, picture in group], batch))
            outcome = run_batch(
                key, model, _Given(), request, trials, saccades=saccades, lanes=lanes
            )
            batches.append(([index for index, _ in group], outcome))
        return [(index, _blank(entry, picture)) for index, entry, picture in window], batches

    for entries, batches in ahead(map(launch, _windows(inputs, model.channels, saccades))):
        done = {}
        for indices, outcome in batches:
            outcome = first_rows(outcome, len(indices))
            done |= {index: (outcome, row) for row, index in enumerate(indices)}
        for index, blank in entries:
            if index in done:
                outcome, row = done[index]
                yield _result(blank, outcome, row, model, request, saccades is not None)
            else:
                yield blank


def search_images(
    model: Model,
    images: Sequence[Any] | np.ndarray,
    *,
    saccades: int | None = None,
    cue: str | None = None,
    many: bool = False,
    seed: int = 0,
) -> list[Result]:
    """Search a stack or list of arrays, or a list of files and folders.

    With `saccades`, make exactly that many and force an answer; otherwise the agent stops by
    itself. `cue` names the one class to seek, and `many` reports every target.
    """
    if isinstance(images, str | PathLike):
        images = [images]
    if all(isinstance(image, str | PathLike) for image in images):
        _, inputs = find_inputs([Path(path) for path in images])
    elif np.ndim(images[0]) < 2 or (np.ndim(images[0]) == 2 and np.shape(images[0])[1] <= 4):
        raise FoveaError("That looks like one picture. Pass a list of them: [image].")
    else:
        inputs = stack_inputs("", images)
    return list(search_inputs(model, inputs, saccades=saccades, cue=cue, many=many, seed=seed))
