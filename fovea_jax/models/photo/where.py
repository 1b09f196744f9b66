"""Where: a frozen ResNet, and a small head that predicts What's tokens from its features.

Where reads square tiles at half of What's resolution. For each cell of a tile it predicts the mean
of What's unit tokens there. A score is linear in the token, so the product of that prediction with
a cue is the score that What is expected to give.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange, reduce
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.pretrained.resnet import ResNet

TILE, CELL, LAYOUT_STRIDE = 256, 16, 8  # In Where's own samples.
CELLS = TILE // CELL
COARSENESS = 2  # What's samples for each of Where's.


class Stages(NamedTuple):
    """The last three stages of the ResNet for one tile."""

    second: Float[Array, "*tiles cells cells _"]
    third: Float[Array, "*tiles cells cells _"]
    fourth: Float[Array, "*tiles half half _"]


def read_tile(backbone: ResNet, tile: Float[Array, "side side 3"]) -> tuple[Stages, Array]:
    """The head's input, and the second stage at its own resolution, which shows the layout."""
    _, second, third, fourth = backbone(tile)
    return Stages(reduce(second, "(r 2) (k 2) c -> r k c", "mean"), third, fourth), second


def _with_next(features: Array) -> Array:
    """Each feature beside those below it and to its right: they lie at a cell's four corners."""
    padded = jnp.pad(features, [(0, 1), (0, 1), (0, 0)], "edge")
    return jnp.concatenate([padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]], -1)


def _doubled(features: Array) -> Array:
    """Interpolate the fourth stage at the cells. Feature i lies at the corner of cell 2 i."""
    for axis in (0, 1):
        along = jnp.moveaxis(features, axis, 0)
        following = jnp.concatenate([along[1:], along[-1:]])
        pairs = [0.75 * along + 0.25 * following, 0.25 * along + 0.75 * following]
        features = jnp.moveaxis(rearrange(pairs, "two i ... -> (i two) ..."), 0, axis)
    return features


def _normalised(features: Array) -> Array:
    """The root tames a few very large activations."""
    return jax.nn.standardize(jnp.sqrt(features.astype(jnp.float32)), epsilon=1e-3)


class TokenHead(nnx.Module):
    """The part of Where that is taught."""

    def __init__(self, stages: tuple[int, ...], width: int, token: int, rngs: nnx.Rngs) -> None:
        second, third, fourth = stages
        self.near = nnx.Linear(second + 4 * third, width, rngs=rngs)
        self.wide = nnx.Linear(fourth, width, rngs=rngs)
        self.widen = nnx.Linear(width, 2 * width, rngs=rngs)
        self.narrow = nnx.Linear(2 * width, width, rngs=rngs)
        self.out = nnx.Linear(width, token, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, stages: Stages) -> Float[Array, "cells cells token"]:
        second, third, fourth = map(_normalised, stages)
        x = self.near(jnp.concatenate([second, _with_next(third)], -1)) + _doubled(
            self.wide(fourth)
        )
        x = x + self.narrow(jax.nn.gelu(self.widen(jax.nn.standardize(x))))
        return self.out(x) / self.out.out_features**0.5
