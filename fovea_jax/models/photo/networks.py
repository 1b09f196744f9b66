"""The two pretrained networks that a photo config names."""

import functools

from fovea_jax.errors import FoveaError
from fovea_jax.models.photo.config import PretrainedConfig
from fovea_jax.pretrained.dinov2 import DINOv2
from fovea_jax.pretrained.load import load_pretrained
from fovea_jax.pretrained.resnet import ResNet

_load = functools.lru_cache(maxsize=2)(load_pretrained)


def frozen_networks(config: PretrainedConfig) -> tuple[DINOv2, ResNet]:
    """What, and Where's backbone. The first use downloads them."""
    what = _load(config.what, bfloat16=config.precision == "bfloat16")
    backbone = _load(config.backbone)
    if not isinstance(what, DINOv2) or not isinstance(backbone, ResNet):
        raise FoveaError("The setting what must name a DINOv2, and backbone a ResNet.")
    if (what.width, backbone.widths[1:]) != (config.token_width, config.backbone_widths):
        widths = " ".join(map(str, backbone.widths[1:]))
        raise FoveaError(
            f"These networks need a Where of their own. Train one with --start-from '' "
            f"--token-width {what.width} --backbone-widths {widths}."
        )
    return what, backbone
