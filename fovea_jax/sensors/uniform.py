"""The control for the retina: as many samples, spread evenly."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from fovea_jax.config import Fill
from fovea_jax.geometry import as_position
from fovea_jax.image import as_image
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.pyramid import Scene, build_scene
from fovea_jax.sensors.windows import read_fovea, read_window, whole_pixel

SIDE, STRIDE, CORNER = 54, 2, 3


class UniformSensor(struct.PyTreeNode):
    """The fovea, and 54 x 54 samples two pixels apart, less 3 x 3 at each corner: 2,880."""

    fovea: int = struct.field(pytree_node=False, default=28)
    fill: Fill = struct.field(pytree_node=False, default=0.5)
    zooms: bool = struct.field(pytree_node=False, default=False)

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> Scene:
        """Build the pyramid."""
        return build_scene(
            as_image(image, strict=False), size, depth=2, fill=self.fill, zooms=self.zooms
        )

    def look(
        self, scene: Scene, gaze: Float[Array, "2"], zoom: Float[Array, ""] | None = None
    ) -> Glimpse:
        """Take a glimpse at the whole pixel nearest to `gaze`."""
        gaze = whole_pixel(as_position(gaze))
        # Half a sample's shift centres the even-sided grid on the gaze.
        shift = STRIDE / 2 * (1 if zoom is None else zoom)
        samples = read_window(scene, gaze + shift, zoom, level=1, side=SIDE)
        edge = abs(np.arange(SIDE) - (SIDE - 1) / 2) > SIDE / 2 - CORNER
        samples = jnp.where(edge & edge[:, None], 0, samples)
        fovea = read_fovea(scene, gaze, zoom, side=self.fovea)
        return Glimpse(gaze, fovea, jnp.moveaxis(samples, 0, -1), zoom)
