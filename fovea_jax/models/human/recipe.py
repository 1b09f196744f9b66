"""How a human model is made, fitted, and shown a target."""

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from fovea_jax.data.examples import read_examples
from fovea_jax.errors import FoveaError
from fovea_jax.models.human import agent, eye, terms
from fovea_jax.models.human.agent import TERMS, HumanAgent
from fovea_jax.models.human.config import HumanConfig
from fovea_jax.models.human.eye import Cue, HumanEye
from fovea_jax.models.photo.cues import encode_cues
from fovea_jax.models.photo.eye import Means
from fovea_jax.models.photo.networks import frozen_networks
from fovea_jax.models.recipe import Recipe, Spec, Weights
from fovea_jax.storage.models import load_model
from fovea_jax.wrappers.lesions import change_intact, intact

if TYPE_CHECKING:
    from fovea_jax.models.model import Model
    from fovea_jax.training.trainer import Trainer


class HumanRecipe(Recipe[HumanConfig]):
    """Its weights are the terms for `search` and for free `viewing`, and the features' `means`."""

    fewest_classes = 1
    takes_examples = True
    shaping_settings = ("token_width", "backbone_widths", "object_maps", "hidden")
    parts = (agent, eye, terms)

    def init(self, key: PRNGKeyArray, spec: Spec[HumanConfig]) -> Weights:
        config = spec.config
        shape = {"token": config.token_width, "maps": config.object_maps, "units": config.hidden}
        means = Means(jnp.zeros(config.token_width), jnp.zeros(config.backbone_widths[0]))
        return {task: terms.Terms.init(key, **shape) for task in ("search", "viewing")} | {
            "means": means
        }

    def build(self, weights: Weights, spec: Spec[HumanConfig]) -> tuple[HumanEye, HumanAgent]:
        config = spec.config
        person = HumanAgent(
            search=weights["search"],
            viewing=weights["viewing"],
            kept=np.array([term not in config.without for term in TERMS]),
            pixels_per_degree=np.float32(config.pixels_per_degree),
            search_gains=np.array(config.search_gains, np.float32),
        )
        return HumanEye(*frozen_networks(config), weights["means"]), person

    def training_data(self, config: HumanConfig) -> Any:
        from fovea_jax.models.human.training import read_training_data

        return read_training_data(config)

    def borrowed(self, spec: Spec[HumanConfig]) -> list["Model"]:
        return [] if spec.config.start_from else [load_model(spec.config.photo)]

    def train(self, trainer: "Trainer", weights: Weights) -> Weights:
        from fovea_jax.models.human.training import fit_to_people

        return fit_to_people(trainer, weights)

    def next_command(self, config: HumanConfig) -> list[str]:
        words = ["compare", config.data, *(["--held-out"] if config.held_out else [])]
        for name, value in config.how_to_read.items():
            values = () if value is True else value if isinstance(value, tuple) else (value,)
            words += [f"--{name.replace('_', '-')}", *map(str, values)]
        return words

    def with_examples(self, model: "Model", examples: Any, *, bits: int | None) -> "Model":
        cutouts, sensor = list(read_examples(examples, bits=bits)), intact(model.sensor)
        if len({label for label, _ in cutouts}) != 1:
            raise FoveaError("The human model seeks one target: give one example, or one folder.")
        labels, cues = encode_cues(cutouts, sensor.what, sensor.backbone, sensor.means)
        cue = jax.tree.map(lambda rows: rows[0], Cue(cues.directions, cues.templates))  # pyright: ignore[reportArgumentType]
        told = change_intact(model.sensor, lambda inner: inner.replace(cue=jax.device_put(cue)))
        return dataclasses.replace(model, sensor=told, classes=labels)
