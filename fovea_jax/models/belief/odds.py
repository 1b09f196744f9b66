"""The odds of a target at every place, read or not. Every answer and every saccade rests on these.

A candidate's odds are its prior, the share of the scene that one reading speaks for, times

    exp(trust x (what_gain x presence + support x Where's log ratio) + bias),

where trust is at most 1, and never weakens evidence against. A memory that knows sizes adds:

- Targets come in crowds. The prior of an octave grows by `crowding` for each target found in it.
- Ink belongs to one target. A candidate keeps only the chance that its stronger rival is false.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax.models.belief.candidates import NO_RIVAL, Candidates, trust
from fovea_jax.models.belief.config import MemoryConfig
from fovea_jax.models.belief.octaves import Octaves
from fovea_jax.models.belief.sizes import BEST
from fovea_jax.task import Task

READ_AREA = 0.25  # The share of a target's frame that one reading speaks for.
LIMIT = 40.0  # On log odds, so that they stay finite.


class Odds(NamedTuple):
    """The odds of what is sought: with a cue, of a target of that class."""

    read: Float[Array, " rows"]
    """Of each candidate."""
    classes: Float[Array, "rows classes"]
    """Each candidate's class probabilities, supposing that it is a target."""
    unread: Float[Array, "rows columns"]
    """In each block."""
    in_reach: Float[Array, "rows columns"]
    """Within the fovea's reach of each block's best place."""
    rates: Float[Array, " octaves"]
    """The prior number of targets in each octave."""
    cued_share: Float[Array, ""]
    """The prior chance that a target is of the class sought."""

    @property
    def total(self) -> Float[Array, ""]:
        """Of a target anywhere, if there is at most one."""
        return self.read.sum() + self.unread.sum()

    def probability(self, odds: Array, task: Task) -> Array:
        """With one target, places compete with each other. With many, each is judged by itself."""
        return odds / (1 + jnp.where(task.many, odds, self.total))


def and_also(odds: Array, probability: Array | float) -> Array:
    """The odds of an event with these `odds` together with another, of this `probability`."""
    return probability * odds / (1 + (1 - probability) * odds)


def _likelihood_ratios(candidates: Candidates, config: MemoryConfig) -> Array:
    evidence = config.what_gain * candidates.presence + config.support * candidates.support
    evidence = jnp.where(evidence > 0, trust(candidates) * evidence, evidence) + config.bias
    return jnp.where(candidates.weight > 0, jnp.exp(jnp.clip(evidence, -LIMIT, LIMIT)), 0)


def _in_crowds(
    odds: Array, candidates: Candidates, priors: Array, octaves: Octaves, crowding: Array | float
) -> tuple[Array, Array]:
    """Weigh odds that suppose one target in their own octave. Also count each octave's targets."""
    numbers = np.arange(len(priors))
    octave = jnp.clip(
        candidates.log_sizes - BEST - np.log2(octaves.zooms[0]), 0, (priors > 0).sum() - 1
    )
    shares = jnp.maximum(1 - abs(octave[:, None] - numbers), 0)  # Between the two nearest octaves.
    prior = shares @ priors
    alone = prior * odds / (1 + prior * odds)
    found = jnp.where(alone > 0.5, crowding * alone, 0)[:, None] * shares
    others = (shares * jnp.maximum(found.sum(0) - found, 0)).sum(1)
    return odds * (prior + others), found.sum(0)


def _less_rivals(odds: Array, candidates: Candidates) -> Array:
    rival = jnp.where(candidates.rival == NO_RIVAL, 0, odds[candidates.rival])
    return jnp.where(rival > odds, and_also(odds, 1 / (1 + rival)), odds)


def weigh(
    candidates: Candidates,
    block_odds: tuple[Array, Array],
    priors: Float[Array, " octaves"],
    task: Task,
    *,
    octaves: Octaves,
    config: MemoryConfig,
    fovea: int,
    sized: bool,
) -> Odds:
    """`block_odds` are those of each whole block, and of its best place, within their octave."""
    frames = (fovea * 2**candidates.log_sizes) ** 2 / task.size.prod()
    read, rates = READ_AREA * _likelihood_ratios(candidates, config), priors
    if sized:
        read, found = _in_crowds(
            read * jnp.minimum(frames, 1), candidates, priors, octaves, config.crowding
        )
        read, rates = _less_rivals(read, candidates), priors + jnp.where(task.many, found, 0)
    else:
        read = read * frames
    classes, cued = jax.nn.softmax(candidates.logits / config.temperature), task.cue >= 0
    read = and_also(read, jnp.where(cued, classes[:, task.cue], 1))
    share = jnp.where(cued, 1 / classes.shape[1], 1)
    unread, in_reach = (and_also(rates[octaves.of_blocks()] * odds, share) for odds in block_odds)
    return Odds(read, classes, unread, in_reach, rates, share)
