"""The first paper's displays: targets in clutter or on photographs, in a disc or a rectangle."""

from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from fovea_jax.config import DisplayConfig
from fovea_jax.data.datasets import Dataset
from fovea_jax.devices import varying_like
from fovea_jax.errors import FoveaError
from fovea_jax.geometry import centre, squared_distance
from fovea_jax.stimuli.base import NO_LABEL, Display
from fovea_jax.stimuli.mixing import with_ink, with_pasted
from fovea_jax.stimuli.targets import distort, ink_box, pick

PLACES_TRIED = 64
ALWAYS_ALLOWED = 6  # Training shows up to this many targets, even where they must overlap.
MOST_TARGETS = 2048  # Placing them takes a time that grows with the square of their number.


def _in_disc(image: Array) -> Array:
    y, x = (jnp.arange(length) - (length - 1) / 2 for length in image.shape[:2])
    inside = x**2 + y[:, None] ** 2 < ((min(image.shape[:2]) - 1) / 2) ** 2
    return jnp.where(inside[..., None], image, 0.5)


def _spread_out(places: Float[Array, "targets tries 2"], gap: int) -> Float[Array, "targets 2"]:
    """For each target in turn, its first place at `gap` from the others, or else its furthest."""

    def choose(room: Array, target: Array) -> tuple[Array, Array]:
        place = places[target, room[target].argmax()]
        return jnp.minimum(room, squared_distance(places, place)), place

    room = varying_like(jnp.full(places.shape[:2], gap**2, places.dtype), places)
    return jax.lax.scan(choose, room, jnp.arange(len(places)))[1]


class ClutterDisplays(struct.PyTreeNode):
    """A source of displays. A new contrast or eccentricity needs no new compilation."""

    data: Dataset
    config: DisplayConfig = struct.field(pytree_node=False, default_factory=DisplayConfig)
    contrast: Float[ArrayLike, ""] | None = None
    """By default, drawn from the config's range for ink, and 1 for pasted pictures."""
    eccentricity: Float[ArrayLike, ""] | None = None
    """The targets' distance from the centre. By default, drawn as the config says."""
    positions: Float[ArrayLike, "targets 2"] | None = None
    """Put the targets exactly here."""
    size: Int[ArrayLike, "2"] | None = None
    """Use only this (width, height) of a rectangle."""
    absent: Float[ArrayLike, ""] = 0.0
    """The chance that each target is left out."""
    targets: int = struct.field(pytree_node=False, default=1)
    """How many. They keep one picture's side apart, as far as there is room."""
    distortion: float = struct.field(pytree_node=False, default=0.0)
    """The deviation of a random affine change to each target. It also varies photographs."""
    at_borders: float = struct.field(pytree_node=False, default=0.0)
    """In a rectangle, the chance that each of a target's coordinates is moved to a border."""

    lengths: ClassVar = ("width", "height", "offset_spread", "max_offset")
    frequencies: ClassVar = ("frequency", "bandwidth")

    @property
    def disc(self) -> bool:
        """Photographs are never cut to a disc."""
        return self.config.disc and self.data.backgrounds is None

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Make one display."""
        config = self.config
        self._check_room()
        keys = jax.random.split(key, 6)
        pictures, labels = pick(keys[0], self.data, self.targets, item)
        if self.distortion:
            warp_keys = jax.random.split(keys[1], self.targets)
            pictures = jax.vmap(partial(distort, amount=self.distortion))(warp_keys, pictures)
        shown = jax.random.uniform(keys[2], labels.shape) >= self.absent
        pasted, contrast = self.data.masks is not None, self.contrast
        if contrast is None:
            low, high = (1, 1) if pasted else (config.min_contrast, config.max_contrast)
            contrast = jax.random.uniform(keys[3], minval=low, maxval=high)
        size = jnp.asarray((config.width, config.height) if self.size is None else self.size)
        positions = self._place(keys[4], size) if self.positions is None else self.positions
        positions = jnp.asarray(positions, jnp.float32)
        # The last channel is the mask, or the ink itself.
        _, extents = jax.vmap(ink_box)(pictures[..., -1])
        frames = jnp.full(self.targets, pictures.shape[1], jnp.float32)
        pictures = jnp.where(shown[:, None, None, None], pictures, 0)
        if pasted:
            image = with_pasted(
                keys[5],
                config,
                pictures,
                positions,
                contrast,
                self.data.backgrounds,
                vary=bool(self.distortion),
            )
        else:
            image = with_ink(keys[5], config, pictures, positions, contrast)
        image = _in_disc(image) if self.disc else image
        return Display(image, size, positions, jnp.where(shown, labels, NO_LABEL), extents, frames)

    def _check_room(self) -> None:
        config, side = self.config, self.data.images.shape[1]
        if min(config.width, config.height) < side:
            raise FoveaError(f"The targets are {side} pixels wide: make the display larger.")
        room = max((config.width // side) * (config.height // side), ALWAYS_ALLOWED)
        if not 1 <= self.targets <= min(room, MOST_TARGETS):
            raise FoveaError(
                f"A {config.width} x {config.height} display holds from 1 to "
                f"{min(room, MOST_TARGETS):,} targets of {side} pixels, not {self.targets:,}."
            )

    def _place(self, key: PRNGKeyArray, size: Array) -> Array:
        config, side = self.config, self.data.images.shape[1]
        shape = (self.targets, PLACES_TRIED if self.targets > 1 else 1)
        first, last = side // 2, size - side + side // 2
        if not self.disc and self.eccentricity is None:
            places = jax.random.randint(key, (*shape, 2), first, last + 1)
            if self.at_borders:
                moved = jax.random.bernoulli(
                    jax.random.fold_in(key, 2), self.at_borders, places.shape
                )
                places = jnp.where(moved, jnp.where(2 * places < size, first, last), places)
            return _spread_out(places.astype(jnp.float32), side)
        radius_key, angle_key = jax.random.split(key)
        radius = self.eccentricity
        if radius is None:
            radius = abs(config.offset_spread * jax.random.normal(radius_key, shape))
            radius = jnp.minimum(radius, config.max_offset)
        angle = jax.random.uniform(angle_key, shape, maxval=2 * jnp.pi)
        offsets = jnp.trunc(jnp.stack([radius * jnp.cos(angle), radius * jnp.sin(angle)], -1))
        return _spread_out(jnp.clip(centre(size) + offsets, first, last), side)
