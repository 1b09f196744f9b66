"""From a config to a trained model."""

from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path

import jax

from fovea_jax.agents.model import Model, assemble, initial_weights
from fovea_jax.config import BeliefConfig, Config, PaperConfig, RetinotopicConfig
from fovea_jax.data.load import checksum, load_data
from fovea_jax.errors import FoveaError
from fovea_jax.progress import Progress, silent
from fovea_jax.storage.models import load_model, save_model
from fovea_jax.storage.runs import MODEL_FILE, open_run
from fovea_jax.training.belief import train_belief
from fovea_jax.training.paper import train_paper
from fovea_jax.training.retinotopic import train_retinotopic
from fovea_jax.training.trainer import Trainer
from fovea_jax.training.transfer import check_transfer, transfer


def train(
    config: Config, out: str | PathLike[str] | None = None, *, progress: Progress = silent
) -> Model:
    """Train a model. With `out`, keep the run in that folder, and resume it if it is there."""
    source = load_model(config.start_from) if config.start_from else None
    if source:
        check_transfer(config, source)
    data = load_data(config)
    classes, channels = data.classes, data.channels
    if len(classes) < 2 and not isinstance(config, BeliefConfig):
        raise FoveaError("This preset needs two or more classes. To find just one, use `quick`.")
    validation = partial(load_data, config, "validation", channels=channels)
    with nullcontext() if out is None else open_run(Path(out), config, checksum(data)) as run:
        if run and (run.folder / MODEL_FILE).exists():
            return load_model(run.folder)
        senses = channels, getattr(config, "sensor", None)
        from_nothing = not source or senses != (
            source.channels,
            getattr(source.config, "sensor", None),
        )
        trainer = Trainer(config.seed, data, validation, run, progress, from_nothing)
        weights = jax.jit(
            lambda key: initial_weights(key, config, classes=len(classes), channels=channels)
        )(trainer.key("weights"))
        if source:
            weights = transfer(weights, source)
        if isinstance(config, PaperConfig):
            weights = train_paper(trainer, config, weights)
        elif isinstance(config, RetinotopicConfig):
            weights = train_retinotopic(trainer, config, weights)
        else:
            weights = train_belief(trainer, config, weights)
        model = assemble(config, weights, classes=classes, channels=channels)
        if run:
            save_model(model, run.folder / MODEL_FILE)
    return model
