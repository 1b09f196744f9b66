"""The losses of the two pathways.

Where's logit for place i is z_i = log ratio + log(the place's area x TARGET_DENSITY), the log of
the odds that a target is there. With E the sum of exp(z) over the places far from every target, and
T its sum over the places near one target, a look's loss is

    log(1 + E) / 2  +  for each target in view:  log(1 + E + T) - (the mean of z under its peak).

So each target must beat the empty places and "none", and "none" must beat the empty places.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from fovea_jax.geometry import squared_distance
from fovea_jax.models.belief.networks import Reading, Sighting
from fovea_jax.models.belief.sizes import TOLERATED, VISIBLE
from fovea_jax.models.belief.views import View
from fovea_jax.stimuli.base import Display

# Lengths, in sides of the fovea.
READ_DEVIATION = 0.11  # Of a training gaze from its target.
READ_REACH, EMPTY_GAP = 0.4, 0.57  # What must see a target within the one, and none past the other.
SAME_TARGET = 0.4  # A place this near to a target is not empty.
PEAK_WIDTH = 0.055  # Of the peak that Where should put on a target.
TIE = 0.08  # A look that is this near to being midway between two targets may read either.
OFFSET_UNIT = 1 / 14  # Errors of the offset count as squares up to this, and in proportion beyond.

TARGET_DENSITY = 2e-4  # About that of the training displays, so that Where gives likelihood ratios.
MOST_IN_VIEW = 10  # A source lists its targets first, and no more than this are scored.
NEVER = -1e4  # A logit that leaves a place out.
OFFSET_WEIGHT, SIZE_WEIGHT = 0.2, 2.0


class _Placing(NamedTuple):
    loss: Float[Array, ""]
    peaks: Float[Array, "targets places"]
    """The share of each target that each place should hold."""
    empty_logits: Float[Array, " places"]


def _placing(
    log_ratios: Array, offsets: Array, radii: Array | float, scored: Array, view: View, fovea: int
) -> _Placing:
    """The loss at the head of this file. Places within `radii` of a target are near to it."""
    places, area = view.places()
    log_area = jnp.log(jnp.broadcast_to(area, log_ratios.shape)).ravel()
    logits = log_ratios.ravel() + log_area + jnp.log(TARGET_DENSITY)
    squared = squared_distance(offsets[:, None], places.reshape(-1, 2))
    near = squared < jnp.reshape(radii, (-1, 1)) ** 2
    empty = jnp.where(near.any(0), NEVER, logits)
    none = jax.nn.softplus(jax.nn.logsumexp(empty))
    rivals = jnp.logaddexp(none, jax.nn.logsumexp(jnp.where(near, logits, NEVER), 1))
    # An absent target's distance is so great that its rounding alone could overflow the softmax.
    in_view = view.locate(offsets)[2]
    squared = jnp.where(in_view[:, None], squared, 0)
    peaks = jax.nn.softmax(log_area - squared / (2 * (PEAK_WIDTH * fovea) ** 2), 1)
    of_targets = jnp.where(in_view & scored, rivals - peaks @ logits, 0)
    return _Placing(0.5 * none + of_targets.sum(), peaks, empty)


def placement_loss(
    log_ratios: Float[Array, "rows columns"], offsets: Float[Array, "n 2"], view: View, fovea: int
) -> Array:
    """Where's loss for one look at targets of the fovea's own size."""
    return _placing(log_ratios, offsets, SAME_TARGET * fovea, jnp.bool_(True), view, fovea).loss


class Truth(NamedTuple):
    """A display's targets, as the losses need them."""

    positions: Float[Array, "targets 2"]
    labels: Int[Array, " targets"]
    log_sizes: Float[Array, " targets"]
    log_extents: Float[Array, "targets 2"]
    visible: Bool[Array, " targets"]
    """It must be seen."""
    tolerated: Bool[Array, " targets"]
    """It may be seen."""


