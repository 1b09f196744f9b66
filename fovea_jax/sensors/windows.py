"""Small square windows of a scene, about the gaze.

Sample (i, j) of a window of `side` samples at `level` lies at

    gaze + 2^level x zoom x ((j, i) - side // 2).

`_interpolated` is the plain form, for any gaze and zoom. At zoom 1 and a whole-pixel gaze,
`_at_whole_pixel` gives the same samples sooner, from tables.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float

from fovea_jax.dense import EXACT, selection
from fovea_jax.errors import FoveaError
from fovea_jax.resampling import LOBES, lanczos, resampling_matrix
from fovea_jax.sensors.pyramid import MARGIN, Atlas, Scene, margin

MAX_PHASES = 32  # Very coarse levels shift in steps of 1/32 of a sample.
Mix = Callable[[Any], Array]


def _unmixed(rows: Any) -> Any:
    return rows


@jax.custom_jvp
def whole_pixel(gaze: Float[Array, "2"]) -> Float[Array, "2"]:
    """The nearest whole pixel. Gradients pass through the rounding as if it were not there."""
    return jnp.round(gaze)


whole_pixel.defjvps(lambda change, *_: change)


def _both_ways(down: Array, cut: Array, across: Array) -> Float[Array, "channels rows columns"]:
    """`down @ cut @ across.T`. `einsum` would choose an order that needs a transposed copy."""
    return jnp.tensordot(down, jnp.tensordot(cut, across, (2, 1)), (1, 1)).swapaxes(0, 1)


def _interpolated(
    planes: Array, region: tuple[Any, Any], middle: Array, step: Any, side: int, mix: Mix
) -> Array:
    """Samples `step` apart, at most 2, about `middle` in a region (corner, size) of the planes."""
    starts, matrices = [], []
    for axis, length in enumerate((planes.shape[2], planes.shape[1])):
        corner, size = region[0][axis], region[1][axis]
        span = min(2 * (side + 2 * LOBES), length)
        start = jnp.clip(corner + jnp.floor(middle[axis]).astype(int) - span // 2, 0, length - span)
        places = middle[axis] - (start - corner) + step * (np.arange(side) - side // 2)
        within = start - corner + np.arange(span)
        weights = resampling_matrix(places, span, step).astype(planes.dtype)
        starts.append(start)
        matrices.append(mix(jnp.where((within >= 0) & (within < size), weights, 0)))
    (left, top), (across, down) = starts, matrices
    shape = len(planes), down.shape[1], across.shape[1]
    return _both_ways(down, jax.lax.dynamic_slice(planes, (0, top, left), shape), across)


def _at_zoom(atlas: Atlas, gaze: Array, spacing: Array, side: int, mix: Mix) -> Array:
    """Samples `spacing` pixels apart, from the coarsest level that is at least that fine."""
    coarsest = len(atlas.corners) - 1
    level = (spacing >= 2.0 ** np.arange(1, coarsest + 1)).sum()
    stride = jnp.left_shift(1, level)
    middle = gaze / stride + jnp.where(level > 0, MARGIN, 0)
    region = atlas.corners[level], atlas.sizes[level]
    return _interpolated(atlas.planes, region, middle, jnp.minimum(spacing / stride, 2), side, mix)


@functools.cache
def _shifts(side: int, span: int, phases: int) -> Float[np.ndarray, "phases lags span"]:
    """For each sub-sample phase, the rows that interpolate at every place in or near a cut."""
    lag = np.arange(span) - np.arange(-side - LOBES, span + side + LOBES)[:, None]
    phase = np.arange(phases)[:, None, None] / phases
    total = lanczos(np.arange(-LOBES, LOBES + 1) - phase, LOBES).sum(-1, keepdims=True)
    return (lanczos(lag - phase, LOBES) / total).round(7).astype(np.float32)


def _resampler(gaze: Array, level: int, side: int, length: int) -> tuple[Array, Array]:
    """Where to cut one axis, and the matrix that takes the cut to `side` samples about the gaze.

    The matrix also supplies the zeros beyond a border, so levels need no padding.
    """
    phases = min(2**level, MAX_PHASES)
    whole, phase = divmod(jnp.round(gaze * (phases / 2**level)).astype(int), phases)
    first = whole + MARGIN - side // 2
    span = min(side + 2 * LOBES, length)
    start = jnp.clip(first - LOBES, 0, length - span)
    row = jnp.maximum(first - start + side + LOBES, 0)
    table = _shifts(side, span, phases)
    return start, jax.lax.dynamic_slice(table, (phase, row, 0), (1, side, span))[0]


def _gathered_pixels(planes: Array, x: Array, y: Array) -> Array:
    """The pixels in columns `x` and rows `y`, each by its own index."""
    channels, height, width = planes.shape
    inside = ((y >= 0) & (y < height))[:, None] & (x >= 0) & (x < width)
    places = y.clip(0, height - 1)[:, None] * width + x.clip(0, width - 1)
    places += height * width * np.arange(channels)[:, None, None]
    pixels = planes.ravel().at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jnp.where(inside, pixels, 0)


def _selected_pixels(planes: Array, x: Array, y: Array) -> Array:
    """The same from one cut, which products then shift. See `dense.py`."""
    channels, height, width = planes.shape
    rows, columns = min(len(y), height), min(len(x), width)
    top, left = y[0].clip(0, height - rows), x[0].clip(0, width - columns)
    cut = jax.lax.dynamic_slice(planes, (0, top, left), (channels, rows, columns))
    down, across = selection(y - top, rows, cut.dtype), selection(x - left, columns, cut.dtype)
    return jnp.einsum("ir,crk,jk->cij", down, cut, across, precision=EXACT)


@functools.partial(jax.jit, static_argnames="side")  # So that every look shares a trace.
def _pixels(planes: Array, gaze: Array, side: int) -> Float[Array, "channels side side"]:
    """The finest level needs no resampling, only zeros beyond its borders."""
    x, y = jnp.round(gaze).astype(int)[:, None] + np.arange(side) - side // 2
    return jax.lax.platform_dependent(planes, x, y, cpu=_gathered_pixels, default=_selected_pixels)


def _at_whole_pixel(planes: Array, gaze: Array, level: int, side: int, mix: Mix) -> Array:
    if not level:
        mixed = _pixels(planes, gaze, side) @ mix(np.eye(side, dtype=planes.dtype)).T
        return mix(mixed.swapaxes(0, 1)).swapaxes(0, 1)
    left, across = _resampler(gaze[0], level, side, planes.shape[2])
    top, down = _resampler(gaze[1], level, side, planes.shape[1])
    shape = len(planes), down.shape[1], across.shape[1]
    return _both_ways(mix(down), jax.lax.dynamic_slice(planes, (0, top, left), shape), mix(across))


@functools.partial(jax.custom_jvp, nondiff_argnums=(3, 4, 5))
def _sloped(window: Array, planes: Array, gaze: Array, level: int, side: int, mix: Mix) -> Array:
    """The window as it is. Only when differentiated is the plain form run, for its slope."""
    return window


@functools.partial(_sloped.defjvp, symbolic_zeros=True)
def _slope(level: int, side: int, mix: Mix, values: tuple, changes: tuple) -> tuple[Array, Any]:
    (window, planes, gaze), (window_change, _, gaze_change) = values, changes
    region = (0, 0), (planes.shape[2], planes.shape[1])

    def plain(gaze: Array) -> Array:
        return _interpolated(planes, region, gaze / 2**level + margin(level), 1.0, side, mix)

    change = jnp.zeros_like(window) if isinstance(window_change, SymbolicZero) else window_change
    if not isinstance(gaze_change, SymbolicZero):
        change += jax.jvp(plain, (gaze,), (gaze_change,))[1]
    return window, change


def read_window(
    scene: Scene,
    gaze: Float[Array, "2"],
    zoom: Float[Array, ""] | None = None,
    *,
    level: int,
    side: int,
    mix: Mix = _unmixed,
) -> Float[Array, "channels _ _"]:
    """A window, less the fill. Without a zoom, the gaze must be a whole pixel.

    `mix` is a linear map of the rows. It is applied to the columns too, at almost no cost.
    """
    if zoom is None:
        planes = scene.levels[level]
        window = _at_whole_pixel(planes, jax.lax.stop_gradient(gaze), level, side, mix)
        return _sloped(window, planes, gaze, level, side, mix)
    if scene.atlas is None:
        raise FoveaError("This sensor was built without zoom. Build it with zooms=True.")
    return _at_zoom(scene.atlas, gaze, zoom * 2**level, side, mix)


def read_fovea(
    scene: Scene, gaze: Float[Array, "2"], zoom: Float[Array, ""] | None = None, *, side: int
) -> Float[Array, "side side channels"]:
    """The finest window, with its fill."""
    if zoom is None:
        pixels = _pixels(scene.levels[0], jax.lax.stop_gradient(gaze), side)
        window = _sloped(pixels, scene.levels[0], gaze, 0, side, _unmixed)
    else:
        window = read_window(scene, gaze, zoom, level=0, side=side)
    return jnp.moveaxis(window, 0, -1) + scene.fill
