"""A convolution that takes fewer products when a CPU has many small images at once.

A test holds it to the plain form, `convolution.convolve_one`. Along one axis it computes

    output = to_outputs @ ((of_inputs @ x) * (of_taps @ kernel)),

where the three matrices are small and fixed. The products in the middle are the costly ones, since
each is a matrix product over the channels. There are two ways to make them few:

- Winograd's minimal filtering evaluates polynomials at a few points. Four outputs of three taps
  then take 6 products rather than 12.
- Around a closed ring, a convolution is a product of Fourier coefficients.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax.layers.padding import Padding

TILE = 4
"""How many outputs Winograd's method finds together. More would magnify rounding errors."""
POINTS = (0, 1, -1, 2, -0.5, -2, 0.5)
"""Where its polynomials are evaluated. The last point is always infinity."""


class _Plan(NamedTuple):
    """The three matrices for one axis. Padding is part of `of_inputs`."""

    of_inputs: Float[np.ndarray, "products inputs"]
    of_taps: Float[np.ndarray, "products taps"]
    to_outputs: Float[np.ndarray, "outputs products"]


def _winograd_plan(pad: Float[np.ndarray, "padded inputs"], taps: int, outputs: int) -> _Plan:
    tile = min(TILE, outputs)
    span = tile + taps - 1  # The inputs that one tile reads, and the products that it takes.
    starts = range(0, outputs, tile)

    def evaluate(coefficients: int) -> Float[np.ndarray, "span coefficients"]:
        """From a polynomial's coefficients to its values. At infinity, that is the last of them."""
        at_points = np.vander(POINTS[: span - 1], coefficients, increasing=True)
        return np.vstack([at_points, np.eye(coefficients)[-1:]])

    pad = np.pad(pad, ((0, tile), (0, 0)))  # The last tile may run past the end.
    return _Plan(
        of_inputs=np.vstack([np.linalg.solve(evaluate(span).T, pad[i : i + span]) for i in starts]),
        of_taps=np.tile(evaluate(taps), (len(starts), 1)),
        to_outputs=np.kron(np.eye(len(starts)), evaluate(tile).T)[:outputs],
    )


def _fourier_plan(pad: Float[np.ndarray, "padded inputs"], taps: int, outputs: int) -> _Plan:
    """Each complex product is made of three real ones, `ac`, `bd` and `(a + b)(c + d)`:

    (a + ib)(c + id) = (1 - i) * ac - (1 + i) * bd + i * (a + b)(c + d).
    """
    input_spectra = np.fft.rfft(pad[:outputs].astype(float), axis=0)
    tap_spectra = np.fft.rfft(np.eye(taps), outputs, axis=0).conj()
    frequencies = len(input_spectra)
    # The lowest frequency is real, and so is the highest of an even ring. They need only `ac`.
    is_complex = slice(1, (outputs + 1) // 2)

    def three_factors(z: np.ndarray) -> np.ndarray:
        real, imaginary = np.real(z), np.imag(z)
        return np.vstack([real, imaginary[is_complex], (real + imaginary)[is_complex]])

    # The outputs that a coefficient of 1, or of i, gives at each frequency.
    one = np.fft.irfft(np.eye(frequencies), outputs, axis=0)
    i = np.fft.irfft(1j * np.eye(frequencies), outputs, axis=0)
    return _Plan(
        of_inputs=three_factors(input_spectra),
        of_taps=three_factors(tap_spectra),
        to_outputs=np.hstack([one - i, -(one + i)[:, is_complex], i[:, is_complex]]),
    )


@functools.cache
def _plan(length: int, taps: int, padding: Padding) -> _Plan:
    outputs = length + sum(padding.widths) - taps + 1
    is_ring = padding.mode == "wrap" and taps <= length == outputs
    make = _fourier_plan if is_ring else _winograd_plan
    plan = make(padding.matrix(length), taps, outputs)
    return _Plan(*(matrix.astype(np.float32) for matrix in plan))


def _product(matrix: np.ndarray, x: Array) -> Array:
    """`matrix @ x`. XLA is slow on a transposed left factor, so the gradient gets its own copy."""
    product = jax.custom_jvp(lambda x: jnp.matmul(matrix, x))
    transposed = np.ascontiguousarray(matrix.mT)
    product.defjvps(lambda change, *_: jnp.einsum("...ji,...jn->...in", transposed, change))
    return product(x)


def _transform(down: np.ndarray, across: np.ndarray, x: Float[Array, "height width ..."]) -> Array:
    """Multiply the first axis by the matrix `down`, and the second by `across`."""
    height, width, *rest = x.shape
    new_height, new_width = len(down), len(across)
    x = _product(down, x.reshape(height, -1)).reshape(new_height, width, -1)
    across_for_each_row = np.tile(across, (new_height, 1, 1))
    return _product(across_for_each_row, x).reshape(new_height, new_width, *rest)


def convolve_stack(
    x: Float[Array, "height width _ _"],
    kernel: Float[Array, "rows columns inputs outputs"],
    paddings: tuple[Padding, Padding],
    *,
    batch_last: bool = False,
) -> Array:
    """Convolve (height, width, batch, channels), or with `batch_last` (..., channels, batch)."""
    rows = _plan(x.shape[0], kernel.shape[0], paddings[0])
    columns = _plan(x.shape[1], kernel.shape[1], paddings[1])
    x = _transform(rows.of_inputs, columns.of_inputs, x)
    if batch_last:
        kernel = kernel.mT
    # A kernel is so small that one Kronecker product transforms both of its axes.
    taps, channels = kernel.shape[0] * kernel.shape[1], kernel.shape[2:]
    kernel = _product(np.kron(rows.of_taps, columns.of_taps), kernel.reshape(taps, -1))
    kernel = kernel.reshape(*x.shape[:2], *channels)
    products = kernel @ x if batch_last else x @ kernel
    return _transform(rows.to_outputs, columns.to_outputs, products)
