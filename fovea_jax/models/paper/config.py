"""The settings of a paper model: its senses, networks and training."""

from dataclasses import field
from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveInt

from fovea_jax.config import FoveatedConfig, StageConfig, Width, settings


@settings
class PaperConfig(FoveatedConfig):
    """The What/Where model. An example in What's batch is four targets."""

    agent: ClassVar[str] = "paper"
    what: StageConfig = field(default_factory=StageConfig)
    where: StageConfig = field(default_factory=StageConfig)
    what_widths: tuple[Width, Width, Width] = (20, 50, 500)
    """Two convolutions and a dense layer."""
    where_widths: Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)] = (1000, 1000)
    shift_deviation: NonNegativeFloat = 15.0
    """Where What's curriculum of shifts ends, in pixels."""
    max_shift: Annotated[int, Field(ge=1, le=128)] = 27
    """The largest shift in What's training and in its accuracy map, in pixels."""
    map_trials: PositiveInt = 1000
    """Trials for each shift in the accuracy map."""
    what_from: str = ""
    """A paper model whose What and accuracy map to keep, so that only Where is trained."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.has_table:
            raise ValueError("a table of scenes needs a belief preset")

    def shortened(self, steps: int) -> dict[str, Any]:
        """A short training also measures the accuracy map on fewer trials."""
        return {"map_trials": min(steps, self.map_trials)}
