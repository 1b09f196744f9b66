"""The photo agent's memory. It keeps the belief agent's protocol, and so shares its other parts.

One look reads hundreds of places, and may find several things. So the memory holds

- for each of Where's cells, the odds u = prior x Where's likelihood ratio x the share still unread;
- for each find (`finds.py`), the odds o that What gives it. Its confidence is o / (1 + o).

A first look is worth the u that it would read. A second is worth a find's confidence, as far as no
look has yet shown it well. Their sum is the doubt on which the search stops.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from fovea_jax.geometry import centre
from fovea_jax.models.belief.evidence import Belief, Evidence, Prospects
from fovea_jax.models.photo import finds as found
from fovea_jax.models.photo.config import Calibration
from fovea_jax.models.photo.eye import Periphery
from fovea_jax.models.photo.finds import Finds, Window
from fovea_jax.models.photo.lattice import Cells, cells_for, cover, look_zoom, where_spacing
from fovea_jax.part import Part
from fovea_jax.stimuli.base import NO_LABEL
from fovea_jax.task import LEAST_ZOOM, Map, Reports, Task

RECENT_GAZES, FIRST_LOOKS, MOST_VISITS = 64, 48, 3
SCAN_OVERLAP, MOST_SCANNED = 28, 256  # In the fovea's samples; and in windows.
EDGE = 21  # Within this many samples of the fovea's edge, a place is only partly read.
OVERHANG = 0.1  # The share of the fovea that a first look may spend outside the picture.
COARSEST = 1.6  # A look reads the cells that ask for a zoom at most this many times finer.
WELL_SEEN = 0.7  # The weight of a find that needs no second look.
READABLE = (32, 128)  # The sizes of target, in the fovea's samples, that a first look can find.
SIZE_SLACK = 2.0  # A find's size may be out by this factor before it cannot be the size asked for.
REFERENCE_AREA = 448 * 336  # In the fovea's samples. In a larger picture, the odds of a find fall.
GREATEST_LOG_ODDS = 30  # So that sums of odds stay finite.
SAME_THING = 0.5  # The intersection over union at which two classes claim one thing.
FRINGE_AREA, FRINGE_REACH = 0.35, 1.7
"""A find this much smaller than a stronger one, within this many times its box, is its fringe."""
TINY = 1e-20


class PhotoState(NamedTuple):
    """What `PhotoMemory` keeps."""

    task: Task
    looks: Int[Array, ""]
    seen: Float[Array, "recent 2"]
    cells: Cells
    log_ratios: Float[Array, "classes cells"]
    unread: Float[Array, " cells"]
    finds: Finds


def _odds(log_odds: Array) -> Array:
    return jnp.exp(jnp.minimum(log_odds, GREATEST_LOG_ODDS))


def _as_map(positions: Array, weights: Array) -> Map:
    return Map(positions, jax.nn.log_softmax(jnp.log(weights + TINY)))


def _zoom_for_size(zooms: Array, task: Task) -> Array:
    if task.target_size is None:
        return zooms
    least, greatest = task.target_size
    return jnp.clip(zooms, least / READABLE[1], greatest / READABLE[0]).clip(LEAST_ZOOM)


def _outshone(finds: Finds, log_odds: Array) -> Bool[Array, " rows"]:
    """Whether a stronger find claims the same thing. Axis 0 is the find, and axis 1 its rival."""
    positions, extents = finds.positions[:, None], finds.extents[:, None]
    upper = jnp.minimum(positions + extents / 2, finds.positions + finds.extents / 2)
    lower = jnp.maximum(positions - extents / 2, finds.positions - finds.extents / 2)
    both = jnp.maximum(upper - lower, 0).prod(-1)
    overlap = both / (extents.prod(-1) + finds.extents.prod(-1) - both)
    is_fringe = extents.prod(-1) < FRINGE_AREA * finds.extents.prod(-1)
    is_fringe &= (abs(positions - finds.positions) <= FRINGE_REACH * finds.extents / 2).all(-1)
    is_part = is_fringe | found.holds_middle(finds, positions, extents)
    claims = jnp.where(finds.labels[:, None] == finds.labels, is_part, overlap > SAME_THING)
    rank = jnp.argsort(jnp.argsort(-log_odds))
    return (claims & (rank < rank[:, None])).any(1)


class PhotoMemory(Part):
    """See the top of this file."""

    examples: Float[Array, " classes"]
    """How many each cue was made from."""
    calibration: Calibration = struct.field(pytree_node=False)
    fovea: int = struct.field(pytree_node=False)
    guided: bool = struct.field(pytree_node=False, default=True)
    """False ignores Where. The cells are then the windows of a scan, all equally likely."""
    scan_zoom: float = struct.field(pytree_node=False, default=1.0)
    """Above 1, a scan reads the picture at a lower resolution than the agent does."""

    zooms = True

    def _cells(self, task: Task) -> Cells:
        size = task.size
        if self.guided:
            cells = cells_for(size, self.fovea)
            return cells._replace(zooms=_zoom_for_size(cells.zooms, task))
        zoom = self.scan_zoom * look_zoom(where_spacing(size), size, self.fovea)
        zoom = jnp.maximum(zoom, _zoom_for_size(zoom, task))
        windows = cover(size, zoom * self.fovea, zoom * SCAN_OVERLAP, MOST_SCANNED)
        priors = jnp.where(jnp.arange(MOST_SCANNED) < windows.used, 1 / windows.used, 0)
        zooms = jnp.full(MOST_SCANNED, zoom)
        return Cells(jnp.minimum(windows.centres, size - 1), zooms, zooms, priors)

    def init(self, task: Task) -> PhotoState:
        """Nothing has been read."""
        cells = jax.tree.map(jnp.float32, self._cells(task))
        log_ratios = jnp.full((len(self.examples), len(cells.priors)), -jnp.inf, jnp.float32)
        seen, unread = jnp.tile(centre(task.size), (RECENT_GAZES, 1)), jnp.ones_like(cells.priors)
        return PhotoState(task, jnp.int32(0), seen, cells, log_ratios, unread, found.no_finds())

    def _is_sought(self, task: Task) -> Bool[Array, " classes"]:
        return (task.cue < 0) | (task.cue == jnp.arange(len(self.examples)))

    def _share_read(self, cells: Cells, gaze: Array, zoom: Array) -> Float[Array, " cells"]:
        """How far a look reads each cell. A scan's window is read only by a look at its middle."""
        samples = abs(cells.positions - gaze).max(-1) / zoom
        share = (self.fovea / 2 - samples) / EDGE if self.guided else samples < 1
        return jnp.where(zoom <= COARSEST * cells.zooms, jnp.clip(share, 0.0, 1.0), 0)

    def _log_odds(self, labels: Array, kind: Array, thing: Array, task: Task) -> Array:
        """As `Calibration` states them."""
        by = self.calibration
        excess = kind - by.kind_level + by.few_examples / jnp.asarray(self.examples)[labels]
        as_thing = by.thing_gain * (thing - by.thing_level) + by.agreement * excess
        zoom = look_zoom(where_spacing(task.size), task.size, self.fovea)
        area = jnp.maximum((task.size / zoom).prod() / REFERENCE_AREA, 1)
        log_odds = jnp.where(thing > 0, as_thing, by.kind_gain * excess)
        log_odds -= by.area_power * jnp.log(area)
        return jnp.where(self._is_sought(task)[labels] & (kind > -jnp.inf), log_odds, -jnp.inf)

    def _find_log_odds(self, finds: Finds, task: Task) -> Float[Array, " rows"]:
        kind = jnp.where(finds.weight > 0, finds.kind, -jnp.inf)
        return self._log_odds(finds.labels, kind, finds.thing, task)

    def _with_finds(
        self, state: PhotoState, scores: Array, seen: Periphery, window: Window
    ) -> Finds:
        cells, task = state.cells, state.task
        boxes = jax.vmap(found.kind_boxes, (0, None))(scores, window)
        if self.guided:
            things, spacings = jnp.where(cells.priors > 0, seen.thing, 0), cells.spacings[:, None]
            matches = things, cells.positions + spacings * seen.offsets, spacings * seen.extents
            others = jax.vmap(found.thing_boxes, (0, 0, 0, 0, None))(*matches, scores, window)
            boxes = jax.tree.map(lambda *parts: jnp.concatenate(parts, 1), boxes, others)
        labels = jnp.arange(len(scores), dtype=jnp.int32).repeat(boxes.kind.shape[1])
        boxes = jax.tree.map(lambda part: part.reshape(len(labels), *part.shape[2:]), boxes)
        proposals = labels, boxes, self._log_odds(labels, boxes.kind, boxes.thing, task)
        strength = self._find_log_odds(state.finds, task)
        _, patch = window.patches(scores.shape[-1])
        finds, taken = found.add_boxes(state.finds, strength, proposals, window, patch)
        return found.score_again(finds, taken, scores, window)

    def update(self, state: PhotoState, evidence: Evidence) -> PhotoState:
        """Take in one look. Its reading is What's scores, and its log ratios are the periphery."""
        task, gaze, zoom = state.task, evidence.gaze, jnp.float32(evidence.scale)
        seen, by = Periphery.of(evidence.log_ratios), self.calibration
        log_ratios = jnp.zeros_like(state.log_ratios)
        if self.guided:
            log_ratios = jnp.logaddexp(
                by.where_kind_gain * (seen.kind - by.where_kind_level),
                by.where_thing_gain * (seen.thing - by.where_thing_level),
            )
        scores: Array = evidence.reading  # pyright: ignore[reportAssignmentType]
        return state._replace(
            looks=state.looks + 1,
            seen=jnp.concatenate([gaze[None], state.seen[:-1]]),
            # Behind a lesion, each look shows other cells. The best view of each is kept.
            log_ratios=jnp.maximum(state.log_ratios, log_ratios),
            unread=state.unread * (1 - self._share_read(state.cells, gaze, zoom)),
            finds=self._with_finds(state, scores, seen, Window(gaze, zoom, self.fovea, task.size)),
        )

    def _first_looks(self, state: PhotoState, odds: Array) -> tuple[Array, Array, Array]:
        """Gazes at the likeliest cells, their zooms, and the odds that each would read."""
        cells, size = state.cells, state.task.size
        _, best = jax.lax.top_k(odds, FIRST_LOOKS)
        zooms = cells.zooms[best]
        inset = jnp.minimum((0.5 - OVERHANG) * self.fovea * zooms[:, None], (size - 1) / 2)
        gazes = cells.positions[best]
        if self.guided:
            gazes = jnp.clip(gazes, inset, size - 1 - inset)
        shares = jax.vmap(self._share_read, (None, 0, 0))(cells, gazes, zooms)
        return gazes, zooms, (shares * odds).sum(1)

    def _standing_log_odds(self, state: PhotoState) -> Float[Array, " rows"]:
        finds, task = state.finds, state.task
        log_odds = self._find_log_odds(finds, task)
        if task.target_size is not None:
            size, (least, greatest) = jnp.sqrt(finds.extents.prod(-1)), task.target_size
            fits = (size >= least / SIZE_SLACK) & (size <= greatest * SIZE_SLACK)
            log_odds = jnp.where(fits, log_odds, -jnp.inf)
        return jnp.where(_outshone(finds, log_odds), -jnp.inf, log_odds)

    def _prospects(self, state: PhotoState, unread: Array, odds: Array) -> tuple[Prospects, Array]:
        """The worth of each next look, and the doubt. `odds` are those of the finds."""
        finds, many = state.finds, state.task.many
        # With one target to name, a good find makes every other place matter less.
        total = 1 + unread.sum() + jnp.where(many, 0, odds.max())
        gazes, zooms, odds_in_view = self._first_looks(state, unread)
        unsettled = jnp.where(finds.visits < MOST_VISITS, (1 - finds.weight / WELL_SEEN).clip(0), 0)
        first, second = odds_in_view / total, unsettled * odds / jnp.where(many, 1 + odds, total)
        doubt = unread.sum() / total + second.sum()
        if not self.guided:  # A scan reads every window, and only then looks again.
            is_scanning = (unread > 0).any()
            doubt, second = jnp.where(is_scanning, 1, doubt), jnp.where(is_scanning, 0, second)
        prospects = Prospects(
            positions=jnp.concatenate([gazes, finds.positions]),
            probabilities=jnp.concatenate([odds_in_view, odds]) / total,
            gains=jnp.concatenate([first, second]),
            read=jnp.arange(FIRST_LOOKS + found.ROWS) >= FIRST_LOOKS,
            zooms=jnp.concatenate([zooms, found.best_zoom(finds.extents, self.fovea)]),
        )
        return prospects, doubt

    def read(self, state: PhotoState) -> Belief:
        """The likeliest find, all the probable ones, and the worth of each next look."""
        task, finds, cells = state.task, state.finds, state.cells
        log_odds = self._standing_log_odds(state)
        held, best, odds = jax.nn.sigmoid(log_odds), log_odds.argmax(), _odds(log_odds)
        ratios = jnp.where(self._is_sought(task)[:, None], _odds(state.log_ratios), 0).sum(0)
        unread = cells.priors * ratios * state.unread
        prospects, doubt = self._prospects(state, unread, odds)
        label = jnp.where(task.cue >= 0, task.cue, finds.labels[best])
        labels = jnp.where(held > 0.5, finds.labels, NO_LABEL)
        return Belief(
            task=task,
            looks=state.looks,
            seen=state.seen,
            probabilities=jax.nn.one_hot(label, len(self.examples), dtype=jnp.float32),
            presence=held[best],
            position=finds.positions[best],
            reports=Reports(labels, finds.positions, held, finds.extents),
            doubt=doubt,
            prospects=prospects,
            map=_as_map(
                jnp.concatenate([cells.positions, finds.positions]), jnp.concatenate([unread, odds])
            ),
            gain_map=_as_map(prospects.positions, prospects.gains),
            extent=finds.extents[best],
        )
