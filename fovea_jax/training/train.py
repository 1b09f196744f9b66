"""From a config to a trained model."""

from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path

import jax
import numpy as np

from fovea_jax.agents.model import Model, assemble
from fovea_jax.allocator import keep_freed_memory
from fovea_jax.config import BeliefConfig, Config
from fovea_jax.data.load import checksum, load_data
from fovea_jax.devices import failing_together, from_writer, in_any_process, writes_files
from fovea_jax.errors import FoveaError
from fovea_jax.progress import Progress, silent
from fovea_jax.storage.models import load_model, save_model
from fovea_jax.storage.runs import MODEL_FILE, open_run
from fovea_jax.training.belief import train_belief
from fovea_jax.training.paper import train_paper
from fovea_jax.training.retinotopic import train_retinotopic
from fovea_jax.training.trainer import Trainer
from fovea_jax.training.transfer import load_start

STAGES = {"paper": train_paper, "belief": train_belief, "retinotopic": train_retinotopic}


def train(
    config: Config, out: str | PathLike[str] | None = None, *, progress: Progress = silent
) -> Model:
    """Train a model. With `out`, keep the run in that folder, and resume it if it is there."""
    keep_freed_memory()
    with failing_together():
        start, data = load_start(config), load_data(config)
    digest = checksum((data, [model.weights() for model in start if model]))
    own = np.frombuffer(digest.encode(), np.uint8)
    if in_any_process(not np.array_equal(from_writer(own), own)):
        raise FoveaError("The hosts hold different data, or different weights to start from.")
    classes, channels = data.classes, data.channels
    if len(classes) < 2 and not isinstance(config, BeliefConfig):
        raise FoveaError("This preset needs two or more classes. To find just one, use `quick`.")
    validation = partial(load_data, config, "validation", channels=channels)
    with ExitStack() as stack:
        with failing_together():
            keeps = out is not None and writes_files()
            run = stack.enter_context(open_run(Path(out or ""), config, digest)) if keeps else None
            saved = load_model(run.folder) if run and (run.folder / MODEL_FILE).exists() else None
        trainer = Trainer(
            config.seed, data, validation, run, progress, not start.has_senses(config, channels)
        )
        weights = saved.weights() if saved else start.weights(trainer.key("weights"), config, data)
        if in_any_process(saved is not None):
            weights = jax.device_put(from_writer(weights))
            return assemble(config, weights, classes=classes, channels=channels)
        with jax.default_matmul_precision(config.precision):
            weights = STAGES[config.agent](trainer, config, weights)
        model = assemble(config, weights, classes=classes, channels=channels)
        if run:
            save_model(model, run.folder / MODEL_FILE)
    return model
