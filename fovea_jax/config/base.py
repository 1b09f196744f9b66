"""What the configs of all kinds share."""

from dataclasses import field
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from fovea_jax.config.choices import Precision
from fovea_jax.config.parts import DisplayConfig, Fill, RetinaConfig, settings


@settings
class ModelConfig:
    """The settings that every kind of model has. A kind's config subclasses it under `settings`."""

    agent: ClassVar[str]
    """The name of the kind."""
    data: str = "mnist"
    """mnist, fashion-mnist, cifar10, sample (the shipped digits), tfds:NAME, a folder with a
    subfolder of targets for each class, or labelled scenes: a CSV table of image,x,y,label, a COCO
    .json file, voc:FOLDER or yolo:FOLDER."""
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
        name = self.data.lower()
        return name.endswith((".csv", ".tsv", ".json")) or name.startswith(("voc:", "yolo:"))

    @property
    def target_side(self) -> int:
        """The side to which users' own targets are scaled: by default, that of MNIST."""
        return 28

    def shortened(self, steps: int) -> dict[str, Any]:
        """The settings that `--steps` changes, besides the length of each stage."""
        return {}


@settings
class FoveatedConfig(ModelConfig):
    """The settings of a searcher with a fovea and a retina, and of the displays that it sees."""

    display: DisplayConfig = field(default_factory=DisplayConfig)
    retina: RetinaConfig = field(default_factory=RetinaConfig)
    fovea: Annotated[int, Field(ge=16, le=256)] = 28
    """The fovea's side, in pixels. Your own targets are scaled to fit it."""
    backgrounds: str = ""
    """A folder of photographs to paste the targets on, in place of clutter."""

    def __post_init__(self) -> None:
        if self.fovea > min(self.display.width, self.display.height):
            raise ValueError(
                "the fovea is larger than the display: raise display.width and .height"
            )
        if self.has_table and self.backgrounds:
            raise ValueError("a table of scenes takes no backgrounds")

    @property
    def target_side(self) -> int:
        """The side to which users' own targets are scaled."""
        return self.fovea

    @property
    def fill(self) -> Fill:
        """What the sensor sees outside the image."""
        return "mean" if self.backgrounds or self.has_table else 0.5
