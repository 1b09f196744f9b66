"""What several commands share."""

from fovea_jax.cli.arguments import Evaluate, Search
from fovea_jax.config import override
from fovea_jax.models.model import Model
from fovea_jax.storage.models import load_model


def chosen_model(command: Evaluate | Search) -> Model:
    """The named model, with any confidence and precision asked for."""
    model = load_model(command.model)
    if command.precision:
        model = model.replace(config=override(model.config, {"precision": command.precision}))
    return model if command.confidence is None else model.with_confidence(command.confidence)
