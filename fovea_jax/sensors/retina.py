"""The fovea and the log-polar log-Gabor retina.

A feature is the product of one filter with the window of the pyramid that the filter's ring reads.
"""

from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from fovea_jax.config import Fill, RetinaConfig
from fovea_jax.geometry import as_position, site_azimuths
from fovea_jax.image import as_image
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.filters import ring_filters, ring_window
from fovea_jax.sensors.folding import FoldedWeights, folded_features, folded_weights
from fovea_jax.sensors.pyramid import Scene, build_scene
from fovea_jax.sensors.windows import read_fovea, read_window, whole_pixel

RIDGE = 2e-4  # Of `reconstruct`, next to rings whose weights have unit norm.


class Retina(struct.PyTreeNode):
    """A sensor whose features are shaped (rings, azimuths, orientations, phases, channels)."""

    weights: FoldedWeights
    config: RetinaConfig = struct.field(pytree_node=False)
    fovea: int = struct.field(pytree_node=False)
    fill: Fill = struct.field(pytree_node=False)
    zooms: bool = struct.field(pytree_node=False, default=False)
    constants: ClassVar = ("weights",)

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> Scene:
        """Build the pyramid."""
        image, depth = (
            as_image(image, strict=False),
            ring_window(self.config, self.config.rings - 1).level + 1,
        )
        return build_scene(image, size, depth=depth, fill=self.fill, zooms=self.zooms)

    def look(
        self, scene: Scene, gaze: Float[Array, "2"], zoom: Float[Array, ""] | None = None
    ) -> Glimpse:
        """Take a glimpse at the whole pixel nearest to `gaze`.

        Its gradient with respect to the gaze is that of a glimpse interpolated between pixels.
        """
        gaze = whole_pixel(as_position(gaze))
        features = folded_features(self.config, self.weights, scene, gaze, zoom)
        return Glimpse(gaze, read_fovea(scene, gaze, zoom, side=self.fovea), features, zoom)


def plain_features(
    config: RetinaConfig, scene: Scene, gaze: Float[Array, "2"]
) -> Float[Array, "rings azimuths orientations phases channels"]:
    """The retina's features, computed as they are defined. `Retina` is quicker."""
    rings = []
    for ring, azimuths in enumerate(site_azimuths(config)):
        level, side = ring_window(config, ring)
        window = read_window(scene, gaze, level=level, side=side)
        rings.append(jnp.einsum("aopyx,cyx->aopc", ring_filters(config, ring, azimuths), window))
    return jnp.stack(rings)


def build_retina(
    config: RetinaConfig | None = None, *, fovea: int = 28, fill: Fill = 0.5, zooms: bool = False
) -> Retina:
    """Build the filter bank; the default is the paper's. With `zooms`, `look` takes a zoom."""
    config = config or RetinaConfig()
    return Retina(jax.device_put(folded_weights(config)), config, fovea, fill, zooms)


def reconstruct(
    retina: Retina, glimpse: Glimpse, *, size: tuple[int, int], iterations: int = 30
) -> Float[Array, "height width channels"]:
    """The faintest image of (width, height) `size` that gives these features, for pictures.

    It is a ridge regression by conjugate gradients, on mid grey. A glimpse at a zoom gives the
    picture as it was seen: smaller by that zoom.
    """
    retina = retina.replace(fill=0.0, zooms=False)
    gaze = glimpse.gaze if glimpse.zoom is None else glimpse.gaze / glimpse.zoom
    gains = jnp.stack([1 / jnp.linalg.norm(jnp.stack(ring)) for ring in retina.weights])

    def encode(image: Array) -> Array:
        features = retina.look(retina.prepare(image), gaze).features
        return features * gains[:, None, None, None, None]

    blank = jnp.zeros((size[1], size[0], glimpse.features.shape[-1]))
    _, transpose = jax.vjp(encode, blank)
    (seen,) = transpose(glimpse.features * gains[:, None, None, None, None])
    image, _ = jax.scipy.sparse.linalg.cg(
        lambda x: transpose(encode(x))[0] + RIDGE * x, seen, maxiter=iterations
    )
    return image + 0.5
