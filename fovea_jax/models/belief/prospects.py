"""What a look at each place is worth: the doubt that it is expected to remove.

an unread place:  P(a target within the fovea's reach)
                  + PERIPHERAL_GAIN x P(a target in the 3 x 3 blocks about it)
                  + EXPLORATION_GAIN x the prior of those blocks x (their unseen share)²
a candidate:      P(target) x P(the answer about it is wrong) x exp(-NOVELTY x its visits)
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from fovea_jax.geometry import squared_distance
from fovea_jax.models.belief.candidates import Candidates
from fovea_jax.models.belief.evidence import Prospects
from fovea_jax.models.belief.octaves import BLOCK, Octaves, cell_side
from fovea_jax.models.belief.odds import Odds
from fovea_jax.models.belief.places import Blocks
from fovea_jax.models.belief.sizes import BEST, CLOSE, COMFORTABLE, SMALLEST_READ
from fovea_jax.task import LEAST_ZOOM, Task

PERIPHERAL_GAIN = 0.03  # The worth of bringing a place into view, next to that of reading it.
EXPLORATION_GAIN = 2.0  # The same for unseen ground, where a plain target would show at once.
NOVELTY = 1.2  # Each centred look leaves exp(-NOVELTY) of what a place can still teach.
MOST_SHIFT = 0.3  # A first look's zoom stays within this of its octave's, so that it counts there.
AIM = 3.0  # A gaze within this many of the fovea's samples of a prospect is aimed at it.


def _around(grid: Float[Array, "rows columns"]) -> Array:
    """The sum over each block and its eight neighbours."""
    padded = jnp.pad(grid, 1)
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]


def first_look_gains(odds: Odds, blocks: Blocks, task: Task, octaves: Octaves, fovea: int) -> Array:
    """For the best place of each block."""
    numbers = octaves.of_blocks()
    area = (3 * BLOCK * cell_side(fovea) * octaves.zooms) ** 2
    prior = (odds.cued_share * odds.rates * area / task.size.prod())[numbers]
    # Squaring the unseen share favours wide open ground over slivers, such as a disc's corners.
    unseen = odds.probability(prior * (_around(blocks.unseen) / 9) ** 2, task)
    in_reach, unread = odds.probability(odds.in_reach, task), odds.probability(odds.unread, task)
    gains = in_reach + PERIPHERAL_GAIN * _around(unread) + EXPLORATION_GAIN * unseen
    return jnp.where(in_reach > 0, gains, 0)


def second_look_gains(odds: Odds, candidates: Candidates, task: Task) -> Array:
    """For each candidate."""
    held = odds.probability(odds.read, task)
    right = held * jnp.where(task.cue >= 0, 1, odds.classes.max(1))
    return held * (1 - right) * jnp.exp(-NOVELTY * candidates.visits)


def first_look_zooms(blocks: Blocks, octaves: Octaves) -> Array:
    """A first look keeps to its octave's zoom, if that is comfortable for the size seen."""
    shift = blocks.best_size - jnp.clip(blocks.best_size, *COMFORTABLE)
    zooms = octaves.zooms[octaves.of_blocks()] * 2 ** jnp.clip(shift, -MOST_SHIFT, MOST_SHIFT)
    return jnp.maximum(zooms, LEAST_ZOOM)


def second_look_zooms(odds: Odds, candidates: Candidates) -> Array:
    """Step back to learn whether a thing is a target, and close in to learn its class."""
    held = odds.read / (1 + odds.read)
    doubts_class = held * (1 - odds.classes.max(1)) > 1 - held
    zooms = 2 ** (candidates.log_sizes - jnp.where(doubts_class, CLOSE, BEST))
    # Enlarging the picture shows nothing new, so it is done only as far as it must be.
    enlarged = jnp.clip(2 ** (candidates.log_sizes - SMALLEST_READ), LEAST_ZOOM, 1)
    return jnp.maximum(zooms, enlarged)


def zoom_for(gaze: Float[Array, "2"], prospects: Prospects) -> Array | None:
    """The zoom of the best prospect at which a gaze is aimed, or else of the nearest."""
    if prospects.zooms is None:
        return None
    squared = squared_distance(prospects.positions, gaze) / prospects.zooms**2
    aimed_at = jnp.where(squared <= AIM**2, prospects.gains, 0)
    nearest = jnp.where(prospects.gains > 0, squared * prospects.zooms**2, jnp.inf).argmin()
    return prospects.zooms[jnp.where(aimed_at.max() > 0, aimed_at.argmax(), nearest)]
