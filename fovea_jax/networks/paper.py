"""The first paper's two pathways."""

import itertools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.networks.layers import Constant, centred


def _pool(x: Array) -> Array:
    """2 x 2 max pooling, written as the reshape that is fastest to differentiate on a CPU."""
    height, width = x.shape[0] // 2, x.shape[1] // 2
    return x[: 2 * height, : 2 * width].reshape(height, 2, width, 2, -1).max((1, 3))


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
        x = jax.nn.relu(_pool(self.conv1(centred(fovea))))
        x = jax.nn.relu(_pool(self.conv2(x)))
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
