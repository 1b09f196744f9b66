"""Pieces shared by the networks. Every network takes one example; callers vmap."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float


class Constant(nnx.Variable):
    """An array that is saved with a network, but not trained."""


def centred(pixels: Array) -> Array:
    """Pixels in [0, 1], moved to about zero mean and unit deviation."""
    return (pixels - 0.5) * 5


def space_to_depth(x: Float[Array, "height width channels"], step: int) -> Array:
    """Fold each square of `step` x `step` into the channels, dropping any remainder."""
    height, width = x.shape[0] // step, x.shape[1] // step
    squares = x[: height * step, : width * step].reshape(height, step, width, step, -1)
    return squares.swapaxes(1, 2).reshape(height, width, -1)


def depth_to_space(x: Float[Array, "height width square"], step: int) -> Array:
    """The inverse of `space_to_depth`, for one channel."""
    height, width, _ = x.shape
    return x.reshape(height, width, step, step).swapaxes(1, 2).reshape(height * step, -1)


def relu_init(gain: float = 1.0) -> nnx.Initializer:
    """He's initialiser, times `gain`."""
    return nnx.initializers.variance_scaling(2 * gain**2, "fan_in", "normal")


class RowLinear(nnx.Module):
    """A dense layer with its own weights for each row, shared along the row."""

    def __init__(
        self, rows: int, inputs: int, outputs: int, *, gain: float, rngs: nnx.Rngs
    ) -> None:
        shape = (rows, inputs, outputs)
        self.kernel = nnx.Param(jax.random.normal(rngs.params(), shape) * gain / inputs**0.5)
        self.bias = nnx.Param(jnp.zeros(rows * outputs))

    def __call__(self, x: Float[Array, "rows columns inputs"]) -> Array:
        return x @ self.kernel[...] + self.bias[...].reshape(len(x), 1, -1)


class RingStem(RowLinear):
    """The same, over several rings at an azimuth and at its two neighbours."""

    def __init__(self, rows: int, rings: int, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        super().__init__(rows, rings * 3 * inputs, outputs, gain=1, rngs=rngs)

    def __call__(self, x: Float[Array, "rows rings azimuths inputs"]) -> Array:
        rows, rings, azimuths, inputs = x.shape
        # Shifting the products is three times as fast as gathering the neighbours.
        kernel = self.kernel[...].reshape(rows, rings, 3, inputs, -1).swapaxes(2, 3)
        y = x.swapaxes(1, 2).reshape(rows, azimuths, -1) @ kernel.reshape(rows, rings * inputs, -1)
        before, here, after = jnp.split(y, 3, -1)
        y = jnp.roll(before, 1, 1) + here + jnp.roll(after, -1, 1)
        return y + self.bias[...].reshape(rows, 1, -1)


class RingBlock(nnx.Module):
    """Two residual 3 x 3 convolutions. With `wrap`, each row is a closed ring."""

    def __init__(self, rows: int, width: int, *, wrap: bool, rngs: nnx.Rngs) -> None:
        self.wrap = wrap
        padding = ((1, 1), (0, 0) if wrap else (1, 1))
        self.convs = nnx.List(
            nnx.Conv(
                width, width, (3, 3), padding=padding, use_bias=False, kernel_init=init, rngs=rngs
            )
            for init in (relu_init(), relu_init(0.35))
        )
        # Statistics change with eccentricity, so each row has its own biases.
        self.biases = nnx.List(nnx.Param(jnp.zeros(rows * width)) for _ in self.convs)

    def __call__(self, x: Float[Array, "rows columns width"]) -> Array:
        y = x
        for conv, bias in zip(self.convs, self.biases, strict=True):
            y = jax.nn.relu(y)
            if self.wrap:
                y = jnp.concatenate([y[:, -1:], y, y[:, :1]], 1)
            y = conv(y) + bias[...].reshape(len(x), 1, -1)
        return x + y
