"""From a config to a trained model."""

from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path

import jax
import numpy as np

from fovea_jax.allocator import keep_freed_memory
from fovea_jax.config import ModelConfig
from fovea_jax.data.load import checksum, load_data
from fovea_jax.devices import failing_together, from_writer, in_any_process, writes_files
from fovea_jax.errors import FoveaError
from fovea_jax.models.model import Model, abstract_weights, assemble
from fovea_jax.models.recipe import Spec
from fovea_jax.models.registry import recipe_for
from fovea_jax.plugins import code_checksums
from fovea_jax.progress import Progress, silent
from fovea_jax.storage.models import load_model, save_model
from fovea_jax.storage.runs import MODEL_FILE, open_run
from fovea_jax.training.earlier_runs import as_begun
from fovea_jax.training.trainer import Trainer
from fovea_jax.training.transfer import load_alike, transfer


def _check_hosts_agree(digest: str) -> None:
    own = np.frombuffer(digest.encode(), np.uint8)
    if in_any_process(not np.array_equal(from_writer(own), own)):
        raise FoveaError("The hosts hold different data, or different weights to start from.")


def _same_senses(start: Model, blank: Model) -> bool:
    return start.channels == blank.channels and type(start.sensor) is type(blank.sensor)


def train(
    config: ModelConfig, out: str | PathLike[str] | None = None, *, progress: Progress = silent
) -> Model:
    """Train a model. With `out`, keep the run in that folder, and resume it if it is there."""
    keep_freed_memory()
    if out is not None:
        out = Path(out).expanduser()
        config = as_begun(config, out)
    recipe, start = recipe_for(config), None
    with failing_together():
        if config.start_from:
            start = load_alike(config.start_from, config, recipe.shaping_settings)
        data = recipe.training_data(config)
        spec = Spec(config, data.classes, data.channels)
        borrowed = recipe.borrowed(spec)
    if len(data.classes) < recipe.fewest_classes:
        raise FoveaError(
            f"This preset needs {recipe.fewest_classes} or more classes. "
            "To find just one, use an agent that can answer absent."
        )
    blank = assemble(spec, abstract_weights(spec))
    blank.weights()  # A recipe whose model could not be saved fails now, not after its training.
    starting_weights = [model.weights() for model in (start, *borrowed) if model]
    digest = checksum((data, starting_weights, code_checksums(type(recipe).__module__)))
    _check_hosts_agree(digest)

    with ExitStack() as stack:
        with failing_together():
            keeps = out is not None and writes_files()
            run = stack.enter_context(open_run(Path(out or ""), config, digest)) if keeps else None
            saved = load_model(run.folder) if run and (run.folder / MODEL_FILE).exists() else None
        validation = partial(load_data, config, "validation", channels=data.channels)
        from_nothing = start is None or not _same_senses(start, blank)
        trainer = Trainer(spec, data, validation, run, progress, from_nothing, borrowed, set())
        init = jax.jit(partial(recipe.init, spec=spec))
        weights = saved.weights() if saved else init(trainer.key("weights"))
        if in_any_process(saved is not None):
            return assemble(spec, jax.device_put(from_writer(weights)))
        with jax.default_matmul_precision(config.precision):
            weights = recipe.train(trainer, transfer(weights, start) if start else weights)
        model = assemble(spec, weights)
        if run:
            save_model(model, run.folder / MODEL_FILE)
    return model
