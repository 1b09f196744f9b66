"""What: DINOv2 reads the fovea, and each of its tokens is compared with each cue."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from fovea_jax.models.photo.matching import unit
from fovea_jax.part import Part
from fovea_jax.pretrained.dinov2 import DINOv2


class PhotoWhat(Part):
    """Gives each patch's kind score, which `matching.py` defines."""

    network: DINOv2
    mean: Float[Array, " token"]
    directions: Float[Array, "classes token"]

    def __call__(
        self, fovea: Float[Array, "side side channels"]
    ) -> Float[Array, "classes rows columns"]:
        tokens = unit(self.network(fovea).patches, self.mean)
        return jnp.einsum("rkw,cw->crk", tokens, self.directions)
