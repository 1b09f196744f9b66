"""The two pathways of Daucé, Albiges and Perrinet (2020): What and Where."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.layers.basic import Constant, centred
from fovea_jax.layers.batching import whole_batch
from fovea_jax.layers.convolution import convolve_one
from fovea_jax.layers.padding import UNPADDED
from fovea_jax.models.paper.fast_lenet import stack_features

KERNEL_SIDE = 5
SMALLEST_DEVIATION = 1e-4
"""Keeps a ring that sees nothing from being given a huge gain."""


def lenet_features(
    convs: Sequence[Any], fovea: Float[Array, "side side channels"]
) -> Float[Array, "pooled pooled features"]:
    """Twice: a convolution, 2 x 2 max pooling and a ReLU.

    `fast_lenet.py` does the same for a stack on a CPU. If you change these layers, have `LeNet`
    call this function directly.
    """
    x = centred(fovea)
    for conv in convs:
        x = convolve_one(x, conv.kernel[...], UNPADDED)
        x = nnx.max_pool(x, window_shape=(2, 2), strides=(2, 2))
        x = jax.nn.relu(x + conv.bias[...])  # After the pooling, there are fewer sums to make.
    return x


def _side_after_stage(side: int) -> int:
    return (side - KERNEL_SIDE + 1) // 2


class LeNet(nnx.Module):
    """What: class logits for the fovea, by two convolutional stages and two dense layers."""

    def __init__(
        self, *, side: int, channels: int, widths: Sequence[int], classes: int, rngs: nnx.Rngs
    ) -> None:
        first, second, hidden = widths
        kernel, last_side = (KERNEL_SIDE, KERNEL_SIDE), _side_after_stage(_side_after_stage(side))
        self.conv1 = nnx.Conv(channels, first, kernel, padding="VALID", rngs=rngs)
        self.conv2 = nnx.Conv(first, second, kernel, padding="VALID", rngs=rngs)
        self.hidden = nnx.Linear(last_side**2 * second, hidden, rngs=rngs)
        self.output = nnx.Linear(hidden, classes, rngs=rngs)

    def __call__(self, fovea: Float[Array, "side side channels"]) -> Float[Array, " classes"]:
        features = whole_batch(lenet_features, stack_features, (self.conv1, self.conv2), fovea)
        return self.output(jax.nn.relu(self.hidden(features.ravel())))


class WhereMLP(nnx.Module):
    """Where: for each collicular site, the logit of What's accuracy after a saccade there."""

    def __init__(self, *, features: Sequence[int], widths: Sequence[int], rngs: nnx.Rngs) -> None:
        rings, azimuths, *_ = features
        sizes = itertools.pairwise([math.prod(features), *widths])
        self.ring_gain = Constant(jnp.ones(rings))
        self.layers = nnx.List([nnx.Linear(before, after, rngs=rngs) for before, after in sizes])
        self.norms = nnx.List([nnx.LayerNorm(width, rngs=rngs) for width in widths])
        self.output = nnx.Linear(
            widths[-1], rings * azimuths, kernel_init=nnx.initializers.zeros, rngs=rngs
        )

    def calibrate(self, features: Float[Array, "samples rings ..."]) -> None:
        """Scale each ring to unit deviation."""
        deviation = rearrange(features, "sample ring ... -> sample ring (...)").std((0, 2))
        self.ring_gain[...] = 1 / jnp.maximum(deviation, SMALLEST_DEVIATION)

    def __call__(self, features: Float[Array, "rings ..."]) -> Float[Array, " sites"]:
        by_ring = rearrange(features, "ring ... -> ring (...)")
        x = (by_ring * self.ring_gain[...][:, None]).ravel()
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = norm(jax.nn.relu(layer(x)))
        return self.output(x)
