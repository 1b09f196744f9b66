"""RetinotopicNet (Kurbiel and Khaleghian, 2020): backbone, localiser and recurrent classifier."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.layers.basic import centred, relu_init
from fovea_jax.layers.convolution import Padding, convolve, stacked

EARLY_SIDE = 16  # Of the early layer, which the localiser reads.
DEEP_SIDE = EARLY_SIDE // 2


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
        self.stride, size = stride, (stride[0] + 2, stride[1] + 2)
        # It only holds the weights.
        self.conv: Any = nnx.Conv(inputs, outputs, size, kernel_init=relu_init(gain), rngs=rngs)

    def __call__(self, x: Float[Array, "angles radii *batch inputs"]) -> Array:
        paddings = Padding((1, 1), "wrap"), Padding((1, 1), "edge")
        return convolve(x, self.conv.kernel[...], paddings, self.stride) + self.conv.bias[...]


class RadialScale(nnx.Module):
    """A gain and a bias for each radius, without which near specks and far objects look alike."""

    def __init__(self, width: int) -> None:
        self.gain = nnx.Param(jnp.zeros(EARLY_SIDE * width))
        self.bias = nnx.Param(jnp.zeros(EARLY_SIDE * width))

    def __call__(self, x: Float[Array, "16 16 width"]) -> Array:
        # The factor lets them move as fast as the matrices do.
        gain, bias = (4 * p[...].reshape(x.shape[1:]) for p in (self.gain, self.bias))
        return x * (1 + gain) + bias


class RetinotopicNet(nnx.Module):
    """Scores each class at each turn of the picture that it considers.

    With `invariant`, it pools over the radius, and reads the angles at every cyclic shift. Without
    it there is one turn, upright. With `periphery`, the outer radii serve only the localiser.
    """

    def __init__(
        self,
        *,
        patch: tuple[int, int],
        channels: int,
        widths: Sequence[int],
        depth: int,
        invariant: bool,
        periphery: bool,
        classes: int,
        rngs: nnx.Rngs,
    ) -> None:
        early, late, hidden = widths
        self.invariant, self.periphery = invariant, periphery
        self.turns = DEEP_SIDE if invariant else 1
        stride = (patch[0] // EARLY_SIDE, patch[1] // EARLY_SIDE)
        self.stem = PolarConv(channels, early, stride, gain=0.7, rngs=rngs)
        self.second = PolarConv(early, early, rngs=rngs)
        self.radial = nnx.List(RadialScale(early) for _ in range(3 * periphery))
        self.localiser_hidden = nnx.Linear(early, early, kernel_init=relu_init(), rngs=rngs)
        self.localiser_output = nnx.Linear(early, 1, kernel_init=relu_init(0.1), rngs=rngs)
        self.down = PolarConv(early, late, (2, 2), rngs=rngs)
        self.deep = nnx.List(PolarConv(late, late, gain=0.5, rngs=rngs) for _ in range(depth))
        self.widen = nnx.Linear(late, 2 * late, kernel_init=relu_init(), rngs=rngs)
        self.dense: Any = nnx.Linear(2 * late * (DEEP_SIDE if invariant else 16), hidden, rngs=rngs)
        self.norm = nnx.LayerNorm(hidden, rngs=rngs)
        self.recurrent = nnx.Param(0.7 * jnp.eye(hidden))
        self.output = nnx.Linear(hidden, classes, kernel_init=relu_init(0.2), rngs=rngs)
        self.output_norm = nnx.RMSNorm(hidden, rngs=rngs)

    def _activate(self, x: Array, layer: int) -> Array:
        return jax.nn.relu(self.radial[layer](x) if self.periphery else x)

    def early(self, patch: Float[Array, "angles radii channels"]) -> Float[Array, "16 16 width"]:
        """The layers that the localiser and the classifier share."""
        return self._activate(self.second(self._activate(self.stem(centred(patch)), 0)), 1)

    def localise(self, early: Float[Array, "16 16 width"]) -> Float[Array, "16 16"]:
        """The logits of the spatial softmax, by 1 x 1 convolutions."""
        return self.localiser_output(self._activate(self.localiser_hidden(early), 2))[..., 0]

    def describe(self, early: Float[Array, "16 16 width"]) -> Float[Array, "turns hidden"]:
        """The rest of the backbone."""
        x = self.down(early[:, :DEEP_SIDE] if self.periphery else early)
        return self.norm(stacked(RetinotopicNet._deep_layers, self, x))

    def _deep_layers(self, x: Float[Array, "8 radii *batch width"]) -> Array:
        for conv in self.deep:
            x = x + conv(jax.nn.relu(x))
        x = jax.nn.relu(self.widen(jax.nn.relu(x)))
        if not self.invariant:
            regions = x.reshape(4, 2, 4, -1, *x.shape[2:]).mean((1, 3)).reshape(16, *x.shape[2:])
            return self.dense(jax.lax.collapse(jnp.moveaxis(regions, 0, -2), -2))[None]
        # A maximum does not care how much of the radius is blank, which changes with scale.
        around = x.max(1, keepdims=True)
        # One dense layer at every cyclic shift is a convolution around the ring.
        kernel = self.dense.kernel[...].reshape(self.turns, 1, x.shape[-1], -1)
        ring = Padding((0, self.turns - 1), "wrap"), Padding()
        return convolve(around, kernel, ring)[:, 0] + self.dense.bias[...]

    def remember(
        self, hidden: Float[Array, "turns hidden"], description: Float[Array, "turns hidden"]
    ) -> Float[Array, "turns hidden"]:
        """One step of the vanilla RNN."""
        return jax.nn.relu(description + hidden @ self.recurrent[...])

    def classify(self, hidden: Float[Array, "turns hidden"]) -> Float[Array, "turns classes"]:
        """Logits of turn and class together."""
        return self.output(self.output_norm(hidden))
