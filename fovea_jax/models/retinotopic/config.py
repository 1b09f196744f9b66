"""The settings of a retinotopic model: its senses, networks and training."""

from dataclasses import field
from typing import Annotated, ClassVar

from pydantic import Field, NonNegativeFloat

from fovea_jax.config import (
    Fill,
    LogPolarConfig,
    ModelConfig,
    PlacementConfig,
    Share,
    StageConfig,
    Width,
    settings,
)


@settings
class RetinotopicConfig(ModelConfig):
    """RetinotopicNet."""

    agent: ClassVar[str] = "retinotopic"
    placement: PlacementConfig = field(default_factory=PlacementConfig)
    grid: LogPolarConfig = field(default_factory=LogPolarConfig)
    target_side: Annotated[int, Field(ge=8, le=1024)] = 28  # pyright: ignore[reportIncompatibleMethodOverride]
    """The side to which your own pictures are scaled."""
    fill: Fill = 0.0
    """The value outside the image: a grey level, or the image's mean."""
    saccades: Annotated[int, Field(ge=1, le=16)] = 4
    widths: tuple[Width, Width, Width] = (32, 64, 192)
    """The early convolutions, the deep ones, and the RNN."""
    depth: Annotated[int, Field(ge=0, le=16)] = 3
    """How many deep convolutions."""
    invariant: bool = True
    """Pool over the radius and try every turn, so as to read pictures at any scale and angle."""
    upright: Share = 0.5
    """With `invariant`, the prior's share for an upright picture. Training does not use it."""
    periphery: bool = False
    """For small targets in large scenes: the outer half of the radii serves only the localiser,
    and the early layers know each radius."""
    scale_jitter: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Training pictures are scaled by up to this share."""
    flip: bool = False
    """Mirror half of the training pictures."""
    start_spread: Annotated[float, Field(ge=1)] = 8.0
    """The greatest deviation of a training start from the target, in pixels."""
    gaze_noise: NonNegativeFloat = 0.5
    """The deviation added to the first saccade in training, in pixels."""
    position_weight: NonNegativeFloat = 0.1
    """Of a training loss that draws the localiser to the target's centre; the paper has none."""
    later_gradients: bool = True
    """Let gradients pass back through the saccades after the first. In clutter they explode."""
    greedy: StageConfig = field(default_factory=StageConfig)
    joint: StageConfig = field(default_factory=StageConfig)

    def __post_init__(self) -> None:
        if self.grid.angles % 16 or self.grid.radii % 16:
            raise ValueError("the network needs grid.angles and grid.radii in multiples of 16")
        if self.has_table:
            raise ValueError("a table of scenes needs a belief preset")
