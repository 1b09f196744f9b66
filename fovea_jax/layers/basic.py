"""Pieces shared by the networks. Every network takes one example; callers vmap."""

import jax
import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jaxtyping import Array, Float

PIXEL_GAIN = 5
"""Pixels of cluttered displays have a deviation of about a fifth."""
RESIDUAL_GAIN = 0.35
"""A residual branch starts small, so that its block starts near the identity."""
NEIGHBOURS = 3
"""An azimuth, and the one on each side of it."""


class Constant(nnx.Variable):
    """An array that is saved with a network, but not trained."""


def centred(pixels: Array) -> Array:
    """Pixels in [0, 1], moved to about zero mean and unit deviation."""
    return (pixels - 0.5) * PIXEL_GAIN


def space_to_depth(x: Float[Array, "height width channels"], step: int) -> Array:
    """Fold each square of `step` x `step` into the channels, dropping any remainder."""
    height, width = x.shape[0] // step * step, x.shape[1] // step * step
    pattern = "(y dy) (x dx) channel -> y x (dy dx channel)"
    return rearrange(x[:height, :width], pattern, dy=step, dx=step)


def depth_to_space(x: Float[Array, "height width square"], step: int) -> Array:
    """The inverse of `space_to_depth`, for one channel."""
    return rearrange(x, "y x (dy dx) -> (y dy) (x dx)", dy=step, dx=step)


def relu_init(gain: float = 1.0) -> nnx.Initializer:
    """He's initialiser, times `gain`: normal weights of variance `2 * gain**2 / inputs`."""
    return nnx.initializers.variance_scaling(2 * gain**2, "fan_in", "normal")


def _for_each_row(bias: Array, *, rows: int) -> Float[Array, "rows 1 outputs"]:
    return rearrange(bias, "(row output) -> row 1 output", row=rows)


class RowLinear(nnx.Module):
    """A dense layer with its own weights for each row, shared along the row.

    `y[row, column] = x[row, column] @ kernel[row] + bias[row]`
    """

    def __init__(
        self, rows: int, inputs: int, outputs: int, *, gain: float, rngs: nnx.Rngs
    ) -> None:
        shape = (rows, inputs, outputs)
        self.kernel = nnx.Param(jax.random.normal(rngs.params(), shape) * gain / inputs**0.5)
        # A bias is stored flat, so that optimisers do not treat it as a matrix.
        self.bias = nnx.Param(jnp.zeros(rows * outputs))

    def __call__(self, x: Float[Array, "rows columns inputs"]) -> Array:
        return x @ self.kernel[...] + _for_each_row(self.bias[...], rows=len(x))


class RingStem(RowLinear):
    """A `RowLinear` whose input at an azimuth is several rings, there and at both neighbours.

    `y[row, a] = sum over ring, and d in (-1, 0, 1), of x[row, ring, a + d] @ kernel[row, ring, d]`,
    plus the row's bias. Azimuths wrap round.
    """

    def __init__(self, rows: int, rings: int, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        super().__init__(rows, rings * NEIGHBOURS * inputs, outputs, gain=1, rngs=rngs)

    def plain(self, x: Float[Array, "rows rings azimuths inputs"]) -> Array:
        """Gather each azimuth's neighbours, then multiply. A test holds `__call__` to this."""
        neighbours = jnp.stack([jnp.roll(x, 1, 2), x, jnp.roll(x, -1, 2)])
        pattern = "side row ring azimuth input -> row azimuth (ring side input)"
        return super().__call__(rearrange(neighbours, pattern))

    def __call__(self, x: Float[Array, "rows rings azimuths inputs"]) -> Array:
        """Multiply, then shift the products to their neighbours, which is three times as fast."""
        rows, rings, _, _ = x.shape
        pattern = "row (ring side input) output -> row (ring input) (side output)"
        kernel = rearrange(self.kernel[...], pattern, ring=rings, side=NEIGHBOURS)
        products = rearrange(x, "row ring azimuth input -> row azimuth (ring input)") @ kernel
        before, here, after = jnp.split(products, NEIGHBOURS, -1)
        y = jnp.roll(before, 1, 1) + here + jnp.roll(after, -1, 1)
        return y + _for_each_row(self.bias[...], rows=rows)


class RingBlock(nnx.Module):
    """`x + conv(relu(conv(relu(x))))`, with 3 x 3 kernels. With `wrap`, each row is a ring."""

    def __init__(self, rows: int, width: int, *, wrap: bool, rngs: nnx.Rngs) -> None:
        self.wrap = wrap
        padding = ((1, 1), (0, 0) if wrap else (1, 1))
        self.convs = nnx.List(
            nnx.Conv(
                width, width, (3, 3), padding=padding, use_bias=False, kernel_init=init, rngs=rngs
            )
            for init in (relu_init(), relu_init(RESIDUAL_GAIN))
        )
        # Statistics change with eccentricity, so each row has its own biases.
        self.biases = nnx.List(nnx.Param(jnp.zeros(rows * width)) for _ in self.convs)

    def __call__(self, x: Float[Array, "rows columns width"]) -> Array:
        y = x
        for conv, bias in zip(self.convs, self.biases, strict=True):
            y = jax.nn.relu(y)
            if self.wrap:  # Each end of a row is padded with the other end.
                y = jnp.concatenate([y[:, -1:], y, y[:, :1]], 1)
            y = conv(y) + _for_each_row(bias[...], rows=len(x))
        return x + y
