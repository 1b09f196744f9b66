"""What the stages of one training share."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from jaxtyping import PRNGKeyArray

from fovea_jax.config import StageConfig
from fovea_jax.errors import FoveaError
from fovea_jax.models.model import Model
from fovea_jax.models.recipe import Spec
from fovea_jax.progress import Progress, silent
from fovea_jax.storage.runs import Run
from fovea_jax.training.fit import fit
from fovea_jax.training.step import Loss


class Trainer(NamedTuple):
    """The data, the seed and the run folder."""

    spec: Spec
    """The config, the classes and the channels."""
    train: Any
    """The training data."""
    validation: Callable[[], Any]
    """Loads the validation data, which most stages do not need."""
    run: Run | None = None
    progress: Progress = silent
    from_nothing: bool = True
    """False when `start_from` has the same senses, so that input scaling fitted to them holds."""
    borrowed: Sequence[Model] = ()
    """The models that the recipe's `borrowed` gave."""
    stages_begun: set[str] | None = None

    def key(self, purpose: str) -> PRNGKeyArray:
        """A key that depends on the seed and a name alone."""
        return jax.random.fold_in(
            jax.random.key(self.spec.config.seed), zlib.crc32(purpose.encode())
        )

    def fit[Network](
        self,
        name: str,
        network: Network,
        loss: Loss,
        context: Any,
        config: StageConfig,
        **options: Any,
    ) -> Network:
        """Run one stage. The options are the `optimiser` and `frozen` of `fit`."""
        if self.stages_begun is not None:
            if name in self.stages_begun:
                raise FoveaError(f"Two stages are named {name!r}, and would share a checkpoint.")
            self.stages_begun.add(name)
        key, run, progress = self.key(name), self.run, self.progress
        return fit(
            key, network, loss, context, config, name=name, run=run, progress=progress, **options
        )
