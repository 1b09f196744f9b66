"""The settings of each kind of model: its senses, networks and training."""

from dataclasses import field
from typing import Annotated, ClassVar, Literal, get_args

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fovea_jax.config.parts import (
    DisplayConfig,
    Fill,
    LogPolarConfig,
    PlacementConfig,
    RetinaConfig,
    Share,
    StageConfig,
    settings,
)

Precision = Literal["float32", "tensorfloat32", "bfloat16"]
Width = Annotated[int, Field(ge=1, le=16384)]


@settings
class _Common:
    data: str = "mnist"
    """mnist, fashion-mnist, cifar10, sample (the shipped digits), tfds:NAME, a folder with a
    subfolder of targets for each class, or a CSV table of image,x,y,label."""
    colour: Literal["auto", "grey", "rgb"] = "auto"
    """auto is rgb if any training picture has colour."""
    start_from: str = ""
    """A model of the same kind whose weights to start from."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    precision: Precision = "float32"
    """Of matrix products on a GPU or TPU. The other two are faster there, and round more."""

    @property
    def has_table(self) -> bool:
        """Whether the data is real scenes, rather than targets to place."""
        return self.data.lower().endswith((".csv", ".tsv"))


@settings
class _Foveated(_Common):
    display: DisplayConfig = field(default_factory=DisplayConfig)
    retina: RetinaConfig = field(default_factory=RetinaConfig)
    fovea: Annotated[int, Field(ge=16, le=256)] = 28
    """The fovea's side, in pixels. Your own targets are scaled to fit it."""
    backgrounds: str = ""
    """A folder of photographs to paste the targets on, in place of clutter."""
    what: StageConfig = field(default_factory=StageConfig)
    where: StageConfig = field(default_factory=StageConfig)

    def __post_init__(self) -> None:
        if self.fovea > min(self.display.width, self.display.height):
            raise ValueError(
                "the fovea is larger than the display: raise display.width and .height"
            )
        if self.has_table and (self.backgrounds or isinstance(self, PaperConfig)):
            raise ValueError("a table of scenes needs a belief preset, and takes no backgrounds")

    @property
    def target_side(self) -> int:
        """The side to which users' own targets are scaled."""
        return self.fovea

    @property
    def fill(self) -> Fill:
        """What the sensor sees outside the image."""
        return "mean" if self.backgrounds or self.has_table else 0.5


@settings
class PaperConfig(_Foveated):
    """The What/Where model. An example in What's batch is four targets."""

    agent: ClassVar[str] = "paper"
    what_widths: tuple[Width, Width, Width] = (20, 50, 500)
    """Two convolutions and a dense layer."""
    where_widths: Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)] = (1000, 1000)
    shift_deviation: NonNegativeFloat = 15.0
    """Where What's curriculum of shifts ends, in pixels."""
    max_shift: Annotated[int, Field(ge=1, le=128)] = 27
    """The largest shift in What's training and in its accuracy map, in pixels."""
    map_trials: PositiveInt = 1000
    """Trials for each shift in the accuracy map."""
    what_from: str = ""
    """A paper model whose What and accuracy map to keep, so that only Where is trained."""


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


@settings
class BeliefConfig(_Foveated):
    """The belief agent. An example in a batch is two displays with several targets each."""

    agent: ClassVar[str] = "belief"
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
    memory: MemoryConfig = field(default_factory=MemoryConfig)
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.98
    """Stop once the doubt that more looks could remove is below 1 - confidence."""


@settings
class RetinotopicConfig(_Common):
    """RetinotopicNet."""

    agent: ClassVar[str] = "retinotopic"
    placement: PlacementConfig = field(default_factory=PlacementConfig)
    grid: LogPolarConfig = field(default_factory=LogPolarConfig)
    target_side: Annotated[int, Field(ge=8, le=1024)] = 28
    """The side to which your own pictures are scaled."""
    fill: Fill = 0.0
    """The value outside the image: a grey level, or the image's mean."""
    saccades: Annotated[int, Field(ge=1, le=16)] = 4
    widths: tuple[Width, Width, Width] = (32, 64, 192)
    """The early convolutions, the deep ones, and the RNN."""
    depth: Annotated[int, Field(ge=0, le=16)] = 3
    """How many deep convolutions."""
    invariant: bool = True
    """Pool over the radius and try every turn, so as to read pictures at any scale and angle."""
    upright: Share = 0.5
    """With `invariant`, the prior's share for an upright picture. Training does not use it."""
    periphery: bool = False
    """For small targets in large scenes: the outer half of the radii serves only the localiser,
    and the early layers know each radius."""
    scale_jitter: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Training pictures are scaled by up to this share."""
    flip: bool = False
    """Mirror half of the training pictures."""
    start_spread: Annotated[float, Field(ge=1)] = 8.0
    """The greatest deviation of a training start from the target, in pixels."""
    gaze_noise: NonNegativeFloat = 0.5
    """The deviation added to the first saccade in training, in pixels."""
    position_weight: NonNegativeFloat = 0.1
    """Of a training loss that draws the localiser to the target's centre; the paper has none."""
    later_gradients: bool = True
    """Let gradients pass back through the saccades after the first. In clutter they explode."""
    greedy: StageConfig = field(default_factory=StageConfig)
    joint: StageConfig = field(default_factory=StageConfig)

    def __post_init__(self) -> None:
        if self.grid.angles % 16 or self.grid.radii % 16:
            raise ValueError("the network needs grid.angles and grid.radii in multiples of 16")
        if self.has_table:
            raise ValueError("a table of scenes needs a belief preset")


Control = Literal["no-saccade", "random", "raster", "saliency", "no-memory", "oracle"]
ScanpathForm = Literal["csv", "pymovements", "pysaliency", "multimatch", "coco-search18"]
SCANPATH_FORMS = get_args(ScanpathForm)
CONTROLS = get_args(Control)
Config = PaperConfig | BeliefConfig | RetinotopicConfig
KINDS: dict[str, type[Config]] = {kind.agent: kind for kind in get_args(Config)}
