"""The retina's products, in a quarter of the arithmetic. `retina.plain_features` is the plain form.

Every filter is the mirror image of one in the first quadrant. Split a window into four parts, each
even or odd along y and along x, and let ee, eo, oe and oo be a filter's products with them. Then

    the filter itself gives      ee + eo + oe + oo,
    mirrored left to right       ee - eo + oe - oo,
    mirrored top to bottom       ee + eo - oe - oo,
    and mirrored both ways       ee - eo - oe + oo.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax.config import RetinaConfig
from fovea_jax.geometry import site_azimuths, site_offsets
from fovea_jax.sensors.filters import ring_filters, ring_window
from fovea_jax.sensors.pyramid import Scene
from fovea_jax.sensors.windows import read_window

PARITIES = ((0, 0), (0, 1), (1, 0), (1, 1))  # Along y and along x; 1 is odd.
FoldedWeights = tuple[tuple[Float[Array, "filters _"], ...], ...]
"""For each ring, the first quadrant's weights on each of the four parts."""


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
def folded_weights(config: RetinaConfig) -> tuple[tuple[np.ndarray, ...], ...]:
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


def folded_features(
    config: RetinaConfig, weights: FoldedWeights, scene: Scene, gaze: Array, zoom: Array | None
) -> Float[Array, "rings azimuths orientations phases channels"]:
    """Every filter's product with its ring's window."""
    channels, windows = len(scene.fill), [ring_window(config, ring) for ring in range(config.rings)]
    # Rings on one level share its largest window, shaped (channels, y parity, y, x parity, x).
    folded = {
        level: read_window(scene, gaze, zoom, level=level, side=side, mix=_fold).reshape(
            channels, 2, side // 2 + 1, 2, -1
        )
        for level, side in dict(sorted(windows)).items()
    }
    products = {parity: [] for parity in PARITIES}
    for (level, side), ring_weights in zip(windows, weights, strict=True):
        half = side // 2 + 1  # The samples nearest to the gaze come last.
        for (y, x), matrix in zip(PARITIES, ring_weights, strict=True):
            part = folded[level][:, y, -half:, x, -half:].reshape(channels, -1)
            products[y, x].append(jnp.tensordot(matrix, part, (1, 1)))
    ee, eo, oe, oo = (jnp.concatenate(products[parity]) for parity in PARITIES)
    mirrors = [ee + eo + oe + oo, ee - eo + oe - oo, ee + eo - oe - oo, ee - eo - oe + oo]
    places, signs = _unfolding(config)
    return jnp.concatenate(mirrors)[places] * signs[..., None]
