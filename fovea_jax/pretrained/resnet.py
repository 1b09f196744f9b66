"""ResNet (He and colleagues, 2016), from weights with the names that timm and torchvision use."""

import itertools
from collections.abc import Mapping

import jax
import numpy as np
from einops import rearrange
from flax import nnx
from jaxtyping import Array, Float

from fovea_jax.errors import FoveaError
from fovea_jax.pretrained.basic import parameter, standardised

Arrays = Mapping[str, np.ndarray]
Features = Float[Array, "_rows _columns _channels"]
ARCHITECTURES = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
BATCH_NORM_EPSILON = 1e-5
STAGES = 4


class Convolution(nnx.Module):
    """A convolution with its batch normalisation folded in."""

    def __init__(self, arrays: Arrays, name: str, norm: str, stride: int) -> None:
        deviation = np.sqrt(arrays[f"{norm}.running_var"] + BATCH_NORM_EPSILON)
        gain = arrays[f"{norm}.weight"] / deviation
        self.kernel = parameter(
            gain * rearrange(arrays[f"{name}.weight"], "out c y x -> y x c out")
        )
        self.bias = parameter(arrays[f"{norm}.bias"] - gain * arrays[f"{norm}.running_mean"])
        self.stride = stride

    def __call__(self, x: Features) -> Features:
        kernel = self.kernel[...]
        strides, padding = (self.stride,) * 2, [(len(kernel) // 2, len(kernel) // 2)] * 2
        layout = "NHWC", "HWIO", "NHWC"
        images = x[None].astype(kernel.dtype)
        y = jax.lax.conv_general_dilated(images, kernel, strides, padding, dimension_numbers=layout)
        return y[0] + self.bias[...]


class Residual(nnx.Module):
    """Two convolutions, or three in a bottleneck, added to their input."""

    def __init__(self, arrays: Arrays, name: str, stride: int) -> None:
        strides = (1, stride, 1) if f"{name}.conv3.weight" in arrays else (stride, 1)
        self.layers = nnx.List(
            Convolution(arrays, f"{name}.conv{number}", f"{name}.bn{number}", step)
            for number, step in enumerate(strides, 1)
        )
        shortcut = f"{name}.downsample"
        self.shortcut = (
            Convolution(arrays, f"{shortcut}.0", f"{shortcut}.1", stride)
            if f"{shortcut}.0.weight" in arrays
            else None
        )

    def __call__(self, x: Features) -> Features:
        first, *others = self.layers
        change = first(x)
        for layer in others:
            change = layer(jax.nn.relu(change))
        return jax.nn.relu(change + (x if self.shortcut is None else self.shortcut(x)))


class ResNet(nnx.Module):
    """Takes one grey or RGB image in [0, 1], and gives each of its four stages' features.

    Their strides are 4, 8, 16 and 32 pixels, and feature i is centred on pixel i x stride.
    """

    def __init__(self, arrays: Arrays) -> None:
        def stage(number: int) -> nnx.List:
            names = (f"layer{number}.{block}" for block in itertools.count())
            names = itertools.takewhile(lambda name: f"{name}.conv1.weight" in arrays, names)
            return nnx.List(
                Residual(arrays, name, 2 if number > 1 and block == 0 else 1)
                for block, name in enumerate(names)
            )

        self.stem = Convolution(arrays, "conv1", "bn1", 2)
        self.stages = nnx.List(stage(number) for number in range(1, STAGES + 1))
        self.widths = tuple(blocks[-1].layers[-1].bias.shape[0] for blocks in self.stages)

    def __call__(self, image: Float[Array, "..."]) -> list[Features]:
        if image.ndim != 3 or image.shape[2] not in (1, 3):
            raise FoveaError(
                f"ResNet takes one image shaped (height, width, 1 or 3), not {image.shape}. "
                "For a batch, use jax.vmap."
            )
        x = jax.nn.relu(self.stem(standardised(image)))
        x = nnx.max_pool(x, (3, 3), (2, 2), [(1, 1), (1, 1)])  # pyright: ignore[reportArgumentType]
        outputs = []
        for blocks in self.stages:
            for block in blocks:
                x = block(x)
            outputs.append(x)
        return outputs
