"""RetinotopicNet (Kurbiel and Khaleghian, 2020): backbone, localiser and recurrent classifier.

A log-polar patch has angles on its rows and radii on its columns. It passes through:

    early       = two convolutions of the patch                    (16 angles, 16 radii, features)
    localise    = a logit for each of those cells, from `early`    (16 angles, 16 radii)
    description = deeper convolutions of `early`, pooled           (turns, hidden)
    hidden      = relu(description + previous hidden @ recurrent)  (turns, hidden)
    classify    = a logit for each turn and class, from `hidden`   (turns, classes)

Turning the picture about the gaze shifts the rows. So reading the rows at each cyclic shift gives
one description for each turn of the picture.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from einops import rearrange, reduce
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.layers.basic import centred, relu_init
from fovea_jax.layers.convolution import convolve, stacked
from fovea_jax.layers.padding import Padding

EARLY_SIDE = 16
"""The angles, and the radii, of the early layer."""
DEEP_SIDE = EARLY_SIDE // 2
REGIONS_SIDE = 4
"""A network that is not invariant pools its deep layer into this many angles, and radii."""
RADIAL_RATE = 4
"""Multiplies the radial gains and biases, so that they learn as fast as the matrices do."""
AFTER_STEM, AFTER_SECOND, IN_LOCALISER = RADIAL_LAYERS = range(3)
"""The places of the radial scales."""
FIRST_RECURRENCE = 0.7
"""The RNN starts as a leaky sum that keeps this share of its state at each look."""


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
        self.stride = stride
        size = stride[0] + 2, stride[1] + 2  # The cell that it stands for, and a border of one.
        # Flax cannot pad two axes differently, so its layer only holds the weights.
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
        _, radii, width = x.shape
        gain = RADIAL_RATE * self.gain[...].reshape(radii, width)
        bias = RADIAL_RATE * self.bias[...].reshape(radii, width)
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
        # A `gain` below 1 shrinks a layer's first weights: most of all where they give logits.
        self.stem = PolarConv(channels, early, stride, gain=0.7, rngs=rngs)
        self.second = PolarConv(early, early, rngs=rngs)
        self.radial = nnx.List([RadialScale(early) for _ in RADIAL_LAYERS] if periphery else [])
        self.localiser_hidden = nnx.Linear(early, early, kernel_init=relu_init(), rngs=rngs)
        self.localiser_output = nnx.Linear(early, 1, kernel_init=relu_init(0.1), rngs=rngs)
        self.down = PolarConv(early, late, (2, 2), rngs=rngs)
        self.deep = nnx.List(PolarConv(late, late, gain=0.5, rngs=rngs) for _ in range(depth))
        self.widen = nnx.Linear(late, 2 * late, kernel_init=relu_init(), rngs=rngs)
        pooled_cells = DEEP_SIDE if invariant else REGIONS_SIDE**2
        self.dense: Any = nnx.Linear(2 * late * pooled_cells, hidden, rngs=rngs)
        self.norm = nnx.LayerNorm(hidden, rngs=rngs)
        self.recurrent = nnx.Param(FIRST_RECURRENCE * jnp.eye(hidden))
        self.output = nnx.Linear(hidden, classes, kernel_init=relu_init(0.2), rngs=rngs)
        self.output_norm = nnx.RMSNorm(hidden, rngs=rngs)

    def _activate(self, x: Array, layer: int) -> Array:
        return jax.nn.relu(self.radial[layer](x) if self.periphery else x)

    def early(self, patch: Float[Array, "angles radii channels"]) -> Float[Array, "16 16 width"]:
        """The layers that the localiser and the classifier share."""
        x = self._activate(self.stem(centred(patch)), AFTER_STEM)
        return self._activate(self.second(x), AFTER_SECOND)

    def localise(self, early: Float[Array, "16 16 width"]) -> Float[Array, "16 16"]:
        """The logits of the spatial softmax, by 1 x 1 convolutions."""
        hidden = self._activate(self.localiser_hidden(early), IN_LOCALISER)
        return self.localiser_output(hidden)[..., 0]

    def describe(self, early: Float[Array, "16 16 width"]) -> Float[Array, "turns hidden"]:
        """The rest of the backbone."""
        x = self.down(early[:, :DEEP_SIDE] if self.periphery else early)
        return self.norm(stacked(RetinotopicNet._deep_layers, self, x))

    def _deep_layers(self, x: Float[Array, "8 radii *batch width"]) -> Array:
        """Residual convolutions, then pooling. `stacked` may hand them a whole batch."""
        for conv in self.deep:
            x = x + conv(jax.nn.relu(x))
        x = jax.nn.relu(self.widen(jax.nn.relu(x)))
        return self._at_every_turn(x) if self.invariant else self._upright(x)

    def _upright(self, x: Float[Array, "8 radii *batch width"]) -> Float[Array, "1 *batch hidden"]:
        """Average over regions, and read them all with the dense layer."""
        pattern = "(angle a) (radius r) ... width -> angle radius ... width"
        regions = reduce(x, pattern, "mean", angle=REGIONS_SIDE, radius=REGIONS_SIDE)
        flat = rearrange(regions, "angle radius ... width -> ... (angle radius width)")
        return self.dense(flat)[None]

    def _at_every_turn(
        self, x: Float[Array, "8 radii *batch width"]
    ) -> Float[Array, "turns *batch hidden"]:
        """Pool over the radius, and read the ring of angles from each starting angle."""
        # A maximum does not care how much of the radius is blank, which changes with scale.
        ring = x.max(1, keepdims=True)
        # One dense layer at every cyclic shift is a convolution around the ring.
        pattern = "(angle width) hidden -> angle 1 width hidden"
        kernel = rearrange(self.dense.kernel[...], pattern, angle=self.turns)
        paddings = Padding((0, self.turns - 1), "wrap"), Padding()
        return convolve(ring, kernel, paddings)[:, 0] + self.dense.bias[...]

    def remember(
        self, hidden: Float[Array, "turns hidden"], description: Float[Array, "turns hidden"]
    ) -> Float[Array, "turns hidden"]:
        """One step of the vanilla RNN."""
        return jax.nn.relu(description + hidden @ self.recurrent[...])

    def classify(self, hidden: Float[Array, "turns hidden"]) -> Float[Array, "turns classes"]:
        """Logits of turn and class together."""
        return self.output(self.output_norm(hidden))
