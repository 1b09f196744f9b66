"""The protocol that a kind of model keeps. The rest of the package knows a kind by it alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from jaxtyping import PRNGKeyArray

from fovea_jax.config import DisplayConfig, ModelConfig
from fovea_jax.data.load import Data, load_data
from fovea_jax.data.scenes import LabelledPictures
from fovea_jax.errors import FoveaError
from fovea_jax.loop import Agent
from fovea_jax.sensors.base import Sensor
from fovea_jax.stimuli.base import Source
from fovea_jax.stimuli.displays import ClutterDisplays
from fovea_jax.stimuli.scenes import whole_scenes

if TYPE_CHECKING:
    from fovea_jax.evaluation.plan import Plan
    from fovea_jax.models.model import Model
    from fovea_jax.training.trainer import Trainer

Weights = dict[str, Any]
"""A model's networks and other learned arrays, by name. Each is a pytree."""


class Spec[Config: ModelConfig](NamedTuple):
    """All that decides the shapes of a model's weights."""

    config: Config
    classes: tuple[str, ...]
    channels: int
    """1 for grey, 3 for RGB."""


class Recipe[Config: ModelConfig](ABC):
    """How to make, train and test one kind of model. A kind defines `init`, `build` and `train`."""

    fewest_classes: ClassVar[int] = 2
    """1 if the agent can also answer "no target"."""
    needs_examples: ClassVar[bool] = False
    """Whether a model can search only after `with_examples`."""
    takes_examples: ClassVar[bool] = False
    """Whether it has a `with_examples`, needed or not."""
    shaping_settings: ClassVar[tuple[str, ...]] = ()
    """How the names begin of the settings that must agree with those of `start_from`'s model."""
    untrained_settings: ClassVar[tuple[str, ...]] = ()
    """How the names begin of those that training never reads. A sweep varies them for free."""
    report_files: ClassVar[tuple[str, ...]] = ()
    """Glob patterns of the files that `report` writes, to be checked before the work starts."""
    parts: ClassVar[tuple[Any, ...]] = ()
    """Classes, functions or whole modules of them that may be swapped into a model and saved."""

    @abstractmethod
    def init(self, key: PRNGKeyArray, spec: Spec[Config]) -> Weights:
        """Untrained weights. It runs under `jit`."""

    @abstractmethod
    def build(self, weights: Weights, spec: Spec[Config]) -> tuple[Sensor, Agent]:
        """The sensor and the agent. They must hold each of the weights as it is given."""

    @abstractmethod
    def train(self, trainer: "Trainer", weights: Weights) -> Weights:
        """Trained weights. Each stage goes through `trainer.fit`, which checkpoints and resumes."""

    def training_data(self, config: Config) -> Any:
        """What `trainer.train` holds: a pytree with `classes` and `channels`."""
        return load_data(config)

    def with_examples(self, model: "Model", examples: Any, *, bits: int | None) -> "Model":
        """The model that seeks what is in these pictures. Their labels become its classes."""
        raise FoveaError("This model cannot search by example. Use one that can, such as photo.")

    def source(self, data: Data, config: Config) -> Source:
        """The displays on which a model is tested: by default, the first paper's."""
        if isinstance(data, LabelledPictures):
            return whole_scenes(data)
        return ClutterDisplays(data, getattr(config, "display", DisplayConfig()))

    def own_task(self, config: Config) -> str | None:
        """The task on which a model is tested, if it has one in place of data."""
        return None

    def weightless_spec(self, config: Config) -> Spec[Config] | None:
        """For a kind with nothing to train. `load_model` then opens its presets by name."""
        return None

    def borrowed(self, spec: Spec[Config]) -> list["Model"]:
        """The models that training reads, besides `start_from`. A run records their checksum."""
        return []

    def earlier_presets(self) -> list[tuple[str, Config]]:
        """Presets that have changed, by name, as a release had them. Its runs can then resume."""
        return []

    def control(self, name: str, agent: Any, spec: Spec[Config]) -> Agent | None:
        """The agent with that control in place of a part, or None if the kind has no such form."""
        return None

    def report(self, model: "Model", source: Source, plan: "Plan", out: Path) -> list | None:
        """Evaluate in the kind's own way, write the files in `out`, and return the rows to print.

        None leaves it to the evaluation of searches, by contrast and eccentricity.
        """
        return None

    def next_command(self, config: Config) -> list[str]:
        """The words after `fovea` that `fovea train` suggests for trying the model."""
        return ["evaluate"]

    def plates(self, data: Any, *, trials: int, progress: Any) -> Iterable[Any]:
        """What the kind adds to `fovea figures`."""
        return ()
