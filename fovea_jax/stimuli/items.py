"""The textbook displays of visual search: items on a jittered grid, one of which may be the target.

| kind | target | distractors |
|---|---|---|
| `feature` | a red vertical bar | green vertical bars |
| `conjunction` | a red vertical bar | green vertical bars and red horizontal ones, in turn |
| `t-among-l` | a white T | white Ls; all are turned by a random multiple of 90 degrees |

Every item is made of two upright rectangles. A rectangle's cover of a pixel is its cover of the row
times its cover of the column, so a whole display is one matrix product, with exact anti-aliasing.
"""

from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from fovea_jax.errors import FoveaError
from fovea_jax.geometry import pixel_grid
from fovea_jax.part import Part, with_field
from fovea_jax.stimuli.base import NO_LABEL, Display, check_factor
from fovea_jax.task import known_value

KINDS = ("feature", "conjunction", "t-among-l")
GREY = 0.5
RED, GREEN, WHITE = (0.95, 0.3, 0.3), (0.15, 0.71, 0.3), (1.0, 1.0, 1.0)
"""The red and the green have the background's luma."""
STROKE = 0.25  # A stroke's width, in sides of an item.
JITTER = 0.6  # The share of the gap between neighbours over which an item may stray.

# Each stroke is (left, top, right, bottom), in a square from -0.5 to 0.5. The two never overlap.
_STEM = (-STROKE / 2, -0.5 + STROKE, STROKE / 2, 0.5)
_BAR = ((-STROKE / 2, -0.5, STROKE / 2, -0.5 + STROKE), _STEM)
_T = ((-0.5, -0.5, 0.5, -0.5 + STROKE), _STEM)
_L = ((-0.5, -0.5, 0.5, -0.5 + STROKE), (-0.5, -0.5 + STROKE, -0.5 + STROKE, 0.5))


def _four_turns(strokes: tuple) -> Float[np.ndarray, "turns strokes 4"]:
    """A quarter turn takes (x, y) to (-y, x)."""
    turns = [np.array(strokes)]
    for _ in range(3):
        left, top, right, bottom = turns[-1].T
        turns.append(np.stack([-bottom, left, -top, right], 1))
    return np.stack(turns)


def _cover(low: Array, high: Array, pixels: int) -> Float[Array, "strokes pixels"]:
    """The share of each pixel along one axis that lies between a stroke's two edges."""
    centres = jnp.arange(pixels)
    overlap = jnp.minimum(high[:, None], centres + 0.5) - jnp.maximum(low[:, None], centres - 0.5)
    return jnp.maximum(overlap, 0)


