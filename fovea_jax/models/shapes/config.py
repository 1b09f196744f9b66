"""The settings of a belief agent that learns from tasks."""

from typing import Annotated, ClassVar

from pydantic import Field

from fovea_jax.config import DisplayConfig, RetinaConfig, StageConfig, settings
from fovea_jax.models.belief.config import BeliefConfig, MemoryConfig


@settings
class ShapesConfig(BeliefConfig):
    """A belief agent with two stages, `what` and `where`. An example is a display of each task."""

    agent: ClassVar[str] = "shapes"
    tasks: Annotated[tuple[str, ...], Field(min_length=1)] = ("feature", "conjunction", "t-among-l")
    """What it trains on, in place of `data`. They must share their classes and channels."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.zoom or self.sensor != "retina":
            raise ValueError("an agent that learns from tasks has the retina, and no zoom")


def shapes_preset() -> ShapesConfig:
    """Two more rings than the paper's retina has, so that a look from the centre spans the grid."""
    return ShapesConfig(
        display=DisplayConfig(width=192, height=192, disc=False),
        retina=RetinaConfig(rings=12, orientations=4, orientation_bandwidth=22.5),
        where_width=32,
        what_widths=(24, 48, 96),
        what=StageConfig(steps=2500, batch=4),
        where=StageConfig(steps=6500, batch=4, learning_rate=6e-3),
        plain=StageConfig(steps=0),
        memory=MemoryConfig(),
    )
