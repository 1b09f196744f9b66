"""The settings of a photo model."""

from dataclasses import field
from typing import Annotated, ClassVar

from pydantic import Field, PositiveInt

from fovea_jax.config import ModelConfig, Precision, StageConfig, Width, settings


@settings
class Calibration:
    """From scores to odds. `matching.py` defines the kind score k and the thing score t.

    With n examples, the log odds that the fovea has found one of the kind are
    kind_gain (k - kind_level + few_examples / n), since a few examples resemble their own mean more
    than others do. Those that it has found the very thing are
    thing_gain (t - thing_level) + agreement (k - kind_level + few_examples / n).
    """

    kind_gain: float = 11.0
    kind_level: float = 0.81
    few_examples: float = 0.3
    thing_gain: float = 35.0
    thing_level: float = 0.28
    agreement: float = 9.0
    where_kind_gain: float = 9.0
    where_kind_level: float = 0.15
    where_thing_gain: float = 30.0
    where_thing_level: float = 0.22
    """Where's likelihood ratio for a cell is the sum of exp(gain (score - level)) for k and t."""
    area_power: float = 0.5
    """A larger picture holds more that is alike by chance. Odds fall as this power of its area."""


@settings
class PretrainedConfig(ModelConfig):
    """The settings of a kind that sees through a frozen DINOv2 and a frozen ResNet."""

    precision: Precision = "bfloat16"
    """Of What's matrix products, on any processor; and of all the others on a GPU or TPU."""
    what: str = "facebook/dinov2-small"
    """A DINOv2: its name on Hugging Face, or its folder."""
    backbone: str = "timm/resnet18.a1_in1k"
    """The same for Where's ResNet."""
    token_width: Width = 384
    """That of What's tokens."""
    backbone_widths: tuple[Width, Width, Width] = (128, 256, 512)
    """Those of the ResNet's last three stages."""


@settings
class PhotoConfig(PretrainedConfig):
    """The photo agent. Training teaches its Where from a folder of unlabelled photographs."""

    agent: ClassVar[str] = "photo"
    data: str = ""
    """A folder of photographs. They need no labels."""
    start_from: str = "photo"
    """A photo model whose Where to adapt. With '', it is taught from nothing."""
    where_width: Width = 384
    windows: Annotated[int, Field(ge=1, le=100_000)] = 3000
    """How many squares of the photographs What reads. Each takes about 1 MB of memory."""
    where: StageConfig = field(
        default_factory=lambda: StageConfig(
            steps=400, batch=2, optimiser="adam", learning_rate=3e-3, weight_decay=0.1
        )
    )
    """An example in a batch is four tiles."""
    fovea: Annotated[int, Field(ge=112, le=672, multiple_of=14)] = 224
    """The fovea's side, in samples."""
    calibration: Calibration = field(default_factory=Calibration)
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.9
    """Stop once the doubt that more looks could remove is below 1 - confidence."""
    most_looks: PositiveInt = 12
    """Or stop after this many looks. A search for every target gets more for each one found."""
