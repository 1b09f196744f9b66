"""From a config to a trained model."""

from contextlib import nullcontext
from os import PathLike
from pathlib import Path

import jax

from fovea_jax.agents.model import Model, assemble, initial_weights
from fovea_jax.config import Config, PaperConfig
from fovea_jax.data.datasets import load_dataset
from fovea_jax.progress import Progress, silent
from fovea_jax.storage.models import load_model, save_model
from fovea_jax.storage.runs import MODEL_FILE, open_run
from fovea_jax.training.belief import train_belief
from fovea_jax.training.paper import train_paper
from fovea_jax.training.trainer import Trainer


def train(
    config: Config, out: str | PathLike[str] | None = None, *, progress: Progress = silent
) -> Model:
    """Train a model. With `out`, keep the run in that folder, and resume it if it is there."""
    data, validation = (load_dataset(config.data, split) for split in ("train", "validation"))
    classes, channels = data.classes, data.images.shape[-1]
    with nullcontext() if out is None else open_run(Path(out), config, data.checksum()) as run:
        if run and (run.folder / MODEL_FILE).exists():
            return load_model(run.folder)
        trainer = Trainer(config.seed, data, validation, run, progress)
        weights = jax.jit(
            lambda key: initial_weights(key, config, classes=len(classes), channels=channels)
        )(trainer.key("weights"))
        if isinstance(config, PaperConfig):
            weights = train_paper(trainer, config, weights)
        else:
            weights = train_belief(trainer, config, weights)
        model = assemble(config, weights, classes=classes, channels=channels)
        if run:
            save_model(model, run.folder / MODEL_FILE)
    return model
