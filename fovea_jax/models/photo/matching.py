"""The two ways in which features are compared with a cue.

A feature f is first centred on the mean of many photographs, and scaled to unit length.

- The **kind** score is f . m / |m|², where f is a DINOv2 token and m is the examples' mean token.
  So the examples score 1 on average, and other photographs 0, whatever the cue.
- The **thing** score is the sum of f(place + offset_k) . probe_k, where f is the ResNet's second
  stage, over a grid of probes from one example at one size. It is high only where the parts are
  arranged as they are in that example.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int


class Templates(NamedTuple):
    """Examples at several sizes, each as a grid of probes."""

    probes: Float[Array, "*classes templates probes width"]
    offsets: Int[Array, "*classes templates probes 2"]
    """Their (x, y) from the example's middle feature, in features."""
    boxes: Float[Array, "*classes templates 4"]
    """The (x, y) of the example's middle from its middle feature, then its width and height."""


REACH = 10  # The largest offset.


def unit(features: Float[Array, "... width"], mean: Float[Array, " width"]) -> Array:
    """Centred, and of length 1."""
    centred = features - mean
    return centred * jax.lax.rsqrt((centred**2).sum(-1, keepdims=True) + 1e-12)


def thing_scores(
    features: Float[Array, "rows columns width"], templates: Templates
) -> Float[Array, "templates rows columns"]:
    """Of one class's templates, centred on each unit feature. Beyond the border is nothing."""
    products = jnp.einsum("tpw,rkw->tprk", templates.probes, features)
    padded = jnp.pad(products, [(0, 0), (0, 0), (REACH, REACH), (REACH, REACH)])

    def shifted(plane: Array, offset: Array) -> Array:
        return jax.lax.dynamic_slice(plane, REACH + offset[::-1], features.shape[:2])

    return jax.vmap(jax.vmap(shifted))(padded, templates.offsets).sum(1)
