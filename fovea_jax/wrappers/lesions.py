"""Lesions: functions from sensor to sensor that blind part of the visual field.

The blind part moves with the gaze, grows with the zoom, and shows the sensor's fill. The agent is
not told of it. A sensor with a method `blinded`, as a `NoisySensor` has, applies the lesion itself.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from fovea_jax.errors import FoveaError
from fovea_jax.geometry import pixel_grid
from fovea_jax.part import Part
from fovea_jax.sensors.base import Glimpse, Sensor
from fovea_jax.sensors.pyramid import build_scene
from fovea_jax.task import known_value

Blind = Callable[[Array, Array, Any], Bool[Array, "height width"]]
"""`blind(x, y, extent)` says which offsets from the gaze, in pixels, cannot be seen."""


class Lesioned(Part):
    """Any sensor, behind a mask. The scene is masked and prepared anew for each look."""

    sensor: Sensor
    blind: Blind = struct.field(pytree_node=False)
    extent: Float[ArrayLike, "..."]
    """It is traced, so a new one needs no new compilation."""

    @property
    def zooms(self) -> bool:
        """Whether the inner sensor does."""
        return getattr(self.sensor, "zooms", False)

    @property
    def noisy(self) -> bool:
        """Whether the inner sensor is."""
        return getattr(self.sensor, "noisy", False)

    def _blinded(self) -> Any:
        """The intact sensor, with every lesion applied by its own method."""
        inner: Any = self.sensor._blinded() if isinstance(self.sensor, Lesioned) else self.sensor
        return inner.blinded(lambda x, y: self.blind(x, y, self.extent))

    @property
    def fovea(self) -> int:
        """The side of the inner sensor's fovea."""
        return intact(self.sensor).fovea

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> Any:
        """Keep the image as it is."""
        if hasattr(intact(self), "blinded"):
            return intact(self).prepare(image, size)
        return image, size

    def look(
        self,
        scene: Any,
        gaze: Float[Array, "2"],
        zoom: Float[Array, ""] | None = None,
        key: PRNGKeyArray | None = None,
    ) -> Glimpse:
        """The inner sensor's glimpse of what is left."""
        given = {name: value for name, value in (("zoom", zoom), ("key", key)) if value is not None}
        if hasattr(intact(self), "blinded"):
            return self._blinded().look(scene, gaze, **given)
        (image, size), sensor = scene, self.sensor
        look: Any = partial(sensor.look, **given)
        # A sensor may round the gaze. Under jit, nothing else of this look is computed.
        gaze = look(sensor.prepare(image, size), gaze).gaze
        offsets = pixel_grid(*image.shape[1::-1]) - gaze
        x, y = jnp.moveaxis(offsets if zoom is None else offsets / zoom, -1, 0)
        fill = build_scene(image, size, depth=1, fill=getattr(intact(sensor), "fill", 0.5)).fill
        seen = jnp.where(self.blind(x, y, self.extent)[..., None], fill, image)
        return look(sensor.prepare(seen, size), gaze)


def intact(sensor: Any) -> Any:
    """The sensor beneath any lesions."""
    return intact(sensor.sensor) if isinstance(sensor, Lesioned) else sensor


def change_intact(sensor: Any, change: Callable[[Any], Any]) -> Any:
    """The same lesions, around `change(intact(sensor))`."""
    if isinstance(sensor, Lesioned):
        return sensor.replace(sensor=change_intact(sensor.sensor, change))
    return change(sensor)


def _within(x: Array, y: Array, radius: Array) -> Array:
    return x**2 + y**2 < radius**2


def _beyond(x: Array, y: Array, radius: Array) -> Array:
    return ~_within(x, y, radius)


def _to_one_side(x: Array, y: Array, sign: Array) -> Array:
    return sign * x > 0


def _radius(radius: Any) -> Any:
    if known_value(radius) is not None and not radius >= 0:
        raise FoveaError(f"A lesion's radius must be 0 or more pixels, not {radius}.")
    return jnp.float32(radius)


def scotoma(sensor: Sensor, *, radius: Float[ArrayLike, ""]) -> Lesioned:
    """Blind within `radius` pixels of the gaze."""
    return Lesioned(sensor, _within, _radius(radius))


def tunnel_vision(sensor: Sensor, *, radius: Float[ArrayLike, ""]) -> Lesioned:
    """Blind from `radius` pixels outwards."""
    return Lesioned(sensor, _beyond, _radius(radius))


def hemianopia(sensor: Sensor, *, side: Literal["left", "right"]) -> Lesioned:
    """Blind to that side of the gaze. The column of the gaze is spared."""
    if side not in ("left", "right"):
        raise FoveaError(f"The blind side must be left or right, not {side!r}.")
    return Lesioned(sensor, _to_one_side, jnp.float32(1 if side == "right" else -1))
