"""The belief agent's memory: odds for the places not yet read, and for those that were."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from fovea_jax.geometry import centre
from fovea_jax.models.belief import candidates as read_places
from fovea_jax.models.belief import places as unread_places
from fovea_jax.models.belief.config import MemoryConfig
from fovea_jax.models.belief.evidence import Belief, Evidence, Memory, Prospects
from fovea_jax.stimuli.base import NO_LABEL
from fovea_jax.task import Map, Reports, Task

RECENT_GAZES = 64
READ_AREA = 0.25  # The share of the fovea's area that one reading speaks for.
PERIPHERAL_GAIN = 0.03  # The worth of bringing a place into view, next to that of reading it.
EXPLORATION_GAIN = 2.0  # The same for unseen ground, where a plain target would show at once.
NOVELTY = 1.2  # Each centred look leaves exp(-NOVELTY) of what a place can still teach.


class MapState(NamedTuple):
    """What `MapMemory` keeps."""

    task: Task
    looks: Int[Array, ""]
    seen: Float[Array, "recent 2"]
    places: unread_places.Places
    candidates: read_places.Candidates


def _for_share(odds: Array, share: Array | float) -> Array:
    """The odds of a target that is also of the cued class, which has probability `share`."""
    return share * odds / (1 + (1 - share) * odds)


def _neighbourhood_sum(grid: Array) -> Array:
    rows = jnp.pad(grid, 1)
    rows = rows[:-2] + rows[1:-1] + rows[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]


@dataclass(frozen=True)
class MapMemory:
    """A probability map over the scene, and the class evidence at each place that was read.

    With one target, places compete with each other and with "no target", which has even prior
    odds. With `task.many`, each place is judged by itself.
    """

    config: MemoryConfig
    classes: int
    fovea: int

    def init(self, task: Task) -> MapState:
        """Every place is equally likely."""
        return MapState(
            task,
            jnp.int32(0),
            jnp.tile(centre(task.size), (RECENT_GAZES, 1)),
            unread_places.empty_places(task, self.config, self.fovea),
            read_places.no_candidates(task, self.classes, self.fovea),
        )

    def update(self, state: MapState, evidence: Evidence) -> MapState:
        """Take in one look."""
        task, config, fovea = state.task, self.config, self.fovea
        places = unread_places.update_places(state.places, evidence, task, config, fovea)
        position = read_places.reading_position(evidence, task)
        support = unread_places.support_at(places, position, config, fovea)
        candidates = read_places.add_reading(state.candidates, evidence, position, support, fovea)
        seen = jnp.concatenate([evidence.gaze[None], state.seen[:-1]])
        return MapState(task, state.looks + 1, seen, places, candidates)

    def _candidate_odds(self, state: MapState) -> tuple[Array, Array]:
        """The odds that each read place holds what is sought, and its class probabilities."""
        config, candidates, task = self.config, state.candidates, state.task
        evidence = config.what_gain * candidates.presence + config.support * candidates.support
        prior = READ_AREA * self.fovea**2 / task.size.prod()
        odds = prior * jnp.exp(jnp.clip(evidence + config.bias, -40, 40)) * (candidates.weight > 0)
        classes = jax.nn.softmax(candidates.logits / config.temperature)
        return _for_share(odds, jnp.where(task.cue < 0, 1, classes[:, task.cue])), classes

    def read(self, state: MapState) -> Belief:
        """Turn the odds into probabilities, an answer, and prospects for the next look."""
        task, blocks, candidates = state.task, state.places.blocks, state.candidates
        cued = task.cue >= 0
        share = jnp.where(cued, 1 / self.classes, 1)
        odds, classes = self._candidate_odds(state)
        unread_odds = _for_share(blocks.odds, share)
        total = odds.sum() + unread_odds.sum()

        def probability(odds: Array) -> Array:
            return odds / (1 + jnp.where(task.many, odds, total))

        held, unread = probability(odds), probability(unread_odds)
        in_reach = probability(_for_share(blocks.best_odds, share)).ravel()
        certainty = held * jnp.where(cued, 1, classes.max(1))
        second_look = held * (1 - certainty) * jnp.exp(-NOVELTY * candidates.weight)
        # Squaring the unseen share favours wide open ground over slivers, such as a disc's corners.
        around = (3 * unread_places.BLOCK * unread_places.cell_side(self.fovea)) ** 2
        unseen = around / task.size.prod() * (_neighbourhood_sum(blocks.unseen) / 9) ** 2
        first_look = (
            in_reach
            + (
                PERIPHERAL_GAIN * _neighbourhood_sum(unread)
                + EXPLORATION_GAIN * probability(share * unseen)
            ).ravel()
        )
        prospects = Prospects(
            jnp.concatenate([blocks.best_place.reshape(-1, 2), candidates.positions]),
            jnp.concatenate([in_reach, held]),
            jnp.concatenate([first_look * (in_reach > 0), second_look]),
            jnp.arange(len(in_reach) + len(held)) >= len(in_reach),
        )

        votes = odds[:, None] * classes
        # The cap keeps the readings' say above rounding error, which would else pick the label.
        guess = jnp.minimum(unread_odds.sum() / total, 0.999)
        probabilities = (1 - guess) * votes.sum(0) / votes.sum() + guess / self.classes
        probabilities = jnp.where(cued, jax.nn.one_hot(task.cue, self.classes), probabilities)
        for_answer = jnp.where(cued, odds, votes[:, probabilities.argmax()])
        best_unread = _for_share(blocks.best_odds, share).ravel() / jnp.where(cued, 1, self.classes)
        labels = jnp.where(cued, task.cue, classes.argmax(1))
        return Belief(
            task=task,
            looks=state.looks,
            seen=state.seen,
            probabilities=probabilities,
            presence=total / (1 + total),
            position=prospects.positions[jnp.concatenate([best_unread, for_answer]).argmax()],
            reports=Reports(
                jnp.where(held > 0.5, labels, NO_LABEL), candidates.positions, certainty
            ),
            doubt=unread.sum() + second_look.sum(),
            prospects=prospects,
            map=self._map(state, lambda cells: _for_share(cells, share), odds),
            gain_map=self._map(state, lambda c: probability(_for_share(c, share)), second_look),
        )

    def _map(
        self, state: MapState, of_cells: Callable[[Array], Array], of_candidates: Array
    ) -> Map:
        """A distribution over the cells, with each candidate's mass in the cell where it lies."""
        cells, fovea = state.places.cells, self.fovea
        positions = unread_places.cell_positions(cells.total.shape, fovea)
        mass = of_cells(unread_places.cell_odds(cells, positions, state.task, self.config, fovea))
        column, row = (state.candidates.positions.T + 0.5) // unread_places.cell_side(fovea)
        mass = mass.at[row.astype(int), column.astype(int)].add(of_candidates)
        return Map(positions, jnp.log(mass / mass.sum()))


@dataclass(frozen=True)
class Forgetful:
    """The control without memory: each look starts from nothing."""

    memory: Memory

    def init(self, task: Task) -> tuple[Task, Any]:
        """The inner memory's state, beside the task from which to rebuild it."""
        return task, self.memory.init(task)

    def update(self, state: tuple[Task, Any], evidence: Evidence) -> tuple[Task, Any]:
        """Keep this look alone."""
        task, _ = state
        return task, self.memory.update(self.memory.init(task), evidence)

    def read(self, state: tuple[Task, Any]) -> Belief:
        """What the last look implies."""
        return self.memory.read(state[1])
