"""The settings of a Bayesian searcher."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from fovea_jax.config import ModelConfig, settings


@settings
class IdealConfig(ModelConfig):
    """A searcher with the exact posterior. Its senses come from the task, or `with_visibility`."""

    agent: ClassVar[str] = "ideal"
    policy: Literal["ideal", "elm", "map"] = "ideal"
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """Stop once one place has this posterior probability."""
