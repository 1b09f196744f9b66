"""The fovea and the log-polar log-Gabor retina."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from fovea_jax.config import Fill, RetinaConfig
from fovea_jax.geometry import site_azimuths, site_offsets
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.filters import ring_filters, ring_window
from fovea_jax.sensors.pyramid import Scene, build_scene, read_fovea, read_window

RIDGE = 2e-4
PARITIES = ((0, 0), (0, 1), (1, 0), (1, 1))  # Along y and along x; 1 is odd.


class Retina(struct.PyTreeNode):
    """A sensor whose features are shaped (rings, azimuths, orientations, phases, channels).

    Every filter mirrors one in the first quadrant. So each window is split into four parts, even
    or odd along each axis, which quarters the weights and the arithmetic.
    """

    weights: tuple[tuple[Float[Array, "filters _"], ...], ...]
    """For each ring, the first quadrant's weights on each of the four parts."""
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
        config, channels = self.config, len(scene.fill)
        windows = [ring_window(config, ring) for ring in range(config.rings)]
        folded = {
            level: read_window(scene, gaze, level=level, side=side, mix=_fold).reshape(
                channels, 2, side // 2 + 1, 2, -1
            )
            for level, side in dict(sorted(windows)).items()
        }
        products = [[] for _ in PARITIES]
        for (level, side), weights in zip(windows, self.weights, strict=True):
            inner = -(side // 2 + 1)
            for (y, x), matrix, kept in zip(PARITIES, weights, products, strict=True):
                part = folded[level][:, y, inner:, x, inner:].reshape(channels, -1)
                kept.append(jnp.tensordot(matrix, part, (1, 1)))
        a, b, c, d = (jnp.concatenate(kept) for kept in products)
        mirrored = jnp.concatenate([a + b + c + d, a - b + c - d, a + b - c - d, a - b - c + d])
        places, signs = _unfolding(config)
        return mirrored[places] * signs[..., None]


def _fold(rows: Any) -> Any:
    """The sums of each row and its mirror image, up to the middle one, then their differences."""
    count = len(rows) // 2 + 1
    near, far = rows[:count], rows[::-1][:count]
    return rows.__array_namespace__().concat([near + far, near - far])


def _quadrant(config: RetinaConfig, ring: int) -> tuple[np.ndarray, np.ndarray]:
    """The azimuths to which a ring's sites mirror in the first quadrant, and each site's own."""
    folded = np.pi / 2 - abs(site_azimuths(config)[ring] % np.pi - np.pi / 2)
    _, first, own = np.unique(folded.round(6), return_index=True, return_inverse=True)
    return folded[first], own


@functools.lru_cache(maxsize=4)
def _unfolding(config: RetinaConfig) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's place among the first quadrant's filters in four mirrors, and its sign."""
    quadrants = [_quadrant(config, ring) for ring in range(config.rings)]
    firsts = np.cumsum([0, *(len(azimuths) for azimuths, _ in quadrants)])
    sites = firsts[:-1, None] + np.array([own for _, own in quadrants])
    x, y = np.moveaxis(site_offsets(config) < -1e-6, -1, 0)
    # One mirror reverses the order of the orientations, and the direction of all but the first.
    once, turns = (x ^ y)[..., None], np.arange(config.orientations)
    filters = ((2 * y + x) * firsts[-1] + sites)[..., None] * len(turns)
    filters = filters + np.where(once, -turns % len(turns), turns)
    odd = np.arange(config.phases)
    signs = np.where((once & (turns > 0))[..., None], 1 - 2 * odd, 1).astype(np.float32)
    return filters[..., None] * config.phases + odd, signs


@functools.lru_cache(maxsize=4)
def _folded_weights(config: RetinaConfig) -> tuple[tuple[np.ndarray, ...], ...]:
    weights = []
    for ring in range(config.rings):
        filters = ring_filters(config, ring, _quadrant(config, ring)[0])
        side = filters.shape[-1]
        filters, half = filters.reshape(-1, side, side).T / 4, side // 2 + 1
        filters[half - 1] /= 2  # The middle column and row are in both halves.
        filters[:, half - 1] /= 2
        folded = _fold(_fold(filters).swapaxes(0, 1)).reshape(2, half, 2, half, -1)
        weights.append(tuple(folded[y, :, x].reshape(half**2, -1).T.copy() for y, x in PARITIES))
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
    gains = jnp.stack([1 / jnp.linalg.norm(jnp.stack(ring)) for ring in retina.weights])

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
