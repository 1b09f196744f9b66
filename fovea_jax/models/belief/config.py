"""The settings of a belief model: its senses, networks and training."""

from dataclasses import field
from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from fovea_jax.config import Fill, FoveatedConfig, Share, StageConfig, Width, settings


@settings
class MemoryConfig:
    """How the belief agent weighs its evidence."""

    persistence: Share = 0.5
    """0 averages Where's looks at a place, as if they shared all their noise; 1 adds them."""
    falloff: PositiveFloat = 30.0
    """The eccentricity, in pixels, at which a look counts for 1/e of a direct one."""
    where_gain: NonNegativeFloat = 1.0
    """Scales Where's evidence about places that the fovea has not read."""
    what_gain: NonNegativeFloat = 1.0
    """Scales What's evidence that a place holds a target."""
    support: NonNegativeFloat = 0.3
    """Scales Where's evidence about places that the fovea has read."""
    bias: float = 0.0
    """Added to the log odds of each place that the fovea has read."""
    temperature: PositiveFloat = 1.0
    """Divides What's class logits."""
    large_prior: PositiveFloat = 1.0
    """With zoom, the prior of an octave of targets over a quarter of the scene, next to others'."""
    crowding: NonNegativeFloat = 1.0
    """With zoom, each target found adds this to the number expected in its octave of size."""


@settings
class BeliefConfig(FoveatedConfig):
    """The belief agent. An example in a batch is two displays with several targets each."""

    agent: ClassVar[str] = "belief"
    what: StageConfig = field(default_factory=StageConfig)
    where: StageConfig = field(default_factory=StageConfig)
    sensor: Literal["retina", "uniform"] = "retina"
    """`uniform` is the control: as many samples as the paper's retina, on a square grid."""
    what_widths: tuple[Width, Width, Width] = (48, 96, 256)
    """The convolutions at half resolution, those below it, and a dense layer."""
    where_width: Width = 48
    where_blocks: Annotated[int, Field(ge=0, le=16)] = 2
    """Residual blocks of two convolutions."""
    distortion: Annotated[float, Field(ge=0, le=0.5)] = 0.08
    """The deviation of random affine changes to the targets in training."""
    plain: StageConfig = field(default_factory=StageConfig)
    """A stage for ink in clutter, in which both networks also meet plain backgrounds."""
    borders: StageConfig = field(default_factory=lambda: StageConfig(steps=0))
    """Then Where alone, with many targets against the borders of the plain backgrounds."""
    zoom: bool = False
    """Find targets of any size: each saccade also sets the zoom. The `varied` stage teaches it."""
    varied: StageConfig = field(default_factory=lambda: StageConfig(steps=0))
    """With `zoom`, a last stage for both networks, on targets of many sizes. Digits are also shown
    on pages: in either ink, written and printed, among words, rules and photographs."""
    varied_what: bool = True
    """Without it, that stage trains Where alone."""
    sheets: Annotated[int, Field(ge=1, le=50_000)] = 1500
    """How many different pages are drawn for that stage."""
    fonts: str = ""
    """A folder of .ttf and .otf files to print them in. By default, matplotlib's own."""
    photographs: tuple[str, ...] = ()
    """Folders of photographs with no digits in them. Synthetic textures are always used."""
    memory: MemoryConfig = field(default_factory=MemoryConfig)
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.98
    """Stop once the doubt that more looks could remove is below 1 - confidence."""

    @property
    def fill(self) -> Fill:
        """What the sensor sees outside the image."""
        return "mean" if self.zoom else super().fill
