"""Small convolutions as matrix products, by Winograd's minimal filtering.

A tile of 4 x 4 outputs takes `(side + 3)**2` products for each pair of channels, where a direct
convolution takes `16 * side**2`: about a sixth as many at side 5.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax import devices

TILE = 4
POINTS = (0, 1, -1, 2, -0.5, -2, 0.5)  # Where the polynomials are evaluated, with infinity.
MOST_TILES = 4  # Each is a slice of its own, which takes time to compile.


@functools.cache
def _transforms(side: int) -> tuple[np.ndarray, ...]:
    """Of a tile's inputs, of the kernel, and to the tile's outputs."""
    span = TILE + side - 1

    def powers(count: int) -> np.ndarray:
        at_infinity = np.eye(count)[-1:]
        return np.vstack([np.vander(POINTS[: span - 1], count, increasing=True), at_infinity])

    matrices = np.linalg.inv(powers(span)).T, powers(side), powers(TILE).T
    return tuple(np.kron(matrix, matrix).astype(np.float32) for matrix in matrices)


def convolve(
    x: Float[Array, "height width inputs"], kernel: Float[Array, "side side inputs outputs"]
) -> Array:
    """A convolution without padding, by tiles if the image is small and on a CPU.

    An accelerator keeps its own convolution, since low precision would magnify the rounding here.
    """
    side, _, inputs, outputs = kernel.shape
    (rows, spare), (columns, extra) = (divmod(length - side + 1, TILE) for length in x.shape[:2])
    if spare or extra or rows * columns > MOST_TILES or not devices.on_cpu():
        layouts = "NHWC", "HWIO", "NHWC"
        y = jax.lax.conv_general_dilated(x[None], kernel, (1, 1), "VALID", None, None, layouts)
        return y[0]
    (of_inputs, of_kernel, to_outputs), span = _transforms(side), TILE + side - 1
    corners = TILE * np.argwhere(np.ones((rows, columns)))
    tiles = jnp.stack([x[i : i + span, j : j + span].reshape(-1, inputs) for i, j in corners], 1)
    kernel = jnp.einsum("fp,pio->fio", of_kernel, kernel.reshape(-1, inputs, outputs))
    products = jnp.einsum("fti,fio->fto", jnp.einsum("fp,pti->fti", of_inputs, tiles), kernel)
    y = jnp.einsum("pf,fto->pto", to_outputs, products).reshape(TILE, TILE, rows, columns, -1)
    return y.transpose(2, 0, 3, 1, 4).reshape(rows * TILE, columns * TILE, -1)
