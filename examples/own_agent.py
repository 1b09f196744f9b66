"""A recurrent agent that learns where to look, as a kind of model with the preset `gru`.

fovea train gru --plugin own_agent.py --data sample --out RUN
fovea evaluate --plugin own_agent.py --model RUN
"""

from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import nnx

import fovea_jax as fj

MISS = 2.5  # How far a saccade may miss in training, in pixels, so that the reader can take it.


@fj.settings
class GruConfig(fj.FoveatedConfig):
    """Each field is a flag too: `--hidden 64`, `--learn.steps 500`."""

    agent: ClassVar[str] = "gru"
    hidden: int = 128
    learn: fj.StageConfig = fj.StageConfig(steps=1200, batch=48, learning_rate=4e-3)


class GruAgent(nnx.Module):
    """A GRU gathers what the fovea and the retina see. Its state gives the answer and the gaze."""

    def __init__(self, spec, rngs):
        (config, classes, channels), retina = spec, spec.config.retina
        hidden, sites = config.hidden, retina.rings * retina.azimuths
        features = (retina.rings, retina.azimuths, retina.orientations, retina.phases, channels)
        self.hidden, self.retina = hidden, retina
        self.what = fj.LeNet(
            side=config.fovea, channels=channels, widths=(16, 32, 128), classes=hidden, rngs=rngs
        )
        self.where = fj.WhereMLP(features=features, widths=(256,), rngs=rngs)
        self.memory = nnx.GRUCell(hidden, hidden, rngs=rngs)
        self.answer = nnx.Linear(hidden, len(classes), rngs=rngs)
        self.recall = nnx.Linear(hidden, sites, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def init(self, key, task):
        return jnp.zeros(self.hidden), task.size

    def step(self, key, state, glimpse):
        memory, size = state
        memory, _ = self.memory(memory, self.what(glimpse.fovea))
        # The gaze policy is a softmax over the retina's sites, from the view and from the memory.
        sites = jnp.clip(glimpse.gaze + fj.site_offsets(self.retina).reshape(-1, 2), 0, size - 1)
        policy = jax.nn.log_softmax(self.where(glimpse.features) + self.recall(memory))
        probabilities = jax.nn.softmax(self.answer(memory))
        decision = fj.Decision(
            gaze=sites[policy.argmax()],
            probabilities=probabilities,
            position=glimpse.gaze,
            stop=probabilities.max() > 0.95,
            maps={"gaze": fj.Map(sites, policy)},
        )
        return (memory, size), decision


def loss(key, agent, context, progress):
    """Three looks: the first, one where the agent chooses, and one that is led near the target."""
    (retina, displays), (display_key, miss_key) = context, jax.random.split(key)
    display = displays.draw(display_key)
    target, label = display.positions[0], display.labels[0]
    scene, task = retina.prepare(display.image), fj.Task.of(display.image)
    state, gaze, total = agent.init(key, task), task.size // 2 * 1.0, 0.0
    for look in range(3):
        if look == 2:
            gaze = target + MISS * jax.random.normal(miss_key, (2,))
        state, decision = agent.step(key, state, retina.look(scene, gaze))
        sites, policy = decision.maps["gaze"]
        wanted = jax.nn.softmax(-((sites - target) ** 2).sum(1) / (2 * MISS**2))
        total += -wanted @ policy - jnp.log(decision.probabilities[label] + 1e-6)
        gaze = decision.gaze
    return {"loss": total / 3, "accuracy": decision.probabilities.argmax() == label}


class GruRecipe(fj.Recipe):
    def init(self, key, spec):
        return {"agent": GruAgent(spec, nnx.Rngs(key))}

    def build(self, weights, spec):
        config = spec.config
        retina = fj.build_retina(config.retina, fovea=config.fovea, fill=config.fill)
        return retina, weights["agent"]

    def train(self, trainer, weights):
        config = trainer.spec.config
        retina, agent = self.build(weights, trainer.spec)
        displays = fj.ClutterDisplays(trainer.train, config.display)

        def first_features(key):
            display = displays.draw(key)
            return retina.look(retina.prepare(display.image), display.size // 2).features

        keys = jax.random.split(trainer.key("calibration"), 256)
        agent.where.calibrate(jax.jit(jax.vmap(first_features))(keys))
        return {"agent": trainer.fit("learn", agent, loss, (retina, displays), config.learn)}


fj.register_kind(GruConfig, GruRecipe)
fj.register_preset("gru", GruConfig)
