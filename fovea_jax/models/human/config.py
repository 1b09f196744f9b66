"""The settings of a human model."""

from dataclasses import field
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from fovea_jax.config import StageConfig, Width, settings
from fovea_jax.models.photo.config import PretrainedConfig

Term = Literal["target", "objects", "saccade", "place", "memory"]
HOW_TO_READ = (
    *("pictures", "targets", "bits", "image", "columns"),
    *("origin", "fractions", "screen", "shown", "picture_box"),
)


def _stage(steps: int) -> StageConfig:
    return StageConfig(steps=steps, batch=8, optimiser="adam", learning_rate=0.02, weight_decay=0)


@settings
class HumanConfig(PretrainedConfig):
    """The human agent. Training fits it to recorded fixations, by maximum likelihood."""

    agent: ClassVar[str] = "human"
    data: str = ""
    """The recordings: a folder or a file, as `fovea compare` takes them."""
    viewing_data: str = ""
    """Further recordings, of free viewing, in a plain layout. None of them is held out."""
    start_from: str = "human"
    """A human model to go on from. With '', search begins from what free viewing has taught."""
    photo: str = "photo"
    """The photo model whose mean features a fit from nothing takes."""
    pixels_per_degree: Annotated[float, Field(ge=0, le=10_000)] = 0
    """Of the pictures as people saw them. 0 takes each picture's longer side for 32 degrees."""
    without: tuple[Term, ...] = ()
    """The terms to leave out. Without target and objects, the model is blind to the picture."""
    folds: Annotated[int, Field(ge=1)] = 5
    """One in this many pictures is held out, and scored at the end. 1 fits them all."""
    fold: NonNegativeInt = 0
    """Which of those folds is held out, counting from 0."""
    viewing: StageConfig = field(default_factory=lambda: _stage(1000))
    """On the scenes that have no target's picture. An example is twelve fixations of one scene."""
    search: StageConfig = field(default_factory=lambda: _stage(600))
    """On those that have one."""
    viewing_ridge: NonNegativeFloat = 0.003
    search_ridge: NonNegativeFloat = 0.1
    """The bits that it costs to move the object maps' weights a squared distance of 1."""
    object_maps: Width = 6
    hidden: Width = 16
    """The units in each term's network."""
    search_gains: tuple[float, float, float, float, float] = (0.88, 2.6, 1.1, 2.1, 0.0)
    """The weight of each term in drawing a search's own saccades. Ones draw from the map.

    They change no prediction. These were chosen for the shipped fit, on its own scenes, for paths
    that are like people's and find as many targets. Another fit may want others.
    """
    pictures: str = ""
    """This and the settings below say how to read the recordings, as in `fovea compare`."""
    targets: str = ""
    bits: NonNegativeInt = 0
    image: str = ""
    columns: tuple[str, ...] = ()
    origin: Literal["", "top-left", "bottom-left", "centre", "centre-up"] = ""
    fractions: bool = False
    screen: tuple[float, ...] = ()
    shown: Literal["", "fitted", "unscaled", "stretched"] = ""
    picture_box: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.fold >= self.folds:
            raise ValueError("fold counts from 0, so it must be less than folds")

    @property
    def held_out(self) -> tuple[int, int] | None:
        """The arguments of `Recordings.split`, if any scenes are held out."""
        return (self.folds, self.fold) if self.folds > 1 else None

    @property
    def how_to_read(self) -> dict[str, Any]:
        """The arguments of `read_recordings` that are set."""
        return {name: getattr(self, name) for name in HOW_TO_READ if getattr(self, name)}


def shipped_preset() -> HumanConfig:
    """What the shipped `human` came from. Run it in a folder that holds these two data sets."""
    return HumanConfig(data="interiors", viewing_data="osie", start_from="", folds=1)
