"""The fovea and the log-polar log-Gabor retina."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from fovea_jax.config import Fill, RetinaConfig
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.filters import ring_filters, ring_window
from fovea_jax.sensors.pyramid import Scene, build_scene, read_fovea, read_window

RIDGE = 1e-4


class Retina(struct.PyTreeNode):
    """A sensor whose features are shaped (rings, azimuths, orientations, phases, channels).

    A half turn about the gaze takes each filter to the one at the opposite site. So each window
    is split into the parts that are even and odd under that turn, which halves the arithmetic.
    """

    weights: tuple[tuple[Float[Array, "_ filters"], Float[Array, "_ filters"]], ...]
    """For each ring, the weights on the even part and on the odd part."""
    config: RetinaConfig = struct.field(pytree_node=False)
    fovea: int = struct.field(pytree_node=False)
    fill: Fill = struct.field(pytree_node=False)

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> Scene:
        """Build the pyramid."""
        depth = ring_window(self.config, self.config.rings - 1).level + 1
        return build_scene(image, size, depth=depth, fill=self.fill)

    def look(self, scene: Scene, gaze: Float[Array, "2"]) -> Glimpse:
        """Take a glimpse at the whole pixel nearest to `gaze`."""
        gaze = jnp.round(gaze)
        return Glimpse(gaze, read_fovea(scene, gaze, side=self.fovea), self._encode(scene, gaze))

    def _encode(self, scene: Scene, gaze: Array) -> Array:
        config = self.config
        windows = [ring_window(config, ring) for ring in range(config.rings)]
        widest = dict(sorted(windows))
        folded = {}
        for level, side in widest.items():
            window = read_window(scene, gaze, level=level, side=side)
            top, turned = window[:, : side // 2 + 1], window[:, ::-1, ::-1][:, : side // 2 + 1]
            folded[level] = top + turned, top - turned
        rings = []
        for (level, side), weights in zip(windows, self.weights, strict=True):
            trim = (widest[level] - side) // 2
            even, odd = (
                part[:, trim:, trim : trim + side].reshape(len(part), -1) @ matrix
                for part, matrix in zip(folded[level], weights, strict=True)
            )
            rings.append(jnp.concatenate([even + odd, even - odd], -1))
        shape = (config.rings, -1, config.orientations, config.phases, len(scene.fill))
        return jnp.stack(rings).swapaxes(1, 2).reshape(shape)[:, : config.azimuths]


@functools.lru_cache(maxsize=4)
def _folded_weights(config: RetinaConfig) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    # With an odd count, no site lies opposite another.
    azimuths = config.azimuths if config.azimuths % 2 else config.azimuths // 2
    weights = []
    for ring in range(config.rings):
        filters = ring_filters(config, ring, azimuths)
        side = filters.shape[-1]
        filters = filters.reshape(-1, side, side) / 2
        filters[:, side // 2] /= 2  # The middle row is in both halves.
        top, turned = filters[:, : side // 2 + 1], filters[:, ::-1, ::-1][:, : side // 2 + 1]
        even, odd = (p.reshape(len(p), -1).T.copy() for p in (top + turned, top - turned))
        weights.append((even, odd))
    return tuple(weights)


def build_retina(
    config: RetinaConfig | None = None, *, fovea: int = 28, fill: Fill = 0.5
) -> Retina:
    """Build the filter bank; the default is the paper's."""
    config = config or RetinaConfig()
    return Retina(jax.device_put(_folded_weights(config)), config, fovea, fill)


def reconstruct(
    retina: Retina, glimpse: Glimpse, *, size: tuple[int, int], iterations: int = 30
) -> Float[Array, "height width channels"]:
    """The faintest image of (width, height) `size` that gives these features, for pictures.

    It is a ridge regression by conjugate gradients, on mid grey.
    """
    retina = retina.replace(fill=0.0)
    gains = jnp.stack([1 / jnp.linalg.norm(even) for even, _ in retina.weights])

    def encode(image: Array) -> Array:
        features = retina.look(retina.prepare(image), glimpse.gaze).features
        return features * gains[:, None, None, None, None]

    blank = jnp.zeros((size[1], size[0], glimpse.features.shape[-1]))
    _, transpose = jax.vjp(encode, blank)
    (seen,) = transpose(glimpse.features * gains[:, None, None, None, None])
    image, _ = jax.scipy.sparse.linalg.cg(
        lambda x: transpose(encode(x))[0] + RIDGE * x, seen, maxiter=iterations
    )
    return image + 0.5
