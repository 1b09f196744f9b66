"""Settings of the parts that models are made of."""

import functools
from dataclasses import field
from typing import Annotated, Any, Literal, dataclass_transform

import pydantic
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fovea_jax.errors import FoveaError

Share = Annotated[float, Field(ge=0, le=1)]
Frequency = Annotated[float, Field(gt=0, le=0.5)]
Side = Annotated[int, Field(ge=8, le=8192)]
Width = Annotated[int, Field(ge=1, le=16384)]
Fill = Share | Literal["mean"]


def _describe(error: pydantic.ValidationError) -> str:
    """A failed check, on one line."""
    problems = []
    for problem in error.errors()[:3]:
        if problem["type"] == "unexpected_keyword_argument":
            cause = "no such setting"
        else:
            cause = problem.get("ctx", {}).get("error", problem["msg"])
        problems.append(f"{'.'.join(map(str, problem['loc'])) or error.title}: {cause}")
    return f"Impossible config. {'; '.join(problems)}."


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def settings[T](cls: type[T]) -> type[T]:
    """Make a frozen, hashable dataclass whose values are checked against their annotations."""
    rules = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)
    checked: Any = pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=rules)
    validating_init = checked.__init__

    @functools.wraps(validating_init)
    def init(self: T, /, **values: Any) -> None:
        try:
            validating_init(self, **values)
        except pydantic.ValidationError as error:
            raise FoveaError(_describe(error)) from None

    checked.__init__ = init
    return checked


@settings
class DisplayConfig:
    """Targets in band-pass clutter."""

    width: Side = 128
    """In pixels."""
    height: Side = 128
    """In pixels."""
    disc: bool = True
    """Grey out all but the inscribed disc. Without it, targets lie anywhere in the rectangle."""
    noise: Share = 1.0
    """The clutter's level."""
    frequency: Frequency = 0.1
    """The clutter's median frequency, in cycles per pixel."""
    bandwidth: PositiveFloat = 0.1
    """The clutter's bandwidth, in cycles per pixel."""
    mixing: Literal["opaque", "transparent"] = "opaque"
    """Take the brighter of ink and clutter, or their mean."""
    min_contrast: Share = 0.3
    """The lowest contrast drawn in training."""
    max_contrast: Share = 0.7
    """The highest contrast drawn in training."""
    offset_spread: NonNegativeFloat = 30.0
    """Deviation of the target's distance from the disc's centre, in pixels."""
    max_offset: NonNegativeFloat = 40.0
    """The target's greatest distance from the disc's centre, in pixels."""

    def __post_init__(self) -> None:
        if self.min_contrast > self.max_contrast:
            raise ValueError("min_contrast must not exceed max_contrast")
        if self.disc and self.max_offset >= min(self.width, self.height) / 2:
            raise ValueError("max_offset puts the target outside the disc: lower it")


@settings
class RetinaConfig:
    """The log-polar grid of log-Gabor filters."""

    rings: Annotated[int, Field(ge=2, le=32)] = 10
    azimuths: Annotated[int, Field(ge=3, le=128)] = 24
    orientations: Annotated[int, Field(ge=1, le=16)] = 6
    phases: Literal[1, 2] = 2
    """1 keeps the even filters, 2 adds the odd ones."""
    inner_radius: Annotated[float, Field(ge=1)] = 72.41 * 1.41**-10
    """The first ring's radius, in pixels."""
    ratio: Annotated[float, Field(gt=1, le=4)] = 1.41
    """Each ring's radius over that of the ring before."""
    cycles: Annotated[float, Field(ge=0.25, le=4)] = 1.358
    """A ring's peak frequency times its radius."""
    max_frequency: Annotated[float, Field(ge=0.1, le=0.5)] = 0.45
    """The highest peak frequency, in cycles per pixel."""
    frequency_bandwidth: Annotated[float, Field(ge=0.2, le=0.8)] = 0.4
    """A filter's deviation in log frequency."""
    orientation_bandwidth: Annotated[float, Field(ge=8, le=45)] = 15.0
    """A filter's deviation in orientation, in degrees."""

    def __post_init__(self) -> None:
        if self.inner_radius * self.ratio ** (self.rings - 1) > 16384:
            raise ValueError("the last ring lies beyond 16,384 pixels: use fewer rings")


@settings
class StageConfig:
    """One run of the optimiser."""

    steps: Annotated[int, Field(ge=0, lt=2**31)] = 1000
    """0 keeps the weights that the stage starts with."""
    batch: PositiveInt = 128
    optimiser: Literal["adam", "muon"] = "muon"
    learning_rate: PositiveFloat = 4e-3
    """The peak of a schedule that rises briefly, then falls linearly to zero."""
    weight_decay: NonNegativeFloat = 0.02


@settings
class LogPolarConfig:
    """The grid of a log-polar patch."""

    angles: Annotated[int, Field(ge=4, le=4096)] = 32
    radii: Annotated[int, Field(ge=2, le=4096)] = 32
    min_radius: PositiveFloat = 1.0
    """Of the first column, in pixels."""
    max_radius: Annotated[float, Field(gt=0, le=16384)] = 30.0
    """Of the last column, in pixels."""
    image_side: Annotated[int, Field(ge=0)] = 0
    """If not 0, the radii are for an image whose longer side is this, and grow with the image."""
    antialias: bool = True
    """Average over each sample's footprint. Without it, sampling is plain bilinear."""

    def __post_init__(self) -> None:
        if self.min_radius >= self.max_radius:
            raise ValueError("min_radius must be less than max_radius")


@settings
class PlacementConfig:
    """Pictures on a plain background."""

    side: Annotated[int, Field(ge=0, le=8192)] = 0
    """The canvas's side in pixels; 0 keeps the picture's own."""
    translate: bool = False
    """Put the picture anywhere on the canvas, rather than in its middle."""
    fragments: Annotated[int, Field(ge=0, le=256)] = 0
    """How many 8 x 8 crops of other pictures clutter the canvas."""
