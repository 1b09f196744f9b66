"""From the odds to an answer: the class, the place, and the chance that there is a target."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from fovea_jax.models.belief.odds import Odds
from fovea_jax.task import Task

MOST_GUESSING = (
    0.999  # It keeps the readings' say above rounding error, which would pick the label.
)


class Conclusion(NamedTuple):
    """An answer, and the probabilities from which targets are reported."""

    probabilities: Float[Array, " classes"]
    presence: Float[Array, ""]
    prospect: Int[Array, ""]
    """The target's place, as a row of the prospects: the blocks, and then the candidates."""
    held: Float[Array, " rows"]
    """The probability that each candidate is a target."""


def _with_guessing(read: Array, guess: Array, task: Task) -> Array:
    """Class probabilities, if with probability `guess` the target is not one that was read."""
    guess = jnp.minimum(guess, MOST_GUESSING)
    mixed = (1 - guess) * read + guess / len(read)
    return jnp.where(task.cue >= 0, jax.nn.one_hot(task.cue, len(read)), mixed)


def _likeliest_place(odds: Odds, of_candidates: Array, task: Task) -> Array:
    """Given the odds that each candidate is a target of the class that was answered."""
    classes = jnp.where(task.cue >= 0, 1, odds.classes.shape[1])
    return jnp.concatenate([odds.in_reach.ravel() / classes, of_candidates]).argmax()


def pooled(odds: Odds, task: Task) -> Conclusion:
    """Sum over every place, as is right for a scene with one target at most."""
    votes = odds.read[:, None] * odds.classes
    probabilities = _with_guessing(votes.sum(0) / votes.sum(), odds.unread.sum() / odds.total, task)
    for_answer = jnp.where(task.cue >= 0, odds.read, votes[:, probabilities.argmax()])
    presence, held = odds.total / (1 + odds.total), odds.probability(odds.read, task)
    return Conclusion(probabilities, presence, _likeliest_place(odds, for_answer, task), held)


def likeliest(odds: Odds, task: Task) -> Conclusion:
    """Answer with the likeliest candidate, so that the answer is always among the reports.

    A target counts as found only once it has been read, so unread places give even odds at most.
    """
    held = odds.read / (1 + odds.read)
    right = jnp.where(task.cue >= 0, 1, odds.classes.max(1))
    # Of the candidates that are reported, take the one whose label is surest.
    best = jnp.where(
        (held > 0.5).any(), jnp.where(held > 0.5, held * right, 0).argmax(), odds.read.argmax()
    )
    is_best = jnp.arange(len(held)) == best
    elsewhere = odds.unread.sum() + jnp.where(is_best | (held > 0.5), 0, odds.read).sum()
    guess = jnp.where(held[best] > 0.5, 0, elsewhere / (elsewhere + odds.read[best]))
    presence = jnp.maximum(
        held[best], jnp.minimum(odds.unread.sum() / (1 + odds.unread.sum()), 0.5)
    )
    place = _likeliest_place(odds, jnp.where(is_best, odds.read, 0), task)
    place = jnp.where(held[best] > 0.5, odds.unread.size + best, place)
    return Conclusion(_with_guessing(odds.classes[best], guess, task), presence, place, held)
