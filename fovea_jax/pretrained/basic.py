"""What the pretrained networks share: their input's scaling, and a product in mixed precision."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def standardised(image: Float[Array, "height width channels"]) -> Float[Array, "height width 3"]:
    """A grey or RGB image in [0, 1], as the networks saw theirs in training."""
    return (image - IMAGENET_MEAN) / IMAGENET_DEVIATION


def product(layout: str, a: Array, b: Array, dtype: Any) -> Array:
    """An `einsum` whose factors are rounded to `dtype`, and whose sums are in float32."""
    return jnp.einsum(layout, a.astype(dtype), b.astype(dtype), preferred_element_type=jnp.float32)


def parameter(values: np.ndarray, dtype: Any = np.float32) -> nnx.Param:
    """Weights on the device. They are converted in NumPy, which compiles nothing."""
    return nnx.Param(jnp.asarray(np.ascontiguousarray(values).astype(dtype)))


class Dense(nnx.Module):
    """x W + b."""

    def __init__(self, kernel: np.ndarray, bias: np.ndarray, dtype: Any) -> None:
        self.kernel, self.bias = parameter(kernel, dtype), parameter(bias)

    def __call__(self, x: Float[Array, "rows inputs"]) -> Float[Array, "rows outputs"]:
        kernel = self.kernel[...]
        return product("ri,io->ro", x, kernel, kernel.dtype) + self.bias[...]
