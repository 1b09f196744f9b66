"""What a model is shown in an experiment: a source of displays, varied from cell to cell.

Any source can be tested. If it has fields named `contrast`, `eccentricity`, `targets` or `absent`,
those are its factors, and an experiment varies them.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import jax

from fovea_jax.config import DisplayConfig, override
from fovea_jax.data.load import Data
from fovea_jax.errors import FoveaError
from fovea_jax.models.model import Model
from fovea_jax.part import with_field
from fovea_jax.stimuli.base import Source
from fovea_jax.stimuli.displays import ClutterDisplays
from fovea_jax.stimuli.placed import PlacedPictures
from fovea_jax.stimuli.scenes import SceneCrops
from fovea_jax.task import checked_target_size

PAPERS_CONTRASTS = (0.7, 0.5, 0.3)
PAPERS_ECCENTRICITIES = 9
SAME_SIZE = 1.2  # Targets within this ratio of those in training need no zoom.
TargetSize = float | Sequence[float] | Literal["known"] | None
"""In pixels: one size, the least and the greatest, that of the source's targets, or any."""
Stimuli = Data | Source
"""A source, or data to be shown as the model's config describes."""


def source_for(model: Model, stimuli: Stimuli, display: DisplayConfig | None = None) -> Any:
    """The source itself; or displays of the data like the model's own, or like `display`."""
    if not isinstance(stimuli, Data):
        if display is not None:
            raise FoveaError("A source makes its own displays: leave out `display`.")
        if isinstance(data := getattr(stimuli, "data", None), Data):
            stimuli = with_factor(stimuli, "data", model.relabelled(data))
        return stimuli
    config = model.config
    if display is not None:
        config = override(config, {"display": dataclasses.asdict(display)})
    return jax.device_put(model.recipe.source(model.relabelled(stimuli), config))


def with_factor(source: Any, factor: str, level: Any) -> Any:
    """The source with one factor at another level. None keeps the level that it has."""
    if level is None:
        return source
    if not hasattr(source, factor):
        raise FoveaError(f"These displays ({type(source).__name__}) have no {factor} to choose.")
    return with_field(source, factor, level)


def distinct_trials(source: Source, trials: int) -> tuple[int, bool]:
    """How many trials to run, and whether they go through the source's pictures in order.

    A fixed picture shown twice would be the same trial, and would narrow the interval falsely.
    """
    if isinstance(source, SceneCrops | PlacedPictures):
        return min(trials, len(source.data.labels)), True
    return trials, False


def check_subject(model: Model, source: Source) -> None:
    """Refuse a model whose classes are not the task's."""
    classes = tuple(getattr(source, "classes", model.classes))
    if classes != model.classes:
        raise FoveaError(
            f"This task's targets are {', '.join(classes)}, which the model has not learned. Leave "
            "out --model, or teach one with: fovea train shapes --tasks NAME"
        )


def target_side(model: Model, source: Source) -> float:
    """The side of the source's targets in pixels, or else of those that the model learned."""
    if isinstance(source, ClutterDisplays | PlacedPictures):
        return source.data.images.shape[1]
    return getattr(source, "target_side", model.config.target_side)


def size_to_tell(
    model: Model, target_size: TargetSize, source: Source | None = None
) -> tuple[float, float] | None:
    """The least and the greatest size of a target, as a task gives them to the model's agent."""
    learned = model.config.target_side
    if isinstance(target_size, str) and target_size == "known":
        if not (model.abilities.zooms and isinstance(source, ClutterDisplays)):
            return None
        side = target_side(model, source)
        target_size = learned if 1 / SAME_SIZE <= side / learned <= SAME_SIZE else side
    sizes = checked_target_size(target_size)
    if sizes is None or model.abilities.zooms:
        return sizes
    if not sizes[0] / SAME_SIZE <= learned <= sizes[1] * SAME_SIZE:
        raise FoveaError(
            f"This agent cannot zoom, and finds only targets of about {learned} pixels. Rescale "
            "the pictures, or use an agent that can, such as belief."
        )
    return None


def contrast_levels(source: Any, given: Sequence[float]) -> list[float | None]:
    """Those given; else the source's own, the paper's three for ink, or 1 for pasted pictures."""
    if not all(0 <= contrast <= 1 for contrast in given):
        raise FoveaError("All contrasts must be from 0 to 1.")
    if len(given):
        return [*dict.fromkeys(map(float, given))]
    if getattr(source, "contrast", None) is not None:
        return [round(float(source.contrast), 6)]
    if isinstance(source, ClutterDisplays):
        return [*PAPERS_CONTRASTS] if source.data.masks is None else [1.0]
    return [None]


def eccentricity_levels(source: Any, given: Sequence[float]) -> list[float | None]:
    """Those given, in pixels; else the source's own, the paper's nine in a disc, or anywhere."""
    radii = [*given]
    if not radii and getattr(source, "eccentricity", None) is not None:
        radii = [source.eccentricity]
    if isinstance(source, ClutterDisplays):
        config, side = source.config, source.data.images.shape[1]
        limit = (min(config.width, config.height) - side) // 2
        if not radii and source.disc and source.positions is None:
            furthest, count = min(config.max_offset, limit), PAPERS_ECCENTRICITIES
            radii = [furthest * k / count for k in range(1, count + 1)]
        if not all(0 <= radius <= limit for radius in radii):
            raise FoveaError(
                f"Eccentricities must be from 0 to {limit} pixels, or targets leave the display."
            )
    return [*dict.fromkeys(map(float, radii))] or [None]


class Cell(NamedTuple):
    """One condition of an experiment. A factor that is not controlled is None."""

    contrast: float | None
    eccentricity: float | None
    """In pixels."""
    source: Any
    stream: int
    """Cells that share it show the same targets in the same clutter."""
    is_empty: bool = False


def cells_for(source: Source, contrasts: Sequence, eccentricities: Sequence) -> list[Cell]:
    """Each contrast at each eccentricity.

    If the source has a factor `absent`, as many cells with no target follow as one contrast has.
    """
    at_radii = [
        Cell(None, radius, with_factor(source, "eccentricity", radius), stream)
        for stream, radius in enumerate(eccentricity_levels(source, eccentricities))
    ]
    cells = [
        cell._replace(contrast=contrast, source=with_factor(cell.source, "contrast", contrast))
        for contrast in contrast_levels(source, contrasts)
        for cell in at_radii
    ]
    if not hasattr(source, "absent"):
        return cells
    return cells + [
        cell._replace(source=with_factor(cell.source, "absent", 1.0), is_empty=True)
        for cell in cells[: len(at_radii)]
    ]
