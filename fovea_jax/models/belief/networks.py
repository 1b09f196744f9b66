"""The belief agent's two pathways."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.layers.basic import (
    Constant,
    RingBlock,
    RingStem,
    RowLinear,
    centred,
    depth_to_space,
    relu_init,
    space_to_depth,
)

RIDGE = 1e-3  # Whitening amplifies no direction whose share of the variance is below this.


class Reading(NamedTuple):
    """What the fovea says."""

    logits: Float[Array, " classes"]
    """Of each class, supposing that there is a target."""
    presence: Float[Array, ""]
    """The log odds of a target against "nothing here"."""
    offset: Float[Array, "2"]
    """From the gaze to the target's centre, in pixels."""


class Reader(nnx.Module):
    """What: five convolutions and a dense layer, which also answer "nothing here" and "where"."""

    def __init__(
        self, *, side: int, channels: int, widths: Sequence[int], classes: int, rngs: nnx.Rngs
    ) -> None:
        fine, coarse, hidden = widths
        plan = [(4 * channels, fine, 1), (fine, fine, 1), (fine, coarse, 2)]
        plan += [(coarse, coarse, 1), (coarse, coarse, 2)]
        self.convs = nnx.List(
            nnx.Conv(a, b, (3, 3), stride, kernel_init=relu_init(), rngs=rngs)
            for a, b, stride in plan
        )
        self.hidden = nnx.Linear(math.ceil(side // 2 / 4) ** 2 * coarse, hidden, rngs=rngs)
        self.norm = nnx.LayerNorm(hidden, rngs=rngs)
        self.output = nnx.Linear(hidden, classes + 3, kernel_init=relu_init(0.2), rngs=rngs)

    def __call__(self, fovea: Float[Array, "side side channels"]) -> Reading:
        x = space_to_depth(centred(fovea), 2)
        for conv in self.convs:
            x = jax.nn.relu(conv(x))
        x = self.output(jax.nn.relu(self.norm(self.hidden(x.ravel()))))
        return Reading(x[3:], x[2], x[:2] * len(fovea) / 7)


class Whitening(nnx.Module):
    """Decorrelates retinal features, the same way at every azimuth.

    Neighbouring filters overlap heavily, and most of what they know about a small target is in
    their small differences. A network learns far sooner once those are amplified.
    """

    def __init__(self, rings: int, azimuths: int, features: int) -> None:
        size = rings * features
        self.ring_gain = Constant(jnp.ones(rings))
        identity = jnp.broadcast_to(jnp.eye(size), (azimuths // 2 + 1, size, size))
        self.matrices = Constant(jnp.concatenate([identity, 0 * identity], -1))

    def calibrate(self, samples: Float[Array, "samples rings azimuths features"]) -> None:
        """Fit ZCA for each frequency around the ring, where the covariance is block diagonal."""
        x = np.asarray(samples, np.float64)
        gain = (1 / np.maximum(x.std((0, 2, 3)), 1e-4)).astype(np.float16)
        x = (x * gain[:, None, None]).swapaxes(1, 2).reshape(len(x), x.shape[2], -1)
        spectrum = np.fft.rfft(x, axis=1, norm="ortho").swapaxes(0, 1)
        variance, axes = np.linalg.eigh(spectrum.conj().swapaxes(1, 2) @ spectrum / len(x))
        zca = (axes / np.sqrt(variance + RIDGE)[:, None]) @ axes.conj().swapaxes(1, 2)
        zca /= np.sqrt(max(np.mean(variance / (variance + RIDGE)), RIDGE))
        # Rounded now, since rounding them in a float16 file would change what was learned.
        matrices = np.concatenate([zca.real, zca.imag], -1).astype(np.float16)
        self.ring_gain[...] = jnp.asarray(gain, jnp.float32)
        self.matrices[...] = jnp.asarray(matrices, jnp.float32)

    def __call__(self, x: Float[Array, "rings azimuths features"]) -> Array:
        rings, azimuths, _ = x.shape
        x = (x * self.ring_gain[...][:, None, None]).swapaxes(0, 1).reshape(azimuths, -1)
        # Real products, which beat FFTs and complex products at these sizes.
        forward = np.fft.rfft(np.eye(azimuths), axis=0)
        forward = np.stack([forward.real, forward.imag], 1)
        basis = np.eye(len(forward))
        one, i = (np.fft.irfft(unit * basis, azimuths, axis=0) for unit in (1, 1j))
        back = np.stack([one, i, i, -one], -1).reshape(azimuths, -1)
        with jax.default_matmul_precision("highest"):
            products = jnp.asarray(forward, x.dtype) @ x @ self.matrices[...]
            x = jnp.asarray(back, x.dtype) @ products.reshape(back.shape[1], -1)
        return x.reshape(azimuths, rings, -1).swapaxes(0, 1)


class LogPolarWhere(nnx.Module):
    """Where: the log likelihood ratio of a target at each place, convolutional in log-polar space.

    The `inner` rings, which lie within the fovea, share one row. Each site yields 3 x 3 places.
    """

    def __init__(
        self, *, features: Sequence[int], inner: int, width: int, blocks: int, rngs: nnx.Rngs
    ) -> None:
        rings, azimuths, orientations, phases, channels = features
        rows = rings - inner + 1
        self.inner = inner
        self.whitening = Whitening(rings, azimuths, orientations * phases * channels)
        inputs = orientations * (phases + 1) * channels
        self.stem = RingStem(rows, 4, inputs, width, rngs=rngs)
        self.blocks = nnx.List(RingBlock(rows, width, wrap=True, rngs=rngs) for _ in range(blocks))
        self.head = RowLinear(rows, width, 9, gain=0.3, rngs=rngs)

    def calibrate(self, features: Float[Array, "samples rings azimuths ..."]) -> None:
        """Fit the whitening."""
        self.whitening.calibrate(features.reshape(*features.shape[:3], -1))

    def __call__(
        self, features: Float[Array, "rings azimuths orientations phases channels"]
    ) -> Float[Array, "rows columns"]:
        rings, azimuths, *_ = features.shape
        x = self.whitening(features.reshape(rings, azimuths, -1)).reshape(features.shape)
        magnitude = jnp.sqrt((x**2).sum(3, keepdims=True) + 1e-6) - 1
        x = jnp.concatenate([x, magnitude], 3).reshape(rings, azimuths, -1)
        near = np.clip(np.arange(self.inner - 1, rings)[:, None] + np.arange(-2, 2), 0, rings - 1)
        x = self.stem(x[near])
        for block in self.blocks:
            x = block(x)
        return depth_to_space(self.head(jax.nn.relu(x)), 3)


class SquareWhere(nnx.Module):
    """The same for the uniform sensor: a site for each 3 x 3 samples, yielding 2 x 2 places."""

    def __init__(
        self, *, side: int, channels: int, width: int, blocks: int, rngs: nnx.Rngs
    ) -> None:
        self.gain = Constant(jnp.ones(()))
        self.stem = nnx.Conv(9 * channels, width, (3, 3), rngs=rngs)
        self.blocks = nnx.List(
            RingBlock(side // 3, width, wrap=False, rngs=rngs) for _ in range(blocks)
        )
        self.head = nnx.Linear(width, 4, kernel_init=relu_init(0.2), rngs=rngs)

    def calibrate(self, features: Float[Array, "samples side side channels"]) -> None:
        """Scale the samples to unit deviation."""
        self.gain[...] = 1 / jnp.maximum(features.std(), 1e-4)

    def __call__(self, features: Float[Array, "side side channels"]) -> Float[Array, "rows rows"]:
        x = self.stem(space_to_depth(features * self.gain[...], 3))
        for block in self.blocks:
            x = block(x)
        return depth_to_space(self.head(jax.nn.relu(x)), 2)
