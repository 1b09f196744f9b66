"""From the coordinates in which fixations were recorded to the pixels of a picture.

A position is first put in pixels from the top left of the area that it was measured on: the
screen, if there is one, or else the picture. Then, for a picture of `size` that was shown in a
box of `extent` whose top left is at `corner`,

    pixel = (position - corner) * size / extent.
"""

import dataclasses
from typing import Literal, get_args

import numpy as np
from jaxtyping import Float

from fovea_jax.errors import FoveaError

Origin = Literal["top-left", "bottom-left", "centre", "centre-up"]
Shown = Literal["fitted", "unscaled", "stretched"]
ORIGINS: dict[str, tuple[tuple[float, float], int]] = {
    "top-left": ((0, 0), 1),
    "bottom-left": ((0, 1), -1),
    "centre": ((0.5, 0.5), 1),
    "centre-up": ((0.5, 0.5), -1),
}
"""Each origin's place, as a fraction of the area from its top left, and 1 if y runs down."""


@dataclasses.dataclass(frozen=True)
class Coordinates:
    """How positions were measured. `read_scanpaths` describes each field."""

    origin: Origin = "top-left"
    fractions: bool = False
    screen: tuple[float, ...] | None = None
    shown: Shown | None = None
    picture_box: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.origin not in ORIGINS:
            raise FoveaError(f"--origin must be one of {', '.join(ORIGINS)}, not {self.origin!r}.")
        if self.shown not in (None, *get_args(Shown)):
            raise FoveaError(f"--shown must be one of {', '.join(get_args(Shown))}.")
        _check_lengths(self.screen, 2, "--screen must be a positive width and height")
        _check_lengths(
            self.picture_box, 4, "--picture-box must be a left, a top, and a positive size"
        )
        if self.shown and (self.screen is None or self.picture_box):
            raise FoveaError("--shown goes with --screen WIDTH HEIGHT, and without --picture-box.")
        if self.picture_box and not self.screen and (self.fractions or self.origin != "top-left"):
            raise FoveaError(
                "With --picture-box, fractions and the origin are the screen's. "
                "Give its size too: --screen WIDTH HEIGHT."
            )

    def to_pixels(
        self, positions: Float[np.ndarray, "n 2"], size: Float[np.ndarray, "2"]
    ) -> Float[np.ndarray, "n 2"]:
        """Positions on a picture whose (width, height) is `size`."""
        area = size if self.screen is None else np.array(self.screen, float)
        if self.fractions:
            positions = positions * area
        origin, y_direction = ORIGINS[self.origin]
        from_top_left = area * origin + positions * (1, y_direction)
        corner, extent = self._box(size, area)
        return (from_top_left - corner) * (size / extent)

    def _box(self, size: np.ndarray, area: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The picture's top left corner and its extent, as it was shown."""
        if self.picture_box is not None:
            return np.array(self.picture_box[:2], float), np.array(self.picture_box[2:], float)
        if self.shown is None and (size != area).any():
            raise FoveaError(
                f"A picture is {size[0]:g} x {size[1]:g} and the screen {area[0]:g} x {area[1]:g}. "
                "Say how it was shown: --shown fitted, unscaled or stretched, or --picture-box."
            )
        if self.shown == "fitted":
            extent = size * (area / size).min()
        else:
            extent = area if self.shown == "stretched" else size
        return (area - extent) / 2, extent


def _check_lengths(values: tuple[float, ...] | None, count: int, rule: str) -> None:
    """Refuse all but `count` finite numbers, of which the last two are positive."""
    if values is None:
        return
    if len(values) != count or not np.isfinite(values).all() or min(values[-2:]) <= 0:
        raise FoveaError(f"{rule}, not {values}.")


def on_picture(gazes: Float[np.ndarray, "n 2"], size: Float[np.ndarray, "2"]) -> np.ndarray:
    """Whether each gaze lies in some pixel of a picture whose (width, height) is `size`."""
    within_range = (gazes >= -0.5) & (gazes <= size - 0.5)
    return within_range[:, 0] & within_range[:, 1]
