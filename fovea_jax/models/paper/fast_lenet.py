"""LeNet's two convolutional stages for a whole stack of foveas, arranged for a CPU.

The plain form is `networks.lenet_features`. A test holds this one to it.

LeNet has so few channels that only the batch is long enough to fill a vector register. So here the
batch is the last axis, and each convolution is a few large matrix products.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float

from fovea_jax.fusion import computed_once
from fovea_jax.layers.basic import centred
from fovea_jax.layers.fast_convolution import convolve_stack
from fovea_jax.layers.padding import UNPADDED


@jax.custom_jvp
def _max_pool(squares: Float[Array, "rows 2 columns 2 rest"]) -> Float[Array, "rows columns rest"]:
    """The greatest of each square of 2 x 2."""
    return squares.max((1, 3))


@_max_pool.defjvp
def _follow_first_greatest(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """JAX's own rule shares the gradient among ties, and counting them is slow."""
    (squares,), (change,) = primals, tangents
    top_left, top_right, bottom_left, bottom_right = (
        squares[:, row, :, column] for row in (0, 1) for column in (0, 1)
    )
    # The corners are numbered from 0 to 3, in that order.
    top_wins = jnp.maximum(top_left, top_right) >= jnp.maximum(bottom_left, bottom_right)
    winner = jnp.where(top_wins, top_left < top_right, 2 + (bottom_left < bottom_right))
    corners = jnp.arange(4).reshape(2, 1, 2, 1)
    # The barrier makes XLA keep this small array for the backward pass, and not all four corners.
    chosen = jax.lax.optimization_barrier(winner)[:, None, :, None] == corners
    return _max_pool(squares), jnp.where(chosen, change, 0).sum((1, 3))


def _first_stage(
    conv: Any, foveas: Float[Array, "batch side side channels"]
) -> Float[Array, "pooled pooled features batch"]:
    """Convolve and pool in one product, then add the bias and apply the ReLU.

    A square of the pooling compares four outputs of the convolution. All four lie within one patch
    that is a pixel larger than the kernel, so four shifted copies of the kernel give them together.
    """
    kernel, bias = conv.kernel[...], conv.bias[...]
    batch, side, _, channels = foveas.shape
    patch_side = len(kernel) + 1
    pooled = (side - len(kernel) + 1) // 2
    shifted_kernels = [
        jnp.pad(kernel, ((down, 1 - down), (right, 1 - right), (0, 0), (0, 0)))
        for down, right in np.ndindex(2, 2)
    ]

    index = np.arange(side * side * channels).reshape(side, side, channels)
    within_patch = index[:patch_side, :patch_side].ravel()
    patch_corners = index[: 2 * pooled : 2, : 2 * pooled : 2, 0].ravel()
    pixels = computed_once(lambda: rearrange(centred(foveas), "batch y x c -> (y x c) batch"))
    patches = pixels[within_patch[:, None] + patch_corners]
    patches = rearrange(patches, "pixel patch batch -> pixel (patch batch)")

    rows = [rearrange(k, "y x channel feature -> (y x channel) feature").T for k in shifted_kernels]
    outputs = jnp.concatenate(rows) @ patches
    squares = rearrange(outputs, "(dy dx feature) rest -> 1 dy 1 dx (feature rest)", dy=2, dx=2)
    greatest = rearrange(
        _max_pool(squares),
        "1 1 (feature y x batch) -> y x feature batch",
        y=pooled,
        x=pooled,
        batch=batch,
    )
    return jax.nn.relu(greatest + bias[:, None])


def _second_stage(
    conv: Any, x: Float[Array, "side side inputs batch"]
) -> Float[Array, "pooled pooled features batch"]:
    """Convolve, pool, add the bias and apply the ReLU."""
    x = convolve_stack(x, conv.kernel[...], UNPADDED, batch_last=True)
    pooled, batch = len(x) // 2, x.shape[-1]
    squares = rearrange(
        x[: 2 * pooled, : 2 * pooled],
        "(y dy) (x dx) feature batch -> y dy x dx (feature batch)",
        dy=2,
        dx=2,
    )
    greatest = rearrange(
        _max_pool(squares), "y x (feature batch) -> y x feature batch", batch=batch
    )
    return jax.nn.relu(greatest + conv.bias[...][:, None])


def stack_features(
    convs: Sequence[Any], foveas: Float[Array, "batch side side channels"]
) -> Float[Array, "batch pooled pooled features"]:
    """`lenet_features` of each fovea."""
    first, second = convs
    x = _second_stage(second, _first_stage(first, foveas))
    return rearrange(x, "y x feature batch -> batch y x feature")
