"""The control for the retina: as many samples, spread evenly."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from fovea_jax.config import Fill
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.pyramid import Scene, build_scene, read_fovea, read_window

SIDE, STRIDE, CORNER = 54, 2, 3


class UniformSensor(struct.PyTreeNode):
    """The fovea, and 54 x 54 samples two pixels apart, less 3 x 3 at each corner: 2,880."""

    fovea: int = struct.field(pytree_node=False, default=28)
    fill: Fill = struct.field(pytree_node=False, default=0.5)

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> Scene:
        """Build the pyramid."""
        return build_scene(image, size, depth=2, fill=self.fill)

    def look(self, scene: Scene, gaze: Float[Array, "2"]) -> Glimpse:
        """Take a glimpse at the whole pixel nearest to `gaze`."""
        gaze = jnp.round(gaze)
        # Half a sample's shift centres the even-sided grid on the gaze.
        samples = read_window(scene, gaze + STRIDE / 2, level=1, side=SIDE)
        edge = abs(np.arange(SIDE) - (SIDE - 1) / 2) > SIDE / 2 - CORNER
        samples = jnp.where(edge & edge[:, None], 0, samples)
        return Glimpse(gaze, read_fovea(scene, gaze, side=self.fovea), jnp.moveaxis(samples, 0, -1))
