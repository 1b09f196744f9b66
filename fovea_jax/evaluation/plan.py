"""What `fovea evaluate` is asked to measure."""

from collections.abc import Sequence
from typing import NamedTuple

from fovea_jax.progress import Progress
from fovea_jax.storage.journal import Journal


class Plan(NamedTuple):
    """The command's flags, as a kind's own evaluation gets them. None leaves it the choice."""

    trials: int | None
    saccades: int | None
    contrasts: Sequence[float]
    eccentricities: Sequence[float]
    fixed_only: bool
    pictures: int
    seed: int
    progress: Progress
    journal: Journal
