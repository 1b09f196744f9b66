"""Stopping rules: functions, or callable pytrees, from a belief to whether to answer now."""

from jaxtyping import Array, Bool

from fovea_jax.errors import FoveaError
from fovea_jax.models.belief.evidence import Belief
from fovea_jax.part import Part
from fovea_jax.task import known_value


class Confident(Part):
    """Stop once the chance of an error that more looks could remove is below `1 - confidence`.

    An ambiguous target that has been well seen therefore ends the search, as does an empty scene.
    """

    confidence: float

    def __post_init__(self) -> None:
        value = known_value(self.confidence)
        if value is not None and not ((value > 0) & (value < 1)).all():
            raise FoveaError(f"confidence must lie between 0 and 1, not {self.confidence}.")

    def __call__(self, belief: Belief) -> Bool[Array, ""]:
        return belief.doubt < 1 - self.confidence
