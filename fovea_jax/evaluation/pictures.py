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
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fovea_jax.agents.model import Model
from fovea_jax.data.images import Input, find_inputs, stack_inputs, with_channels
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import Outcome, Request, ahead, batch_shape, first_rows, run_batch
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


class _Padded(struct.PyTreeNode):
    """Pictures on one canvas, as a source of displays whose truth is unknown."""

    images: Float[Array, "n height width channels"]
    sizes: Int[Array, "n 2"]

    def draw(self, key: PRNGKeyArray, item: Any = None) -> Display:
        return Display(
            self.images[item], self.sizes[item], jnp.zeros((1, 2)), jnp.full(1, NO_LABEL)
        )


def _canvas(image: np.ndarray) -> tuple[int, int]:
    """Sides that are powers of two, so that mixed sizes share a few compilations."""
    height, width = (max(SMALLEST_CANVAS, 1 << (n - 1).bit_length()) for n in image.shape[:2])
    return height, width


def _request(model: Model, cue: str | None, many: bool) -> Request:
    if cue is not None or many:
        model.require_belief("Several targets" if cue is None else "A cued target")
    if cue is None:
        return Request(NO_CUE, many)
    cue, names = str(cue), [name.casefold() for name in model.classes]
    if cue in model.classes:
        return Request(model.classes.index(cue), many)
    if names.count(cue.casefold()) != 1:
        raise FoveaError(f"The model has no class {cue!r}. It knows: {', '.join(model.classes)}.")
    return Request(names.index(cue.casefold()), many)


def _result(
    entry: Input, outcome: Outcome, row: int, model: Model, request: Request, forced: bool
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
    return Result(entry.source, entry.position, status, targets, 1 - float(presence), scanpath)


def _windows(inputs: Iterable[Input], channels: int, saccades: int | None) -> Iterator[list]:
    """Runs of (index, input, picture or error) that hold about one batch's pixels."""
    window, filled = [], 0.0
    for index, entry in enumerate(inputs):
        try:
            picture = with_channels(entry.read(), channels)
            height, width = _canvas(picture)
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
    request, key = _request(model, cue, many), jax.random.key(seed)
    saccades = getattr(model.config, "saccades", None) if saccades is None else saccades
    batch_shape(1, saccades)

    def launch(window: list) -> tuple[list, list]:
        groups, batches = defaultdict(list), []
        for index, _, picture in window:
            if not isinstance(picture, str):
                groups[_canvas(picture)].append((index, picture))
        for (height, width), group in groups.items():
            alone = len(window) == 1 and window[0][0] == 0
            batch, lanes = (1, 1) if alone else batch_shape(height * width, saccades)
            images = np.zeros((batch, height, width, model.channels), np.float32)
            sizes = np.ones((batch, 2), np.int32)
            for row, (_, picture) in enumerate(group):
                images[row, : picture.shape[0], : picture.shape[1]] = picture
                sizes[row] = picture.shape[1::-1]
            # Every picture gets the same random numbers, so its result is its own alone.
            items = np.arange(batch, dtype=np.int32)
            indices = np.where(items < len(group), 0, -1).astype(np.int32)
            source = _Padded(images, sizes)  # pyright: ignore[reportArgumentType]
            outcome = run_batch(
                key, model, source, request, indices, items, saccades=saccades, lanes=lanes
            )
            batches.append(([index for index, _ in group], outcome))
        errors = [(i, entry, p if isinstance(p, str) else "") for i, entry, p in window]
        return errors, batches

    for entries, batches in ahead(map(launch, _windows(inputs, model.channels, saccades))):
        done = {}
        for indices, outcome in batches:
            outcome = first_rows(outcome, len(indices))
            done |= {index: (outcome, row) for row, index in enumerate(indices)}
        for index, entry, error in entries:
            if index in done:
                outcome, row = done[index]
                yield _result(entry, outcome, row, model, request, saccades is not None)
            else:
                yield Result(entry.source, entry.position, "unreadable", error=error)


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
