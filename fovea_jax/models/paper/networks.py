"""The first paper's two pathways."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.layers.basic import Constant, centred
from fovea_jax.layers.batching import whole_batch
from fovea_jax.layers.convolution import Padding, convolve, convolve_stack

UNPADDED = Padding(), Padding()


@jax.custom_jvp
def _greatest(squares: Float[Array, "rows 2 columns 2 channels"]) -> Array:
    return squares.max((1, 3))


@_greatest.defjvp
def _follow_first_greatest(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """JAX's own rule shares the gradient among ties, and counting them is slow."""
    (squares,), (change,) = primals, tangents
    a, b, c, d = (squares[:, row, :, column] for row in (0, 1) for column in (0, 1))
    first = jnp.where(jnp.maximum(a, b) >= jnp.maximum(c, d), a < b, 2 + (c < d))
    corners = jnp.arange(4).reshape(2, 1, 2, 1)
    chosen = jax.lax.optimization_barrier(first)[:, None, :, None] == corners
    return _greatest(squares), jnp.where(chosen, change, 0).sum((1, 3))


def _features(convs: Sequence[Any], fovea: Array) -> Array:
    """Twice: a convolution, 2 x 2 max pooling and a ReLU."""
    x = centred(fovea)
    for conv in convs:
        x = nnx.max_pool(convolve(x, conv.kernel[...], UNPADDED), (2, 2), (2, 2))
        x = jax.nn.relu(x + conv.bias[...])
    return x


def _stack_features(convs: Sequence[Any], foveas: Array) -> Array:
    """The same for a stack. With so few channels, only the batch is long enough to vectorise."""
    (first, bias), (second, last) = ((conv.kernel[...], conv.bias[...]) for conv in convs)
    count, side, *_ = foveas.shape
    side = (side - 4) // 2
    # One 6 x 6 patch gives all four values that a square of the pooling compares.
    shifted = [
        jnp.pad(first, ((i, 1 - i), (j, 1 - j), (0, 0), (0, 0))) for i, j in np.ndindex(2, 2)
    ]
    pixels = np.arange(foveas[0].size).reshape(foveas.shape[1:])
    patches = pixels[:6, :6].reshape(-1, 1) + pixels[: 2 * side : 2, : 2 * side : 2, 0].ravel()
    x = centred(foveas).reshape(count, -1).T[patches].reshape(len(patches), -1)
    x = jnp.concatenate([k.reshape(len(patches), -1).T for k in shifted]) @ x
    x = _greatest(x.reshape(1, 2, 1, 2, -1)).reshape(-1, side, side, count).transpose(1, 2, 0, 3)
    x = convolve_stack(jax.nn.relu(x + bias[:, None]), second, UNPADDED, batch_last=True)
    side = len(x) // 2
    x = _greatest(x[: 2 * side, : 2 * side].reshape(side, 2, side, 2, -1))
    return jax.nn.relu(x.reshape(side, side, -1, count) + last[:, None]).transpose(3, 0, 1, 2)


class LeNet(nnx.Module):
    """What: class logits for the fovea."""

    def __init__(
        self, *, side: int, channels: int, widths: Sequence[int], classes: int, rngs: nnx.Rngs
    ) -> None:
        first, second, hidden = widths
        self.conv1 = nnx.Conv(channels, first, (5, 5), padding="VALID", rngs=rngs)
        self.conv2 = nnx.Conv(first, second, (5, 5), padding="VALID", rngs=rngs)
        self.hidden = nnx.Linear((((side - 4) // 2 - 4) // 2) ** 2 * second, hidden, rngs=rngs)
        self.output = nnx.Linear(hidden, classes, rngs=rngs)

    def __call__(self, fovea: Float[Array, "side side channels"]) -> Float[Array, " classes"]:
        x = whole_batch(_features, _stack_features, (self.conv1, self.conv2), fovea)
        return self.output(jax.nn.relu(self.hidden(x.ravel())))


class WhereMLP(nnx.Module):
    """Where: for each collicular site, the logit of What's accuracy after a saccade there."""

    def __init__(self, *, features: Sequence[int], widths: Sequence[int], rngs: nnx.Rngs) -> None:
        rings, azimuths, *_ = features
        sizes = itertools.pairwise([math.prod(features), *widths])
        self.ring_gain = Constant(jnp.ones(rings))
        self.layers = nnx.List([nnx.Linear(a, b, rngs=rngs) for a, b in sizes])
        self.norms = nnx.List([nnx.LayerNorm(width, rngs=rngs) for width in widths])
        self.output = nnx.Linear(
            widths[-1], rings * azimuths, kernel_init=nnx.initializers.zeros, rngs=rngs
        )

    def calibrate(self, features: Float[Array, "samples rings ..."]) -> None:
        """Scale each ring to unit deviation."""
        deviation = features.reshape(*features.shape[:2], -1).std((0, 2))
        self.ring_gain[...] = 1 / jnp.maximum(deviation, 1e-4)

    def __call__(self, features: Float[Array, "rings ..."]) -> Float[Array, " sites"]:
        x = (features.reshape(len(features), -1) * self.ring_gain[...][:, None]).ravel()
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = norm(jax.nn.relu(layer(x)))
        return self.output(x)
