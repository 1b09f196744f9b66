"""Convolutions whose rows and columns can each be padded in their own way.

    output[i, j] = sum over r and c of padded[stride * i + r, stride * j + c] @ kernel[r, c]

`convolve_one` is the plain form. `fast_convolution.py` holds the form for a stack on a CPU.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fovea_jax.layers.batching import Layer, whole_batch
from fovea_jax.layers.fast_convolution import convolve_stack
from fovea_jax.layers.padding import Padding

PICTURE_CHANNELS = 3
"""An input with no more channels than this is taken to come straight from a sensor."""


def _pad_columns(x: Float[Array, "height width channels"], padding: Padding) -> Array:
    height, width, channels = x.shape
    if channels > PICTURE_CHANNELS or not any(padding.widths):
        return jnp.pad(x, ((0, 0), padding.widths, (0, 0)), padding.mode)
    # The same, as a product. XLA would fuse the padding into the sensor, and vectorise neither.
    widen = np.kron(padding.matrix(width).T, np.eye(channels)).astype(x.dtype)
    return (x.reshape(height, width * channels) @ widen).reshape(height, -1, channels)


def convolve_one(
    x: Float[Array, "height width inputs"],
    kernel: Float[Array, "rows columns inputs outputs"],
    paddings: tuple[Padding, Padding],
    strides: Sequence[int] = (1, 1),
) -> Float[Array, "_ _ outputs"]:
    """Pad the rows and the columns, then convolve."""
    rows, columns = paddings
    dtype = jnp.result_type(x, kernel)
    x, kernel = x.astype(dtype), kernel.astype(dtype)
    x = jnp.pad(_pad_columns(x, columns), (rows.widths, (0, 0), (0, 0)), rows.mode)
    return jax.lax.conv_general_dilated(
        x[None], kernel, strides, "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )[0]


def convolve(
    x: Float[Array, "height width *batch inputs"],
    kernel: Float[Array, "rows columns inputs outputs"],
    paddings: tuple[Padding, Padding],
    strides: Sequence[int] = (1, 1),
) -> Array:
    """Convolve one image, or at a stride of one the stack that `stacked` has made."""
    if x.ndim == 3:
        return convolve_one(x, kernel, paddings, strides)
    assert max(strides) == 1
    return convolve_stack(x, kernel, paddings)


def stacked(layers: Layer, weights: Any, x: Array) -> Array:
    """`layers(weights, x)`, which must also take a batch axis just before the channels.

    Under `vmap` on a CPU, it is given the whole batch in that way.
    """

    def many(weights: Any, stack: Array) -> Array:
        batch_before_channels = jnp.moveaxis(stack, 0, -2)
        return jnp.moveaxis(layers(weights, batch_before_channels), -2, 0)

    return whole_batch(layers, many, weights, x)
