"""Stopping rules: hashable callables from a belief to whether to answer now."""

from dataclasses import dataclass

from jaxtyping import Array, Bool

from fovea_jax.errors import FoveaError
from fovea_jax.models.belief.evidence import Belief


@dataclass(frozen=True)
class Confident:
    """Stop once the chance of an error that more looks could remove is below `1 - confidence`.

    An ambiguous target that has been well seen therefore ends the search, as does an empty scene.
    """

    confidence: float

    def __post_init__(self) -> None:
        if not 0 < self.confidence < 1:
            raise FoveaError(f"confidence must lie between 0 and 1, not {self.confidence}.")

    def __call__(self, belief: Belief) -> Bool[Array, ""]:
        return belief.doubt < 1 - self.confidence
