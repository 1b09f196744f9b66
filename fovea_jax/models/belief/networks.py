"""The belief agent's two pathways.

With `zoom`, each also estimates sizes and discounts contrast. The layers that this adds start at
zero, so networks that were trained without it can go on from where they were.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.fusion import computed_once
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
OFFSET_UNIT = 1 / 7  # Of What's raw offsets, in sides of the fovea.
FLAT = 0.025  # A fovea whose deviation is below this is not amplified further.
DARK_INK_SKEW = -0.5  # Sparse dark ink skews the greys more than this, and clutter seldom does.
COMPRESSION = 1 / 3  # Where divides each site's features by this power of their energy.
QUIET = 0.01  # An energy that counts as none, next to the 1 of whitened clutter.
PLACES_PER_SITE = 3  # Along the radius, and around the ring.
ZEROS = nnx.initializers.zeros


class Reading(NamedTuple):
    """What the fovea says."""

    logits: Float[Array, " classes"]
    """Of each class, supposing that there is a target."""
    presence: Float[Array, ""]
    """The log odds of a target against "nothing here"."""
    offset: Float[Array, "2"]
    """From the gaze to the target's centre, in the fovea's samples."""
    log_size: Float[Array, ""] | None = None
    """The target's relative size, in octaves."""
    log_extent: Float[Array, "2"] | None = None
    """The same for the width and the height of its ink."""


class Sighting(NamedTuple):
    """What a Where that knows sizes says of each place in its view."""

    log_ratios: Float[Array, "rows columns"]
    """The log likelihood ratio of a target."""
    log_sizes: Float[Array, "rows columns"]
    """Its relative size, in octaves."""


def as_light_ink(fovea: Float[Array, "side side channels"]) -> Array:
    """The fovea's greys at zero mean and a fixed deviation, negated if its ink seems to be dark.

    Its colours, which are the channels' differences from those greys, are kept as they are.
    """
    grey = fovea.mean(-1, keepdims=True)
    x = grey - grey.mean()
    variance = (x**2).mean()
    has_dark_ink = (x**3).mean() < DARK_INK_SKEW * variance**1.5
    colours = centred(fovea) - centred(grey)
    return jnp.where(has_dark_ink, -x, x) / jnp.sqrt(variance + FLAT**2) + colours


