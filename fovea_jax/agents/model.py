"""A model is a sensor and an agent, built from a config and weights."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx, struct
from jaxtyping import PRNGKeyArray

from fovea_jax.agents.belief import BeliefAgent
from fovea_jax.agents.paper import WhatWhere
from fovea_jax.agents.retinotopic import RetinotopicAgent
from fovea_jax.config import BeliefConfig, Config, PaperConfig, RetinotopicConfig, override
from fovea_jax.control.memory import MapMemory
from fovea_jax.control.policies import expected_gain
from fovea_jax.control.stopping import Confident
from fovea_jax.control.views import LogPolarView, SquareView, View
from fovea_jax.data.load import AnyData, with_classes
from fovea_jax.errors import FoveaError
from fovea_jax.geometry import site_offsets
from fovea_jax.networks.belief import LogPolarWhere, Reader, SquareWhere
from fovea_jax.networks.paper import LeNet, WhereMLP
from fovea_jax.networks.retinotopic import RetinotopicNet
from fovea_jax.sensors import uniform
from fovea_jax.sensors.logpolar import LogPolarSensor
from fovea_jax.sensors.retina import build_retina

WEIGHTS = {
    "paper": ("what", "accuracy_map", "where"),
    "belief": ("what", "where"),
    "retinotopic": ("network",),
}


class Model(struct.PyTreeNode):
    """A trained searcher. Swap a part with `model.replace(agent=...)` or `(sensor=...)`."""

    sensor: Any
    agent: Any
    config: Config = struct.field(pytree_node=False)
    classes: tuple[str, ...] = struct.field(pytree_node=False)
    channels: int = struct.field(pytree_node=False)

    def relabelled(self, data: AnyData) -> AnyData:
        """Data with this model's class numbers. Other classes or channels are refused."""
        if data.channels != self.channels:
            raise FoveaError(f"The model reads {self.channels} channel(s), not {data.channels}.")
        return with_classes(data, self.classes)

    def class_number(self, name: str) -> int | None:
        """The class of that name, in any letter case if that leaves no doubt."""
        alike = [i for i, own in enumerate(self.classes) if own.casefold() == name.casefold()]
        exact = [i for i in alike if self.classes[i] == name or len(alike) == 1]
        return exact[0] if exact else None

    def require_belief(self, purpose: str) -> None:
        """Refuse what only an agent that remembers its targets can do."""
        if not isinstance(self.config, BeliefConfig):
            raise FoveaError(
                f"{purpose} cannot be sought by a {self.config.agent} model: use belief."
            )

    def with_confidence(self, confidence: float) -> "Model":
        """The same belief model, stopping at another confidence."""

        def stopping_so(agent: Any) -> Any:
            if isinstance(agent, BeliefAgent):
                return agent.replace(stopping=Confident(confidence))
            if not hasattr(agent, "agent"):
                raise FoveaError("Only a belief model has a confidence to set.")
            return agent.replace(agent=stopping_so(agent.agent))

        agent = stopping_so(self.agent)
        return self.replace(agent=agent, config=override(self.config, {"confidence": confidence}))

    def is_described(self) -> bool:
        """Whether its config would rebuild it, which is so until a part is swapped."""
        weights = abstract_weights(self.config, len(self.classes), self.channels)
        rebuilt = assemble(self.config, weights, classes=self.classes, channels=self.channels)
        return jax.tree.structure(rebuilt) == jax.tree.structure(self)

    def weights(self) -> dict[str, Any]:
        """The agent's networks, by name."""
        names = WEIGHTS[self.config.agent]
        if not all(hasattr(self.agent, name) for name in names):
            raise FoveaError("This agent is not the one that its config describes.")
        return {name: getattr(self.agent, name) for name in names}


def build_sensor(config: Config) -> Any:
    """The sensor that a config describes."""
    if isinstance(config, RetinotopicConfig):
        return LogPolarSensor(config.grid, config.fill)
    if isinstance(config, BeliefConfig) and config.sensor == "uniform":
        return uniform.UniformSensor(config.fovea, config.fill)
    return build_retina(config.retina, fovea=config.fovea, fill=config.fill)


def build_view(config: BeliefConfig) -> View:
    """The places on which a config's Where answers."""
    if config.sensor == "uniform":
        return SquareView(uniform.SIDE * 2 // 3, uniform.STRIDE * 3 / 2)
    return LogPolarView(config.retina, config.fovea)


def initial_weights(
    key: PRNGKeyArray, config: Config, *, classes: int, channels: int
) -> dict[str, Any]:
    """Untrained networks, by name."""
    rngs = nnx.Rngs(key)
    if isinstance(config, RetinotopicConfig):
        network = RetinotopicNet(
            patch=(config.grid.angles, config.grid.radii),
            channels=channels,
            widths=config.widths,
            depth=config.depth,
            invariant=config.invariant,
            periphery=config.periphery,
            classes=classes,
            rngs=rngs,
        )
        return {"network": network}
    retina = config.retina
    features = (retina.rings, retina.azimuths, retina.orientations, retina.phases, channels)
    what = (LeNet if isinstance(config, PaperConfig) else Reader)(
        side=config.fovea, channels=channels, widths=config.what_widths, classes=classes, rngs=rngs
    )
    if isinstance(config, PaperConfig):
        return {
            "what": what,
            "accuracy_map": jnp.zeros((2 * config.max_shift + 1,) * 2),
            "where": WhereMLP(features=features, widths=config.where_widths, rngs=rngs),
        }
    view, width, blocks = build_view(config), config.where_width, config.where_blocks
    if isinstance(view, LogPolarView):
        where = LogPolarWhere(
            features=features, inner=view.inner, width=width, blocks=blocks, rngs=rngs
        )
    else:
        where = SquareWhere(
            side=uniform.SIDE, channels=channels, width=width, blocks=blocks, rngs=rngs
        )
    return {"what": what, "where": where}


def abstract_weights(config: Config, classes: int, channels: int) -> dict[str, Any]:
    """The networks' shapes. Nothing is allocated, whatever size a config claims."""
    return jax.eval_shape(
        lambda: initial_weights(jax.random.key(0), config, classes=classes, channels=channels)
    )


def assemble(
    config: Config, weights: dict[str, Any], *, classes: tuple[str, ...], channels: int
) -> Model:
    """The model that a config describes, with these networks."""
    if isinstance(config, PaperConfig):
        sites = jnp.asarray(site_offsets(config.retina).reshape(-1, 2), jnp.float32)
        agent = WhatWhere(**weights, sites=sites)
    elif isinstance(config, RetinotopicConfig):
        agent = RetinotopicAgent(
            **weights, grid=config.grid, upright=config.upright, half_turns=config.invariant
        )
    else:
        agent = BeliefAgent(
            **weights,
            view=build_view(config),
            memory=MapMemory(config.memory, len(classes), config.fovea),
            policy=expected_gain,
            stopping=Confident(config.confidence),
        )
    return Model(build_sensor(config), agent, config, classes, channels)
