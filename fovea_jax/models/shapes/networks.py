"""The belief agent's Where, made small enough for colour."""

from collections.abc import Sequence

import jax
from einops import rearrange
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.models.belief.networks import LogPolarWhere, Whitening


class ChannelWhitening(nnx.Module):
    """One whitening that serves each channel. One of three at once is nine times as large."""

    def __init__(self, rings: int, azimuths: int, filters: int, channels: int) -> None:
        self.shared, self.channels = Whitening(rings, azimuths, filters), channels

    def calibrate(self, samples: Float[Array, "samples rings azimuths features"]) -> None:
        """Each channel of each sample counts as a sample."""
        self.shared.calibrate(rearrange(samples, "n r a (f c) -> (n c) r a f", c=self.channels))

    def __call__(self, x: Float[Array, "rings azimuths features"]) -> Array:
        planes = rearrange(x, "r a (f c) -> c r a f", c=self.channels)
        return rearrange(jax.vmap(self.shared)(planes), "c r a f -> r a (f c)")


class ColourWhere(LogPolarWhere):
    """`LogPolarWhere`, with a `ChannelWhitening`."""

    def __init__(
        self, *, features: Sequence[int], inner: int, width: int, blocks: int, rngs: nnx.Rngs
    ) -> None:
        super().__init__(features=features, inner=inner, width=width, blocks=blocks, rngs=rngs)
        rings, azimuths, orientations, phases, channels = features
        self.whitening = ChannelWhitening(rings, azimuths, orientations * phases, channels)
