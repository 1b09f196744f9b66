"""RetinotopicNet (Kurbiel and Khaleghian, 2020): backbone, localiser and recurrent classifier."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.networks.layers import centred, relu_init

EARLY_SIDE = 16  # Of the early layer, which the localiser reads.


class PolarConv(nnx.Module):
    """A convolution that wraps along the angle (rows) and mirrors along the radius (columns)."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        stride: tuple[int, int] = (1, 1),
        *,
        gain: float = 1.0,
        rngs: nnx.Rngs,
    ) -> None:
        size = (stride[0] + 2, stride[1] + 2)
        self.conv = nnx.Conv(
            inputs, outputs, size, stride, padding="VALID", kernel_init=relu_init(gain), rngs=rngs
        )

    def __call__(self, x: Float[Array, "angles radii inputs"]) -> Array:
        x = jnp.concatenate([x[-1:], x, x[:1]])
        return self.conv(jnp.concatenate([x[:, :1], x, x[:, -1:]], 1))


class RetinotopicNet(nnx.Module):
    """With `invariant`, the backbone pools over all angles and radii: it ignores turn and scale."""

    def __init__(
        self,
        *,
        patch: tuple[int, int],
        channels: int,
        widths: Sequence[int],
        depth: int,
        invariant: bool,
        classes: int,
        rngs: nnx.Rngs,
    ) -> None:
        early, late, hidden = widths
        self.invariant = invariant
        stride = (patch[0] // EARLY_SIDE, patch[1] // EARLY_SIDE)
        self.stem = PolarConv(channels, early, stride, gain=0.7, rngs=rngs)
        self.second = PolarConv(early, early, rngs=rngs)
        self.localiser_hidden = nnx.Linear(early, early, kernel_init=relu_init(), rngs=rngs)
        self.localiser_output = nnx.Linear(early, 1, kernel_init=relu_init(0.1), rngs=rngs)
        self.down = PolarConv(early, late, (2, 2), rngs=rngs)
        self.deep = nnx.List(PolarConv(late, late, gain=0.5, rngs=rngs) for _ in range(depth))
        self.widen = nnx.Linear(late, 2 * late, kernel_init=relu_init(), rngs=rngs)
        self.dense = nnx.Linear(2 * late * (1 if invariant else 16), hidden, rngs=rngs)
        self.norm = nnx.LayerNorm(hidden, rngs=rngs)
        self.recurrent = nnx.Param(0.7 * jnp.eye(hidden))
        self.output = nnx.Linear(hidden, classes, kernel_init=relu_init(0.2), rngs=rngs)
        self.output_norm = nnx.RMSNorm(hidden, rngs=rngs)

    def early(self, patch: Float[Array, "angles radii channels"]) -> Float[Array, "16 16 width"]:
        """The layers that the localiser and the classifier share."""
        return jax.nn.relu(self.second(jax.nn.relu(self.stem(centred(patch)))))

    def localise(self, early: Float[Array, "16 16 width"]) -> Float[Array, "16 16"]:
        """The logits of the spatial softmax, by 1 x 1 convolutions."""
        return self.localiser_output(jax.nn.relu(self.localiser_hidden(early)))[..., 0]

    def describe(self, early: Float[Array, "rows columns width"]) -> Float[Array, " hidden"]:
        """The rest of the backbone."""
        x = self.down(early)
        for conv in self.deep:
            x = x + conv(jax.nn.relu(x))
        x = jax.nn.relu(self.widen(jax.nn.relu(x)))
        if self.invariant:
            # A maximum does not care how much of the radius is blank, which changes with scale.
            return self.norm(self.dense(x.max(1).mean(0)))
        return self.norm(self.dense(x.reshape(4, 2, 4, 2, -1).mean((1, 3)).ravel()))

    def remember(
        self, hidden: Float[Array, " hidden"], description: Float[Array, " hidden"]
    ) -> Float[Array, " hidden"]:
        """One step of the vanilla RNN."""
        return jax.nn.relu(description + hidden @ self.recurrent[...])

    def classify(self, hidden: Float[Array, " hidden"]) -> Float[Array, " classes"]:
        """Class logits."""
        return self.output(self.output_norm(hidden))
