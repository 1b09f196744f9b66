"""Stimuli and tasks by name, for `--task NAME`: the classic ones, and users' own."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from fovea_jax.errors import FoveaError
from fovea_jax.stimuli.base import Source
from fovea_jax.stimuli.gratings import D_PRIMES, PUBLISHED_MEDIANS, GratingDisplays
from fovea_jax.stimuli.items import KINDS, ItemDisplays

SET_SIZES = (4, 8, 16, 32)


class Design(NamedTuple):
    """A task: displays that need no data, and the levels at which they are usually shown."""

    source: Source
    levels: Mapping[str, Sequence[Any]]
    model: str | None
    """The subject, unless another is named."""


_STIMULI: dict[str, Callable[[Any], Source] | Design] = {}


def register_stimulus(name: str, make_source: Callable[[Any], Source]) -> None:
    """Name a stimulus. `make_source(data)` is given the test data, in the model's classes."""
    _STIMULI[name.lower()] = make_source


def register_task(
    name: str,
    source: Source,
    *,
    levels: Mapping[str, Sequence[Any]] | None = None,
    model: str | None = None,
) -> None:
    """Name a task of search. `levels` are the values of the source's fields that are crossed."""
    if isinstance(source, type) or not hasattr(source, "draw"):
        raise FoveaError(f"The task {name!r} needs a source, such as ItemDisplays('feature').")
    _STIMULI[name.lower()] = Design(source, dict(levels or {}), model)


def stimulus_named(name: str) -> Callable[[Any], Source] | Design:
    """What was registered under a name."""
    if name.lower() not in _STIMULI:
        raise FoveaError(
            f"There is no task {name!r}. Use one of: {', '.join(_STIMULI)}. "
            "A --plugin FILE.py can add one."
        )
    return _STIMULI[name.lower()]


def task_named(name: str) -> Design:
    """The task that `register_task` gave this name."""
    if not isinstance(design := stimulus_named(name), Design):
        raise FoveaError(f"The stimulus {name!r} needs data. Use one made with register_task.")
    return design


_PAPERS_CELLS = {"noise": tuple(PUBLISHED_MEDIANS), "d_prime": D_PRIMES}
register_task("gabor", GratingDisplays(), levels=_PAPERS_CELLS, model="ideal")
for _kind in KINDS:
    _levels = {"absent": (0.0, 1.0), "set_size": SET_SIZES}
    register_task(_kind, ItemDisplays(_kind), levels=_levels, model="shapes")
