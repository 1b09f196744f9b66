"""How a photo model is made, trained, and told what to seek."""

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import PRNGKeyArray

from fovea_jax.abilities import change_innermost
from fovea_jax.data.examples import read_examples
from fovea_jax.data.unlabelled import Unlabelled, list_photographs
from fovea_jax.errors import FoveaError
from fovea_jax.models.belief import policies
from fovea_jax.models.belief.memory import Forgetful
from fovea_jax.models.belief.stopping import Confident
from fovea_jax.models.photo import agent, cues, eye, memory
from fovea_jax.models.photo.agent import PhotoAgent
from fovea_jax.models.photo.config import Calibration, PhotoConfig
from fovea_jax.models.photo.eye import Means, PhotoEye, Steering
from fovea_jax.models.photo.networks import frozen_networks
from fovea_jax.models.photo.what import PhotoWhat
from fovea_jax.models.photo.where import TokenHead
from fovea_jax.models.recipe import Recipe, Spec, Weights
from fovea_jax.wrappers.lesions import change_intact, intact

if TYPE_CHECKING:
    from fovea_jax.models.model import Model
    from fovea_jax.training.trainer import Trainer


def _change_memory(remembering: Any, **changes: Any) -> Any:
    if isinstance(remembering, Forgetful):
        return Forgetful(_change_memory(remembering.memory, **changes))
    return remembering.replace(**changes)


class PhotoRecipe(Recipe[PhotoConfig]):
    """Its weights are Where's `head`, and the `means` on which features are centred."""

    fewest_classes = 1
    needs_examples = takes_examples = True
    shaping_settings = ("token_width", "backbone_widths", "where_width")
    untrained_settings = ("confidence", "most_looks", "fovea", "calibration.")
    parts = (agent, Calibration, eye, memory)

    def init(self, key: PRNGKeyArray, spec: Spec[PhotoConfig]) -> Weights:
        stages, token = spec.config.backbone_widths, spec.config.token_width
        return {
            "head": TokenHead(stages, spec.config.where_width, token, nnx.Rngs(key)),
            "means": Means(jnp.zeros(token, jnp.float32), jnp.zeros(stages[0], jnp.float32)),
        }

    def build(self, weights: Weights, spec: Spec[PhotoConfig]) -> tuple[PhotoEye, PhotoAgent]:
        config, examples = spec.config, np.ones(len(spec.classes), np.float32)
        searcher = PhotoAgent(
            what=None,  # pyright: ignore[reportArgumentType]
            where=agent.periphery_scores,
            view=None,  # pyright: ignore[reportArgumentType]
            memory=memory.PhotoMemory(examples, config.calibration, config.fovea),  # pyright: ignore[reportArgumentType]
            policy=policies.expected_gain,
            stopping=Confident(config.confidence),
            most_looks=config.most_looks,
        )
        return PhotoEye(**weights, fovea=config.fovea), searcher

    def training_data(self, config: PhotoConfig) -> Unlabelled:
        return list_photographs(config.data)

    def train(self, trainer: "Trainer", weights: Weights) -> Weights:
        from fovea_jax.models.photo.training import teach_where

        return teach_where(trainer, weights)

    def next_command(self, config: PhotoConfig) -> list[str]:
        return ["search", config.data, "--example", "EXAMPLE.jpg"]

    def with_examples(self, model: "Model", examples: Any, *, bits: int | None) -> "Model":
        config: PhotoConfig = model.spec.config
        cutouts = list(read_examples(examples, bits=bits))  # Checked before any download.
        if not cutouts:
            raise FoveaError(eye.NO_EXAMPLES)
        (network, backbone), means = frozen_networks(config), intact(model.sensor).means
        labels, encoded = cues.encode_cues(cutouts, network, backbone, means)
        encoded = jax.device_put(encoded)
        what = PhotoWhat(network, means.token, encoded.directions)

        def told(searcher: PhotoAgent) -> PhotoAgent:
            remembering = _change_memory(searcher.memory, examples=encoded.examples)
            return searcher.replace(what=what, memory=remembering)

        steering = Steering(backbone, encoded.directions, encoded.templates)
        return dataclasses.replace(
            model,
            sensor=change_intact(model.sensor, lambda inner: inner.replace(steering=steering)),
            agent=change_innermost(model.agent, told),
            classes=labels,
        )

    def control(self, name: str, agent: Any, spec: Spec[PhotoConfig]) -> PhotoAgent | None:
        if not isinstance(agent, PhotoAgent):
            return None
        blind, spacing = _change_memory(agent.memory, guided=False), float(spec.config.fovea)
        parts = {
            "scan": {"memory": blind, "most_looks": memory.MOST_SCANNED + agent.most_looks},
            "raster": {"memory": blind},
            "random": {"memory": blind, "policy": policies.RandomGaze(spacing)},
            "no-saccade": {"policy": policies.stay},
            "no-memory": {"policy": policies.most_probable, "memory": Forgetful(agent.memory)},
        }
        return agent.replace(**parts[name]) if name in parts else None
