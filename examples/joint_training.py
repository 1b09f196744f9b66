"""What and Where learn together, both from scratch: python joint_training.py [STEPS]"""

import sys

import jax
import jax.numpy as jnp
import optax
from flax import nnx

import fovea_jax as fj

STEPS = int(sys.argv[1]) if sys.argv[1:] else 1000
NEAREST, CHANCE = 4, 0.1


def loss(key, pathways, context, progress):
    """What reads at the sites nearest to the target, and Where learns how well it does so now."""
    model, displays = context
    display, sites = displays.draw(key), model.agent.sites
    scene, label = model.sensor.prepare(display.image), display.labels[0]
    first = model.sensor.look(scene, display.size // 2)
    misses = ((first.gaze + sites - display.positions[0]) ** 2).sum(1)
    _, near = jax.lax.top_k(-misses, NEAREST)
    landings = jax.vmap(model.sensor.look, (None, 0))(scene, first.gaze + sites[near])
    right = jax.nn.log_softmax(jax.vmap(pathways["what"])(landings.fovea))[:, label]
    teacher = jnp.full(len(sites), CHANCE).at[near].set(jax.lax.stop_gradient(jnp.exp(right)))
    where_loss = optax.sigmoid_binary_cross_entropy(pathways["where"](first.features), teacher)
    return {"loss": where_loss.mean() - right.mean()}


def first_features(key):
    display = displays.draw(key)
    return model.sensor.look(model.sensor.prepare(display.image), display.size // 2).features


# Only the shipped model's retina and collicular sites are kept.
model = fj.load_model("paper")
displays = fj.ClutterDisplays(fj.load_dataset("sample"), contrast=0.7)
features = jax.jit(jax.vmap(first_features))(jax.random.split(jax.random.key(1), 256))
rngs = nnx.Rngs(0)
what = fj.LeNet(side=28, channels=1, widths=(20, 50, 500), classes=10, rngs=rngs)
where = fj.WhereMLP(features=features.shape[1:], widths=(250, 250), rngs=rngs)
where.calibrate(features)

stage = fj.StageConfig(steps=STEPS, batch=128, learning_rate=3e-3)
both = fj.fit(jax.random.key(0), nnx.Dict(what=what, where=where), loss, (model, displays), stage)
model = model.replace(agent=model.agent.replace(what=both["what"], where=both["where"]))

digits = fj.load_dataset("sample", "test")
trials = min(STEPS, 512)
result = fj.evaluate(model, digits, trials=trials, contrasts=[0.7], saccades=1, stopping=False)
print("After one saccade: {accuracy:.3f} ({low:.3f} to {high:.3f})".format(**result.summary[1]))