class Reader(nnx.Module):
    """What: five convolutions and a dense layer, which also answer "nothing here" and "where"."""

    def __init__(
        self,
        *,
        side: int,
        channels: int,
        widths: Sequence[int],
        classes: int,
        rngs: nnx.Rngs,
        zoom: bool = False,
    ) -> None:
        fine, coarse, hidden = widths
        plan = [(4 * channels, fine, 1), (fine, fine, 1), (fine, coarse, 2)]
        plan += [(coarse, coarse, 1), (coarse, coarse, 2)]
        self.convs = nnx.List(
            nnx.Conv(inputs, outputs, (3, 3), stride, kernel_init=relu_init(), rngs=rngs)
            for inputs, outputs, stride in plan
        )
        self.hidden = nnx.Linear(math.ceil(side // 2 / 4) ** 2 * coarse, hidden, rngs=rngs)
        self.norm = nnx.LayerNorm(hidden, rngs=rngs)
        self.output = nnx.Linear(hidden, classes + 3, kernel_init=relu_init(0.2), rngs=rngs)
        self.channels, self.zoom = channels, zoom
        if zoom:
            self.raw_kernel = nnx.Param(jnp.zeros((3, 3, 4 * channels, fine)))
            self.sizes = nnx.Linear(hidden, 3, kernel_init=ZEROS, rngs=rngs)

    def first_layer(self, fovea: Float[Array, "height width channels"]) -> Array:
        """With `zoom` it reads the fovea twice: as light ink, and as it is."""
        conv, raw = self.convs[0], space_to_depth(centred(fovea), 2)
        if not self.zoom:
            return conv(raw)
        both = jnp.concatenate([space_to_depth(as_light_ink(fovea), 2), raw], -1)
        kernel = jnp.concatenate([conv.kernel[...], self.raw_kernel[...]], 2)
        layouts = ("NHWC", "HWIO", "NHWC")
        x = jax.lax.conv_general_dilated(both[None], kernel, (1, 1), "SAME", None, None, layouts)
        assert conv.bias is not None
        return x[0] + conv.bias[...]

    def __call__(self, fovea: Float[Array, "side side channels"]) -> Reading:
        x = jax.nn.relu(self.first_layer(fovea))
        for conv in self.convs[1:]:
            x = jax.nn.relu(conv(x))
        hidden = jax.nn.relu(self.norm(self.hidden(x.ravel())))
        offset, presence, logits = jnp.split(self.output(hidden), (2, 3))
        reading = Reading(logits, presence[0], offset * len(fovea) * OFFSET_UNIT)
        if not self.zoom:
            return reading
        sizes = self.sizes(hidden)
        return reading._replace(log_size=sizes[0], log_extent=sizes[1:])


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


def _compressed(x: Float[Array, "rings azimuths features"]) -> Array:
    """Gain control: divide by a power of the energy at a site and its two neighbours."""
    energy = (x**2).mean(-1, keepdims=True)
    energy = (jnp.roll(energy, 1, 1) + energy + jnp.roll(energy, -1, 1)) / 3
    return x * (energy + QUIET) ** -COMPRESSION


class LogPolarWhere(nnx.Module):
    """Where: the log likelihood ratio of a target at each place, convolutional in log-polar space.

    The `inner` rings, which lie within the fovea, share one row. Each site yields 3 x 3 places.
    """

    def __init__(
        self,
        *,
        features: Sequence[int],
        inner: int,
        width: int,
        blocks: int,
        rngs: nnx.Rngs,
        zoom: bool = False,
    ) -> None:
        rings, azimuths, orientations, phases, channels = features
        rows = rings - inner + 1
        self.inner, self.zoom = inner, zoom
        self.whitening = Whitening(rings, azimuths, orientations * phases * channels)
        inputs = orientations * (phases + 1) * channels
        self.stem = RingStem(rows, 4, inputs, width, rngs=rngs)
        self.blocks = nnx.List(RingBlock(rows, width, wrap=True, rngs=rngs) for _ in range(blocks))
        self.head = RowLinear(rows, width, PLACES_PER_SITE**2, gain=0.3, rngs=rngs)
        if zoom:
            # A bias for each site tells the layers which way is up: words run across the page.
            self.compass = nnx.Param(jnp.zeros(rows * azimuths * width))
            self.sizes = RowLinear(rows, width, PLACES_PER_SITE**2, gain=0, rngs=rngs)

    def calibrate(self, features: Float[Array, "samples rings azimuths ..."]) -> None:
        """Fit the whitening."""
        self.whitening.calibrate(features.reshape(*features.shape[:3], -1))

    def __call__(
        self, features: Float[Array, "rings azimuths orientations phases channels"]
    ) -> Float[Array, "rows columns"] | Sighting:
        rings, azimuths, *_ = features.shape
        x = self.whitening(features.reshape(rings, azimuths, -1))
        x = (_compressed(x) if self.zoom else x).reshape(features.shape)
        # The magnitude over the phases does not depend on the ink's sign or exact place.
        magnitude = jnp.sqrt((x**2).sum(3, keepdims=True) + 1e-6) - 1
        x = jnp.concatenate([x, magnitude], 3).reshape(rings, azimuths, -1)
        # Each row reads its own ring, the two inside it and the one outside.
        near = np.clip(np.arange(self.inner - 1, rings)[:, None] + np.arange(-2, 2), 0, rings - 1)
        x = self.stem(computed_once(lambda x: x[near], x))
        if self.zoom:
            x = x + self.compass[...].reshape(x.shape)
        for block in self.blocks:
            x = block(x)
        return _answer(self, jax.nn.relu(x), PLACES_PER_SITE)


class SquareWhere(nnx.Module):
    """The same for the uniform sensor: a site for each 3 x 3 samples, yielding 2 x 2 places."""

    def __init__(
        self,
        *,
        side: int,
        channels: int,
        width: int,
        blocks: int,
        rngs: nnx.Rngs,
        zoom: bool = False,
    ) -> None:
        self.gain, self.zoom = Constant(jnp.ones(())), zoom
        self.stem = nnx.Conv(9 * channels, width, (3, 3), rngs=rngs)
        self.blocks = nnx.List(
            RingBlock(side // 3, width, wrap=False, rngs=rngs) for _ in range(blocks)
        )
        self.head = nnx.Linear(width, 4, kernel_init=relu_init(0.2), rngs=rngs)
        if zoom:
            self.sizes = nnx.Linear(width, 4, kernel_init=ZEROS, rngs=rngs)

    def calibrate(self, features: Float[Array, "samples side side channels"]) -> None:
        """Scale the samples to unit deviation."""
        self.gain[...] = 1 / jnp.maximum(features.std(), 1e-4)

    def __call__(
        self, features: Float[Array, "side side channels"]
    ) -> Float[Array, "rows rows"] | Sighting:
        x = space_to_depth(features * self.gain[...], 3)
        if self.zoom:  # The retina's filters ignore the local grey, so its control does too.
            x = _compressed(x - nnx.avg_pool(x.mean(-1, keepdims=True), (3, 3), padding="SAME"))
        x = self.stem(x)
        for block in self.blocks:
            x = block(x)
        return _answer(self, jax.nn.relu(x), 2)


def _answer(where: LogPolarWhere | SquareWhere, sites: Array, step: int) -> Array | Sighting:
    """The heads' outputs, with each site spread over its `step` x `step` places."""
    log_ratios = depth_to_space(where.head(sites), step)
    if not where.zoom:
        return log_ratios
    return Sighting(log_ratios, depth_to_space(where.sizes(sites), step))


def log_ratios_of(answer: Array | Sighting) -> Array:
    """The log ratios in either form of a Where's answer."""
    return answer.log_ratios if isinstance(answer, Sighting) else answer
