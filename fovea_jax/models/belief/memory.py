"""The belief agent's memory: odds for the places not yet read, and for those that were.

A look updates two things: the maps of unread places (`places.py`), one for each octave of size
(`octaves.py`), and the list of candidates that the fovea has read (`candidates.py`). Reading the
memory turns both into odds (`odds.py`), and those into an answer (`answers.py`) and the worth of
each next look (`prospects.py`). Each of those files begins with its equations.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from fovea_jax.errors import FoveaError
from fovea_jax.geometry import centre
from fovea_jax.models.belief import answers, candidates, places, prospects
from fovea_jax.models.belief.config import MemoryConfig
from fovea_jax.models.belief.evidence import Belief, Evidence, Memory, Prospects
from fovea_jax.models.belief.octaves import (
    BLOCK,
    Octaves,
    cell_side,
    magnified,
    octave_priors,
    plan_octaves,
)
from fovea_jax.models.belief.odds import Odds, and_also, weigh
from fovea_jax.part import Part
from fovea_jax.stimuli.base import NO_LABEL
from fovea_jax.task import Map, Reports, Task, known_value

RECENT_GAZES = 64
SETTINGS = tuple(field.name for field in dataclasses.fields(MemoryConfig))


def _unchecked_config(_: None, values: Any) -> MemoryConfig:
    """JAX rebuilds a config from tracers and gradients, which its checks would refuse."""
    config = object.__new__(MemoryConfig)
    vars(config).update(zip(SETTINGS, values, strict=True))
    return config


jax.tree_util.register_pytree_with_keys(
    MemoryConfig,
    lambda config: ([(jax.tree_util.GetAttrKey(n), getattr(config, n)) for n in SETTINGS], None),
    _unchecked_config,
)


class MapState(NamedTuple):
    """What `MapMemory` keeps."""

    task: Task
    looks: Int[Array, ""]
    seen: Float[Array, "recent 2"]
    priors: Float[Array, " octaves"]
    places: places.Places
    candidates: candidates.Candidates


class MapMemory(Part):
    """A probability map over the scene, and the class evidence at each place that was read.

    "No target" has even prior odds. With `zooms`, there is a map for each octave of size.
    """

    config: MemoryConfig
    classes: int = struct.field(pytree_node=False)
    fovea: int = struct.field(pytree_node=False)
    zooms: bool = struct.field(pytree_node=False, default=False)

    def _octaves(self, task: Task) -> Octaves:
        return plan_octaves(task, self.fovea, zooms=self.zooms)

    def init(self, task: Task) -> MapState:
        """Every place is equally likely."""
        if (cue := known_value(task.cue)) is not None and cue >= self.classes:
            raise FoveaError(
                f"The cue is class {cue}, but classes run from 0 to {self.classes - 1}."
            )
        octaves = self._octaves(task)
        return MapState(
            task,
            jnp.int32(0),
            jnp.tile(centre(task.size), (RECENT_GAZES, 1)),
            octave_priors(octaves, task, self.fovea, self.config.large_prior),
            places.empty_places(task, octaves, self.fovea),
            candidates.no_candidates(task, self.classes, self.fovea * octaves.zooms[0]),
        )

    def update(self, state: MapState, evidence: Evidence) -> MapState:
        """Take in one look."""
        task, config, fovea, priors = state.task, self.config, self.fovea, state.priors
        if evidence.zoom is None:  # The eye cannot zoom, so no other octave will ever be seen.
            priors = jnp.zeros_like(priors).at[0].set(1)
        unread = places.update_places(
            state.places, evidence, task, self._octaves(task), config, fovea
        )
        position = candidates.reading_position(evidence, task)
        if self.zooms:
            support = evidence.near(position, places.FOVEAL_REACH * fovea)
        else:
            support = places.support_at(unread, position, config, fovea)
        read = candidates.add_reading(state.candidates, evidence, position, support, fovea)
        seen = jnp.concatenate([evidence.gaze[None], state.seen[:-1]])
        return MapState(task, state.looks + 1, seen, priors, unread, read)

    def read(self, state: MapState) -> Belief:
        """Turn the odds into probabilities, an answer, and prospects for the next look."""
        task, blocks, read = state.task, state.places.blocks, state.candidates
        octaves = self._octaves(task)
        odds = weigh(
            read,
            (blocks.odds, blocks.best_odds),
            state.priors,
            task,
            octaves=octaves,
            config=self.config,
            fovea=self.fovea,
            sized=self.zooms,
        )
        answer = (answers.likeliest if self.zooms else answers.pooled)(odds, task)
        second_looks = prospects.second_look_gains(odds, read, task)
        ahead = self._prospects(state, odds, second_looks)
        extent, extents = self._extents(state, answer.prospect)
        labels = jnp.where(task.cue >= 0, task.cue, odds.classes.argmax(1))
        confidences = answer.held * jnp.where(task.cue >= 0, 1, odds.classes.max(1))
        labels = jnp.where(answer.held > 0.5, labels, NO_LABEL)
        return Belief(
            task=task,
            looks=state.looks,
            seen=state.seen,
            probabilities=answer.probabilities,
            presence=answer.presence,
            position=ahead.positions[answer.prospect],
            reports=Reports(labels, read.positions, confidences, extents),
            doubt=odds.probability(odds.unread, task).sum() + second_looks.sum(),
            prospects=ahead,
            map=self._map(state, odds, lambda cells: cells, odds.read),
            gain_map=self._map(
                state, odds, lambda cells: odds.probability(cells, task), second_looks
            ),
            extent=extent,
        )

    def _prospects(self, state: MapState, odds: Odds, second_looks: Array) -> Prospects:
        """A row for each block, and then one for each candidate."""
        task, blocks, read = state.task, state.places.blocks, state.candidates
        octaves, zooms = self._octaves(task), None
        first_looks = prospects.first_look_gains(odds, blocks, task, octaves, self.fovea).ravel()
        if self.zooms and task.needs_zoom(self.fovea):
            first_zooms = prospects.first_look_zooms(blocks, octaves).ravel()
            zooms = jnp.concatenate([first_zooms, prospects.second_look_zooms(odds, read)])
        return Prospects(
            jnp.concatenate([blocks.best_place.reshape(-1, 2), read.positions]),
            odds.probability(jnp.concatenate([odds.in_reach.ravel(), odds.read]), task),
            jnp.concatenate([first_looks, second_looks]),
            jnp.arange(len(first_looks) + len(second_looks)) >= len(first_looks),
            zooms,
        )

    def _extents(self, state: MapState, prospect: Array) -> tuple[Array | None, Array | None]:
        """The width and height of one prospect, and of every candidate. An unread one is square."""
        if not self.zooms:
            return None, None
        octaves, blocks = self._octaves(state.task), state.places.blocks
        unread = (octaves.zooms[octaves.of_blocks()] * 2**blocks.best_size).ravel()
        read, row = self.fovea * 2**state.candidates.log_extents, prospect - len(unread)
        return jnp.where(row < 0, self.fovea * unread[prospect], read[row]), read

    def _map(
        self, state: MapState, odds: Odds, of_cells: Callable[[Array], Array], of_candidates: Array
    ) -> Map:
        """A distribution over the finest cells, summed over the octaves and the candidates."""
        octaves, fovea = self._octaves(state.task), self.fovea
        rows, columns = BLOCK * octaves.counts[0][::-1]
        mass = jnp.zeros((rows, columns))
        for octave, zoom in enumerate(octaves.zooms):
            region, ratio = octaves.region(octave, BLOCK), 2**octave
            cells = jax.tree.map(lambda layer, region=region: layer[region], state.places.cells)
            positions = places.cell_positions(cells.total.shape, fovea)
            own = places.cell_odds(cells, positions, state.task.size / zoom, self.config, fovea)
            own = of_cells(and_also(odds.rates[octave] * own, odds.cued_share)) / ratio**2
            mass += own[jnp.arange(rows) // ratio][:, jnp.arange(columns) // ratio]
        positions = magnified(places.cell_positions(mass.shape, fovea), float(octaves.zooms[0]))
        side = cell_side(fovea) * octaves.zooms[0]
        mass = jnp.where((positions - side / 2 < state.task.size - 0.5).all(-1), mass, 0)
        column, row = ((state.candidates.positions.T + 0.5) // side).astype(int)
        mass = mass.at[row, column].add(of_candidates)
        return Map(positions, jnp.log(mass / mass.sum()))


class Forgetful(Part):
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