def truth_of(display: Display, fovea: int) -> Truth:
    """For looks at zoom 1."""
    assert display.frames is not None and display.extents is not None
    labels, log_sizes = display.labels, jnp.log2(jnp.maximum(display.frames, 1) / fovea)
    visible, tolerated = (
        (labels >= 0) & (log_sizes >= low) & (log_sizes <= high)
        for low, high in (VISIBLE, TOLERATED)
    )
    log_extents = jnp.log2(jnp.maximum(display.extents, 1) / fovea)
    truth = Truth(display.positions, labels, log_sizes, log_extents, visible, tolerated)
    return jax.tree.map(lambda column: column[:MOST_IN_VIEW], truth)


def sighting_loss(
    sighting: Sighting, gaze: Array, truth: Truth, *, view: View, fovea: int
) -> tuple[Array, Float[Array, " places"]]:
    """Where's loss for one look at targets of any size, and its logits at the empty places.

    A target that is only tolerated counts neither way. The size is regressed under each peak.
    """
    offsets = truth.positions - gaze
    # Places are coarser further out, and a small target must still own some.
    relative = jnp.minimum(2**truth.log_sizes + jnp.hypot(*offsets.T) / (5 * fovea), 1.2)
    radii = jnp.where(truth.tolerated, SAME_TARGET * fovea * relative, 0)
    placing = _placing(sighting.log_ratios, offsets, radii, truth.visible, view, fovea)
    error = optax.huber_loss(placing.peaks @ sighting.log_sizes.ravel(), truth.log_sizes, delta=0.3)
    sizing = jnp.where(truth.tolerated & view.locate(offsets)[2], error, 0).sum()
    return placing.loss + SIZE_WEIGHT * sizing, placing.empty_logits


class Wanted(NamedTuple):
    """What a reading should say, and which parts of it are scored."""

    label: Int[Array, ""]
    present: Bool[Array, ""]
    offset: Float[Array, "2"]
    scores_presence: Bool[Array, ""]
    scores_target: Bool[Array, ""]
    log_sizes: Float[Array, "3"] | None = None
    """The width, the height and the size, relative to the fovea."""


def wanted_at(gaze: Array, truth: Truth, *, fovea: int) -> Wanted:
    """A reading is about the nearest target that may be seen."""
    distances = jnp.sqrt(squared_distance(gaze, truth.positions)) / fovea
    distances = jnp.where(truth.tolerated, distances, jnp.inf)
    row, distance = distances.argmin(), distances.min()
    in_reach, tied = distance < READ_REACH, (distances < distance + TIE).sum() > 1
    present = in_reach & truth.visible[row]
    return Wanted(
        label=jnp.maximum(truth.labels[row], 0),
        present=present,
        offset=truth.positions[row] - gaze,
        scores_presence=present | (distance > EMPTY_GAP),
        scores_target=in_reach & ~tied,
        log_sizes=jnp.append(truth.log_extents[row], truth.log_sizes[row]),
    )


def reading_loss(reading: Reading, wanted: Wanted, *, fovea: int) -> Array:
    """Is there a target? If so, which class is it, where exactly, and how large?"""
    presence = optax.sigmoid_binary_cross_entropy(reading.presence, wanted.present)
    target = optax.softmax_cross_entropy_with_integer_labels(reading.logits, wanted.label)
    miss = (reading.offset - wanted.offset) / (OFFSET_UNIT * fovea)
    target += OFFSET_WEIGHT * optax.huber_loss(miss).sum()
    if wanted.log_sizes is not None:
        assert reading.log_extent is not None and reading.log_size is not None
        sizes = jnp.append(reading.log_extent, reading.log_size)
        target += SIZE_WEIGHT * optax.huber_loss(sizes, wanted.log_sizes, delta=0.2).sum()
    return jnp.where(wanted.scores_presence, presence, 0) + jnp.where(
        wanted.scores_target, target, 0
    )
