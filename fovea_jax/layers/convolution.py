"""Convolutions that take fewer products when a CPU has many small images at once.

Along each axis, inputs and taps are transformed, multiplied in pairs, and transformed back
(Winograd's minimal filtering). Four outputs of three taps then take 6 products rather than 12.
"""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax.layers.batching import Layer, whole_batch

TILE = 4
POINTS = (0, 1, -1, 2, -0.5, -2, 0.5)  # Where the polynomials are evaluated, with infinity.


class Padding(NamedTuple):
    """Of one axis, as `np.pad` takes it."""

    widths: tuple[int, int] = (0, 0)
    mode: Literal["constant", "edge", "wrap"] = "constant"

    def matrix(self, length: int) -> Float[np.ndarray, "padded length"]:
        """The padding as a linear map."""
        return np.pad(np.eye(length, dtype=np.float32), (self.widths, (0, 0)), self.mode)


class _Plan(NamedTuple):
    """Along one axis, a convolution is `to_outputs @ ((of_inputs @ x) * (of_taps @ kernel))`."""

    of_inputs: Float[np.ndarray, "products inputs"]
    of_taps: Float[np.ndarray, "products taps"]
    to_outputs: Float[np.ndarray, "outputs products"]


def _by_tiles(padded: np.ndarray, taps: int, outputs: int) -> _Plan:
    tile = min(TILE, outputs)
    span, starts = tile + taps - 1, range(0, outputs, tile)

    def powers(count: int) -> np.ndarray:
        at_infinity = np.eye(count)[-1:]
        return np.vstack([np.vander(POINTS[: span - 1], count, increasing=True), at_infinity])

    padded = np.pad(padded, ((0, tile), (0, 0)))
    return _Plan(
        np.vstack([np.linalg.solve(powers(span).T, padded[i : i + span]) for i in starts]),
        np.tile(powers(taps), (len(starts), 1)),
        np.kron(np.eye(len(starts)), powers(tile).T)[:outputs],
    )


def _by_waves(padded: np.ndarray, taps: int, outputs: int) -> _Plan:
    """Around a closed ring, by Fourier's transform. A complex product is three real ones."""
    x = np.fft.rfft(padded[:outputs].astype(float), axis=0)
    kernel = np.fft.rfft(np.eye(taps), outputs, axis=0).conj()
    one, i = (np.fft.irfft(unit * np.eye(len(x)), outputs, axis=0) for unit in (1, 1j))
    unreal = slice(1, (outputs + 1) // 2)
    x, kernel = (
        np.vstack([z.real, z.imag[unreal], (z.real + z.imag)[unreal]]) for z in (x, kernel)
    )
    return _Plan(x, kernel, np.hstack([one - i, -(one + i)[:, unreal], i[:, unreal]]))


@functools.cache
def _plan(length: int, taps: int, padding: Padding) -> _Plan:
    outputs = length + sum(padding.widths) - taps + 1
    closed = padding.mode == "wrap" and taps <= length == outputs
    plan = (_by_waves if closed else _by_tiles)(padding.matrix(length), taps, outputs)
    return _Plan(*(matrix.astype(np.float32) for matrix in plan))


def _product(matrix: np.ndarray, x: Array) -> Array:
    """`matrix @ x`. XLA is slow on a transposed left factor, so the gradient gets its own copy."""
    product = jax.custom_jvp(lambda x: jnp.matmul(matrix, x))
    transposed = np.ascontiguousarray(matrix.mT)
    product.defjvps(lambda change, *_: jnp.einsum("...ji,...jn->...in", transposed, change))
    return product(x)


def _transform(matrices: Sequence[np.ndarray], x: Array) -> Array:
    """Multiply the first two axes by a matrix each."""
    (rows, columns), (height, width, *rest) = matrices, x.shape
    x = _product(rows, x.reshape(height, -1)).reshape(len(rows), width, -1)
    return _product(np.tile(columns, (len(rows), 1, 1)), x).reshape(len(rows), -1, *rest)


def convolve_stack(
    x: Array, kernel: Array, paddings: tuple[Padding, Padding], *, batch_last: bool = False
) -> Array:
    """Convolve (height, width, batch, channels); with `batch_last`, the last two are swapped."""
    of_inputs, of_taps, to_outputs = zip(*map(_plan, x.shape, kernel.shape, paddings), strict=True)
    x, kernel = _transform(of_inputs, x), kernel.mT if batch_last else kernel
    taps = _product(np.kron(*of_taps), kernel.reshape(-1, kernel[0, 0].size))
    kernel = taps.reshape(*x.shape[:2], *kernel.shape[2:])
    return _transform(to_outputs, kernel @ x if batch_last else x @ kernel)


def convolve(
    x: Float[Array, "height width *batch inputs"],
    kernel: Float[Array, "rows columns inputs outputs"],
    paddings: tuple[Padding, Padding],
    strides: Sequence[int] = (1, 1),
) -> Array:
    """Convolve one image, or at a stride of one the stack that `stacked` has made."""
    if x.ndim == 4:
        assert max(strides) == 1
        return convolve_stack(x, kernel, paddings)
    (height, width, channels), (rows, columns) = x.shape, paddings
    x, kernel = (array.astype(jnp.result_type(x, kernel)) for array in (x, kernel))
    if channels <= 3 and any(columns.widths):
        # XLA would fuse a concatenation into the sampler that made `x`, and vectorise neither.
        widen = np.kron(columns.matrix(width).T, np.eye(channels)).astype(x.dtype)
        x = (x.reshape(height, -1) @ widen).reshape(height, -1, channels)
    else:
        x = jnp.pad(x, ((0, 0), columns.widths, (0, 0)), columns.mode)
    x, layouts = jnp.pad(x, (rows.widths, (0, 0), (0, 0)), rows.mode), ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x[None], kernel, strides, "VALID", None, None, layouts)[0]


def stacked(layers: Layer, weights: Any, x: Array) -> Array:
    """`layers(weights, x)`, which must also take a batch axis just before the channels."""

    def many(weights: Any, stack: Array) -> Array:
        return jnp.moveaxis(layers(weights, jnp.moveaxis(stack, 0, -2)), -2, 0)

    return whole_batch(layers, many, weights, x)
