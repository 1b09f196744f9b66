"""The five terms whose sum says where a person looks next:

    log P(next fixation in cell c) = target(c) + objects(c) + saccade(c) + place(c) + memory(c) + k

Each is a small network, the same for every cell, of a few quantities that this file names.

    target      how like the target the cell is, by its distance and by how well it has been seen
    objects     a few linear maps of the cell's DINOv2 token, by its distance
    saccade     the length and direction of the saccade to it, and the turn from the last one
    place       where it lies in the picture
    memory      how near to it the earlier fixations were

Lengths are in degrees. Constant factors only bring a quantity to about unit size.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fovea_jax.models.human.eye import LIKENESSES
from fovea_jax.people.cells import CELLS, cell_middles, cell_of

REMEMBERED = 8  # Fixations, the present one included.
TRACE_WIDTHS, TRACE_DECAY = (1.0, 3.0, 7.0), 0.85  # In degrees; and for each later fixation.
OWN_CELL = -12.0  # A fixation is a stay in a cell, so the next one is all but surely elsewhere.
OBJECT_GAIN = 1.2

Row = Float[Array, " cells"]


class Readout(NamedTuple):
    """f(x) = direct . x + out . relu(hidden x + bias)."""

    hidden: Float[Array, "units inputs"]
    bias: Float[Array, " units"]
    out: Float[Array, " units"]
    direct: Float[Array, " inputs"]

    @classmethod
    def init(cls, key: PRNGKeyArray, inputs: int, units: int) -> "Readout":
        """One that gives 0 everywhere."""
        weights = jax.random.normal(key, (units, inputs + 1))
        hidden, bias = weights[:, 1:] / inputs**0.5, 0.3 * weights[:, 0]
        return cls(hidden, bias, jnp.zeros(units), jnp.zeros(inputs))

    def __call__(self, by_cell: list[Row], shared: list[Array]) -> Row:
        """x is the quantities that vary by cell, then those that all cells share.

        The shared ones only shift the bias, and would add the same to every cell directly.
        """
        x, count = jnp.stack(by_cell), len(by_cell)
        bias = self.bias + self.hidden[:, count:] @ jnp.stack(shared)
        units = jax.nn.relu(self.hidden[:, :count] @ x + bias[:, None])
        return self.direct[:count] @ x + self.out @ units


class Terms(NamedTuple):
    """The weights of the five terms, under one task."""

    target: Readout
    objects: Readout
    saccade: Readout
    place: Readout
    memory: Readout
    object_maps: Float[Array, "maps token"]

    @classmethod
    def init(cls, key: PRNGKeyArray, *, token: int, maps: int, units: int) -> "Terms":
        """Terms that are all 0, so that every cell is as likely."""
        key, *keys = jax.random.split(key, 6)
        inputs = LIKENESSES + 8, maps + 3, 12, 9, 8
        widths = units, units // 2 + 1, units, units // 2 + 1, units // 2 + 1
        readouts = map(Readout.init, keys, inputs, widths, strict=True)
        return cls(*readouts, object_maps=0.06 * jax.random.normal(key, (maps, token)))


class History(NamedTuple):
    """What the agent remembers."""

    size: Int[Array, "2"]
    fixations: Int[Array, ""]
    """How many there have been."""
    gazes: Float[Array, "remembered 2"]
    """The latest first, in pixels."""


def _traces(history: History, degrees_per_pixel: Array) -> list[tuple[Row, Row]]:
    """At each width, a Gaussian about the last fixation, and a fading sum about those before."""
    middles, ages = cell_middles(history.size), jnp.arange(1, REMEMBERED)
    is_real = ages < history.fixations
    across = degrees_per_pixel * (middles[0, :, 0] - history.gazes[1:, :1])  # (ages, columns)
    down = degrees_per_pixel * (middles[:, 0, 1] - history.gazes[1:, 1:])

    def trace(width: float, weights: Array) -> Row:
        along_x, along_y = (jnp.exp(-0.5 * (d / width) ** 2) for d in (across, down))
        return (((is_real * weights)[:, None] * along_y).T @ along_x).ravel()

    older = (ages > 1) * TRACE_DECAY**ages
    return [(trace(width, ages == 1), trace(width, older)) for width in TRACE_WIDTHS]


def term_values(
    terms: Terms,
    history: History,
    features: Float[Array, "features cells"],
    degrees_per_pixel: Array,
) -> dict[str, Row]:
    """Each term at every cell. `target` is left out if the features hold no likenesses."""
    size, (gaze, previous), token = history.size, history.gazes[:2], terms.object_maps.shape[1]
    middles = cell_middles(size).reshape(-1, 2).T  # (x or y, cells)
    is_first, log_count = 1.0 * (history.fixations == 1), jnp.log(history.fixations) - 1
    time = [is_first, log_count]

    offsets = degrees_per_pixel * (middles - gaze[:, None])
    distance = jnp.sqrt((offsets**2).sum(0) + 1e-3)
    log_distance, far, near = jnp.log1p(distance) - 2, distance / 10 - 1, jnp.exp(-distance / 1.5)
    rightward, downward = offsets / distance
    last_saccade = degrees_per_pixel * (gaze - previous) * (1 - is_first)
    last_length = jnp.sqrt((last_saccade**2).sum() + 1e-6)
    onward = (last_saccade / last_length) @ (offsets / distance)  # The cosine of the turn.
    direction = [rightward, abs(rightward), downward, abs(downward), onward, onward**2]
    is_own_cell = (CELLS.reshape(-1, 2) == cell_of(gaze, size)).all(1)

    (x, y), (gaze_x, gaze_y) = 4 * middles / size[:, None] - 2, 4 * gaze / size - 2
    traces = _traces(history, degrees_per_pixel)
    objects = OBJECT_GAIN * terms.object_maps @ features[:token].astype(jnp.float32)

    lengths, last = [log_distance, far, 2 * near], jnp.log1p(last_length) - 1.5
    values = {
        "objects": terms.objects([*objects, log_distance], time),
        "saccade": terms.saccade([*lengths, *direction], [*time, last]) + OWN_CELL * is_own_cell,
        "place": terms.place([x, y, x**2, y**2, x * gaze_x, y * gaze_y, log_distance], time),
        "memory": terms.memory(
            [*(row for pair in traces for row in pair), log_distance], [log_count]
        ),
    }
    if len(features) > token:
        likenesses, seen = 2.5 * features[token:].astype(jnp.float32), map(sum, traces[1:])
        by_cell = [*likenesses, log_distance, far, abs(rightward), onward, *seen]
        values["target"] = terms.target(by_cell, time)  # pyright: ignore[reportArgumentType]
    return values
