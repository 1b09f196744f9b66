"""The grids of places about the gaze on which a Where network answers."""

from dataclasses import dataclass
from typing import Protocol

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax.config import RetinaConfig
from fovea_jax.geometry import pixel_grid, polar_grid, ring_radii


class View(Protocol):
    """A hashable grid of places."""

    @property
    def reach(self) -> float:
        """How far the grid extends from the gaze along either axis, in pixels."""
        ...

    def places(self) -> tuple[Float[np.ndarray, "rows columns 2"], Float[np.ndarray, "rows _"]]:
        """Each place's offset from the gaze, and its area in pixels."""
        ...

    def locate(self, offsets: Float[Array, "... 2"]) -> tuple[Array, Array, Array]:
        """The fractional row and column of offsets, and whether the grid covers them."""
        ...


@dataclass(frozen=True)
class LogPolarView:
    """3 x 3 places for each site. The `inner` rings share three evenly spaced rows."""

    retina: RetinaConfig
    fovea: int

    @property
    def inner(self) -> int:
        """How many rings lie well within the fovea."""
        return max(1, int((ring_radii(self.retina) < self.fovea / 4).sum()))

    @property
    def _knee(self) -> float:
        return float(ring_radii(self.retina)[self.inner - 1] * self.retina.ratio**0.5)

    @property
    def reach(self) -> float:
        """The outer edge of the last ring."""
        return float(ring_radii(self.retina)[-1] * self.retina.ratio**0.5)

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each place's offset from the gaze, and its area in pixels."""
        columns = 3 * self.retina.azimuths
        steps = np.arange(6 * (self.retina.rings - self.inner + 1) + 1)[:, None] / 6
        radii = self._knee * np.where(steps < 1, steps, self.retina.ratio ** (steps - 1))
        offsets = polar_grid(radii[1::2], (np.arange(columns) - 0.25) * 2 * np.pi / columns)
        return offsets, np.pi * np.diff(radii[::2] ** 2, axis=0) / columns

    def locate(self, offsets: Array) -> tuple[Array, Array, Array]:
        """The fractional row and column of offsets, and whether the grid covers them."""
        x, y, columns = offsets[..., 0], offsets[..., 1], 3 * self.retina.azimuths
        radius = jnp.sqrt(x**2 + y**2) / self._knee
        step = jnp.minimum(radius, 1) + jnp.log(jnp.maximum(radius, 1)) / np.log(self.retina.ratio)
        column = jnp.arctan2(x, y) * columns / (2 * np.pi) + 0.25
        column += columns * (column < 0)  # Many times as fast as a float remainder.
        return 3 * step - 0.5, column, radius * self._knee < self.reach


@dataclass(frozen=True)
class SquareView:
    """`side` x `side` places, `step` pixels apart."""

    side: int
    step: float

    @property
    def reach(self) -> float:
        """Half the square."""
        return self.side * self.step / 2

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each place's offset from the gaze, and its area in pixels."""
        offsets = (pixel_grid(self.side, self.side) - (self.side - 1) / 2) * self.step
        return offsets, np.full((self.side, 1), self.step**2)

    def locate(self, offsets: Array) -> tuple[Array, Array, Array]:
        """The fractional row and column of offsets, and whether the grid covers them."""
        index = jnp.clip(offsets / self.step + (self.side - 1) / 2, 0, self.side - 1)
        return index[..., 1], index[..., 0], abs(offsets).max(-1) < self.reach