class ItemDisplays(Part):
    """A source of arrays of items. Lengths are in pixels.

    A display has a row for each cell of the grid: the targets, the distractors, and then the cells
    left empty. Only targets have a label, and only items have a frame above 0.
    """

    kind: Literal["feature", "conjunction", "t-among-l"] = struct.field(pytree_node=False)
    set_size: Int[ArrayLike, ""] = 16
    """The number of items, with any target. They take cells of the grid at random."""
    spacing: Float[ArrayLike, ""] = 24.0
    """Between the centres of neighbouring cells."""
    item_size: Float[ArrayLike, ""] = 14.0
    contrast: Float[ArrayLike, ""] = 1.0
    absent: Float[ArrayLike, ""] = 0.0
    """The chance that each target is replaced by a distractor."""
    targets: int = struct.field(pytree_node=False, default=1)
    columns: int = struct.field(pytree_node=False, default=6)
    """The grid has as many rows."""
    side: int = struct.field(pytree_node=False, default=192)
    """Of the square display."""

    classes: ClassVar = ("red vertical bar", "T")
    lengths: ClassVar = ("spacing", "item_size", "side")

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise FoveaError(f"There are no {self.kind!r} items. Use one of: {', '.join(KINDS)}.")
        check_factor("columns", self.columns, 1, 64, whole=True)
        check_factor("side", self.side, 8, 8192, whole=True)
        cells = self.columns**2
        check_factor("set_size", self.set_size, 1, cells, whole=True, fix="Or raise `columns`.")
        check_factor("targets", self.targets, 1, cells, whole=True)
        widest = self.side / self.columns
        check_factor("spacing, in pixels,", self.spacing, 1, widest, fix="Or raise `side`.")
        if known_value(self.spacing) is not None:
            fix = "Or raise `spacing`."
            check_factor("item_size, in pixels,", self.item_size, 1, self.spacing, fix=fix)
        check_factor("contrast", self.contrast, 0, 1)
        check_factor("absent", self.absent, 0, 1)

    @property
    def places(self) -> Float[Array, "cells 2"]:
        """The centres of the grid's cells."""
        cells = pixel_grid(self.columns, self.columns).reshape(-1, 2) - (self.columns - 1) / 2
        return self.side // 2 + jnp.asarray(cells) * self.spacing

    @property
    def target_side(self) -> float:
        """An answer within half of this from the target is about the target, and no other item."""
        return float(np.asarray(self.spacing))

    def varied(self, key: PRNGKeyArray) -> "ItemDisplays":
        """For training: any set size, and spacings, sizes and contrasts about the present ones."""
        set_size, spacing, size, contrast = jax.random.uniform(key, (4,))
        levels = {
            "set_size": 1 + (set_size * self.columns**2).astype(int),
            "spacing": jnp.minimum(self.spacing * (0.75 + 0.6 * spacing), self.side / self.columns),
            "item_size": self.item_size * (0.85 + 0.3 * size),
            "contrast": self.contrast * jnp.minimum(0.3 + 1.4 * contrast, 1),
        }
        for name, level in levels.items():
            self = with_field(self, name, level)
        return self

    def _appearance(self, key: PRNGKeyArray, is_target: Array) -> tuple[Array, Array]:
        """Each item's strokes, shaped (items, 2, 4), and its colour."""
        count = len(is_target)
        if self.kind == "t-among-l":
            turns = jax.random.randint(key, (count,), 0, 4)
            ts, ls = (jnp.asarray(_four_turns(shape))[turns] for shape in (_T, _L))
            return jnp.where(is_target[:, None, None], ts, ls), jnp.tile(
                jnp.array(WHITE), (count, 1)
            )
        is_horizontal = jnp.zeros(count, bool)
        if self.kind == "conjunction":
            is_horizontal = ~is_target & ((jnp.arange(count) + jax.random.bernoulli(key)) % 2 == 1)
        vertical, horizontal = _four_turns(_BAR)[:2]
        colours = jnp.where((is_target | is_horizontal)[:, None], jnp.array(RED), jnp.array(GREEN))
        return jnp.where(is_horizontal[:, None, None], horizontal, vertical), colours

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Make one display."""
        order_key, jitter_key, absent_key, appearance_key = jax.random.split(key, 4)
        rows = jnp.arange(self.columns**2)
        is_shown = rows < self.set_size
        is_kept = jax.random.uniform(absent_key, rows.shape) >= self.absent
        is_target = is_shown & (rows < self.targets) & is_kept
        strays = jax.random.uniform(jitter_key, (len(rows), 2), minval=-0.5, maxval=0.5)
        positions = jax.random.permutation(order_key, self.places)
        positions += JITTER * jnp.subtract(self.spacing, self.item_size) * strays

        strokes, colours = self._appearance(appearance_key, is_target)
        edges = jnp.tile(positions, 2)[:, None] + self.item_size * strokes
        left, top, right, bottom = edges.reshape(-1, 4).T
        inks = (self.contrast * is_shown[:, None] * (colours - GREY)).repeat(2, 0)
        along_rows = _cover(left, right, self.side)[..., None] * inks[:, None]
        ink = jnp.einsum("sy,sxc->yxc", _cover(top, bottom, self.side), along_rows)

        label = self.classes.index("T" if self.kind == "t-among-l" else "red vertical bar")
        labels, frames = jnp.where(is_target, label, NO_LABEL), is_shown * self.item_size
        image, size = jnp.clip(GREY + ink, 0, 1), jnp.full(2, self.side)
        return Display(image, size, positions, labels, None, jnp.asarray(frames, jnp.float32))
