"""What goes into a batch of searches, and what comes out."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from fovea_jax.sensors.base import Glimpse
from fovea_jax.task import NO_CUE, Decision, Reports


class Request(struct.PyTreeNode):
    """What is asked in every trial of a batch."""

    cue: Int[ArrayLike, ""] = NO_CUE
    many: Bool[ArrayLike, ""] = False
    target_size: tuple[float, float] | None = struct.field(pytree_node=False, default=None)
    most_saccades: int | None = struct.field(pytree_node=False, default=None)
    """For a search that stops by itself. By default it grows with the scene."""


class Trials(NamedTuple):
    """One row for each trial."""

    indices: Int[Array | np.ndarray, "*trials"]
    """They decide the random numbers. Negative ones are padding."""
    items: Any
    """What the source is to draw, or None to draw at random."""


class Answer(NamedTuple):
    """A decision, reduced to what results need."""

    gaze: Float[Array, "... 2"]
    label: Int[Array, "..."]
    probability: Float[Array, "..."]
    """Of that label, supposing that there is a target."""
    presence: Float[Array, "..."]
    position: Float[Array, "... 2"]
    extent: Float[Array, "... 2"] | None = None
    """The target's width and height, from agents that estimate them."""
    zoom: Float[Array, "..."] | None = None
    """Of the look, if it was taken at a zoom."""


class Outcome(NamedTuple):
    """Finished searches, one row for each."""

    answers: Answer
    """Shaped (trials, looks); a search that stops by itself keeps its last look alone."""
    reports: Reports | None
    saccades: Int[Array, " trials"]
    scanpath: Float[Array, "trials looks 2"]
    """Only the first `saccades + 1` gazes count."""
    true_labels: Int[Array, "trials targets"]
    true_positions: Float[Array, "trials targets 2"]
    zooms: Float[Array, "trials looks"] | None = None
    """The zoom at each gaze of the scanpath, if the looks were taken at a zoom."""


class LookSummary(NamedTuple):
    """What results need of each look."""

    answers: Answer
    reports: Reports | None


def keep_answer(glimpse: Glimpse, decision: Decision) -> LookSummary:
    """Reduce a decision to that."""
    label, probability = decision.probabilities.argmax(), decision.probabilities.max()
    presence = jnp.asarray(decision.presence, probability.dtype)
    answer = Answer(
        glimpse.gaze, label, probability, presence, decision.position, decision.extent, glimpse.zoom
    )
    return LookSummary(answer, decision.reports)
