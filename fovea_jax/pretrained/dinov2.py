"""DINOv2 (Oquab and colleagues, 2024): a transformer that gives a token for each patch."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.errors import FoveaError
from fovea_jax.pretrained.basic import Dense, parameter, product, standardised

Arrays = Mapping[str, np.ndarray]
CUBIC = -0.75  # The parameter of PyTorch's bicubic kernel. JAX's own resize uses -0.5.


class Tokens(NamedTuple):
    """What DINOv2 makes of an image."""

    whole: Float[Array, " width"]
    """The class token."""
    patches: Float[Array, "rows columns width"]


@functools.cache
def _bicubic(outputs: int, inputs: int) -> Float[np.ndarray, "outputs inputs"]:
    """The matrix of PyTorch's bicubic resizing, which repeats the samples at each end."""
    places = (np.arange(outputs)[:, None] + 0.5) * inputs / outputs - 0.5
    taps = np.floor(places).astype(int) + np.arange(-1, 3)
    d = abs(places - taps)
    near, far = (CUBIC + 2) * d**3 - (CUBIC + 3) * d**2 + 1, CUBIC * (d**3 - 5 * d**2 + 8 * d - 4)
    matrix = np.zeros((outputs, inputs), np.float32)
    rows = np.arange(outputs)[:, None]
    np.add.at(matrix, (rows, taps.clip(0, inputs - 1)), np.where(d <= 1, near, far))
    return matrix


class LayerNorm(nnx.Module):
    """Scale each token to zero mean and unit variance, and then by learned weights."""

    def __init__(self, arrays: Arrays, name: str, epsilon: float) -> None:
        self.scale = parameter(arrays[f"{name}.weight"])
        self.bias, self.epsilon = parameter(arrays[f"{name}.bias"]), epsilon

    def __call__(self, x: Float[Array, "tokens width"]) -> Float[Array, "tokens width"]:
        x = x - x.mean(-1, keepdims=True)
        x = x * jax.lax.rsqrt((x**2).mean(-1, keepdims=True) + self.epsilon)
        return x * self.scale[...] + self.bias[...]


class Block(nnx.Module):
    """Attention, then a two-layer network, each added to its input."""

    def __init__(self, settings: Mapping[str, Any], arrays: Arrays, name: str, dtype: Any) -> None:
        def dense(layer: str, gain: Any = 1) -> Dense:
            weight, bias = arrays[f"{name}.{layer}.weight"], arrays[f"{name}.{layer}.bias"]
            return Dense(gain * weight.T, gain * bias, dtype)

        self.heads, epsilon = settings["num_attention_heads"], settings["layer_norm_eps"]
        self.first_norm = LayerNorm(arrays, f"{name}.norm1", epsilon)
        self.second_norm = LayerNorm(arrays, f"{name}.norm2", epsilon)
        # Attention's 1 / sqrt(width of a head) and the layer scales are folded into the weights.
        head_width = settings["hidden_size"] / self.heads
        self.query = dense("attention.attention.query", head_width**-0.5)
        self.key, self.value = dense("attention.attention.key"), dense("attention.attention.value")
        self.mix = dense("attention.output.dense", arrays[f"{name}.layer_scale1.lambda1"])
        self.widen = dense("mlp.fc1")
        self.narrow = dense("mlp.fc2", arrays[f"{name}.layer_scale2.lambda1"])

    def _attend(self, x: Float[Array, "tokens width"]) -> Float[Array, "tokens width"]:
        """softmax(q k) v for each head h. Dividing by the softmax's sum last is less work."""
        dtype = self.query.kernel.dtype
        queries = rearrange(self.query(x), "q (h d) -> h q d", h=self.heads)
        keys = rearrange(self.key(x), "k (h d) -> h d k", h=self.heads)
        values = rearrange(self.value(x), "k (h d) -> h k d", h=self.heads)
        logits = product("hqd,hdk->hqk", queries, keys, dtype)
        weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(-1, keepdims=True)))
        mixed = product("hqk,hkd->hqd", weights, values, dtype) / weights.sum(-1, keepdims=True)
        return rearrange(mixed, "h q d -> q (h d)")

    def __call__(self, x: Float[Array, "tokens width"]) -> Float[Array, "tokens width"]:
        x = x + self.mix(self._attend(self.first_norm(x)))
        wide = self.widen(self.second_norm(x))
        return x + self.narrow(wide * (1 + jax.lax.erf(wide * 0.5**0.5)) / 2)  # The exact GELU.


class DINOv2(nnx.Module):
    """Takes one grey or RGB image in [0, 1]. Its tokens mean little on sides under 100 pixels."""

    def __init__(self, settings: Mapping[str, Any], arrays: Arrays, dtype: Any) -> None:
        if settings.get("use_swiglu_ffn") or settings["hidden_act"] != "gelu":
            raise FoveaError("Only DINOv2 with GELU layers can be read: small, base or large.")
        self.patch, self.width = settings["patch_size"], settings["hidden_size"]
        projection = "embeddings.patch_embeddings.projection"
        kernel = rearrange(arrays[f"{projection}.weight"], "width c y x -> (y x c) width")
        self.embed = Dense(kernel, arrays[f"{projection}.bias"], dtype)
        positions = arrays["embeddings.position_embeddings"][0]
        side = settings["image_size"] // self.patch
        self.class_token = parameter(arrays["embeddings.cls_token"][0] + positions[0])
        self.positions = parameter(positions[1:].reshape(side, side, self.width))
        names = [f"encoder.layer.{layer}" for layer in range(settings["num_hidden_layers"])]
        self.blocks = nnx.List([Block(settings, arrays, name, dtype) for name in names])
        self.norm = LayerNorm(arrays, "layernorm", settings["layer_norm_eps"])

    def __call__(self, image: Float[Array, "..."]) -> Tokens:
        rows, columns = (length // self.patch for length in image.shape[:2])
        if image.ndim != 3 or image.shape[2] not in (1, 3) or not (rows and columns):
            raise FoveaError(
                f"DINOv2 takes one image shaped (height, width, 1 or 3), with sides of at least "
                f"{self.patch}, not {image.shape}. For a batch, use jax.vmap."
            )
        pixels = standardised(image[: rows * self.patch, : columns * self.patch])
        patches = rearrange(pixels, "(r y) (k x) c -> (r k) (y x c)", r=rows, k=columns)
        side = len(self.positions[...])
        down, across = _bicubic(rows, side), _bicubic(columns, side)
        positions = across @ jnp.tensordot(down, self.positions[...], 1)
        x = self.embed(patches) + positions.reshape(rows * columns, self.width)
        x = jnp.concatenate([self.class_token[...], x])
        for block in self.blocks:
            x = block(x)
        x = self.norm(x)
        return Tokens(x[0], x[1:].reshape(rows, columns, self.width))
