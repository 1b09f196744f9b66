"""Load a pretrained network, whichever architecture its config names."""

from os import PathLike

import jax.numpy as jnp

from fovea_jax.errors import FoveaError
from fovea_jax.pretrained.dinov2 import DINOv2
from fovea_jax.pretrained.files import CONFIG, WEIGHTS, read_network
from fovea_jax.pretrained.resnet import ARCHITECTURES, ResNet


def load_pretrained(name: str | PathLike[str], *, bfloat16: bool = False) -> DINOv2 | ResNet:
    """A pretrained network, as a Flax module that takes one image.

    Args:
        name: a DINOv2 or a timm ResNet on Hugging Face, such as `facebook/dinov2-small` or
            `timm/resnet18.a1_in1k`; or a folder with its `config.json` and `model.safetensors`.
        bfloat16: round the factors of DINOv2's matrix products, and sum in float32. Recent
            processors do that faster. A ResNet gains nothing from it, and stays in float32.
    """
    settings, arrays = read_network(name)
    architecture = settings.get("model_type") or settings.get("architecture")
    dtype = jnp.bfloat16 if bfloat16 else jnp.float32
    try:
        if architecture == "dinov2":
            return DINOv2(settings, arrays, dtype)
        if architecture in ARCHITECTURES:
            return ResNet(arrays)
    except (LookupError, ValueError) as error:
        raise FoveaError(
            f"The {WEIGHTS} of {name} does not fit its {CONFIG} ({error!r}). Fetch both again."
        ) from error
    raise FoveaError(
        f"{name} is of the architecture {architecture!r}. Use a DINOv2, such as "
        f"facebook/dinov2-small, or one of timm's {', '.join(ARCHITECTURES)}."
    )
