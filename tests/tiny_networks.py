"""Small random networks in the files of the real ones, so that tests need no download."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from fovea_jax.errors import FoveaError
from fovea_jax.pretrained.files import PINNED, locate

DINOV2 = {
    "model_type": "dinov2",
    "hidden_act": "gelu",
    "hidden_size": 32,
    "image_size": 70,
    "layer_norm_eps": 1e-6,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "patch_size": 14,
}


def skip_if_offline():
    """For the tests that need the real ones."""
    try:
        for name in PINNED:
            locate(name)
    except FoveaError as error:
        pytest.skip(str(error))


def _write(folder, settings, shapes):
    rng, arrays = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        if len(shape) > 1:
            arrays[name] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        elif name.endswith(("bias", "running_mean")):
            arrays[name] = rng.normal(0, 0.1, shape)
        else:
            arrays[name] = rng.uniform(0.5, 1.5, shape)
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(settings))
    save_file({name: np.float32(a) for name, a in arrays.items()}, folder / "model.safetensors")
    return folder


def _layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def tiny_dinov2(folder):
    width, block = DINOV2["hidden_size"], "encoder.layer.0"
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.mask_token": (1, width),
        "embeddings.position_embeddings": (1, 26, width),
        **_layer("embeddings.patch_embeddings.projection", width, 3, 14, 14),
        **_layer(f"{block}.mlp.fc1", 4 * width, width),
        **_layer(f"{block}.mlp.fc2", width, 4 * width),
        **_layer("layernorm", width),
    }
    for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
        shapes |= _layer(f"{block}.attention.{name}", width, width)
    for number in (1, 2):
        shapes |= _layer(f"{block}.norm{number}", width)
        shapes[f"{block}.layer_scale{number}.lambda1"] = (width,)
    return _write(folder, DINOV2, shapes)


def tiny_resnet(folder, *, bottleneck=False, width=8):
    def convolution(name, norm, inputs, side):
        statistics = {f"{norm}.running_{moment}": (width,) for moment in ("mean", "var")}
        return {f"{name}.weight": (width, inputs, side, side)} | _layer(norm, width) | statistics

    shapes = convolution("conv1", "bn1", 3, 7)
    for block in ("layer1.0", "layer1.1", "layer2.0", "layer3.0", "layer4.0"):
        for number, side in enumerate((1, 3, 1) if bottleneck else (3, 3), 1):
            shapes |= convolution(f"{block}.conv{number}", f"{block}.bn{number}", width, side)
        if not block.startswith("layer1"):
            shapes |= convolution(f"{block}.downsample.0", f"{block}.downsample.1", width, 1)
    return _write(folder, {"architecture": "resnet50" if bottleneck else "resnet18"}, shapes)
