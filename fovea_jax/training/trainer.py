"""What the stages of one training share."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jaxtyping import PRNGKeyArray

from fovea_jax.config import StageConfig
from fovea_jax.progress import Progress, silent
from fovea_jax.storage.runs import Run
from fovea_jax.training.fit import Loss, Network, fit


class Trainer(NamedTuple):
    """The data, the seed and the run folder."""

    seed: int
    train: Any
    validation: Callable[[], Any]
    """Loads the validation data, which most stages do not need."""
    run: Run | None = None
    progress: Progress = silent
    from_nothing: bool = True
    """False when Where's input scaling comes from another model, and must be kept."""

    def key(self, purpose: str) -> PRNGKeyArray:
        """A key that depends on the seed and a name alone."""
        return jax.random.fold_in(jax.random.key(self.seed), zlib.crc32(purpose.encode()))

    def fit(
        self, name: str, network: Network, loss: Loss, context: Any, config: StageConfig
    ) -> Network:
        """Run one stage."""
        key, run, progress = self.key(name), self.run, self.progress
        return fit(key, network, loss, context, config, name=name, run=run, progress=progress)
