"""Where learns from What's successes, with no teacher: python trial_and_error.py [STEPS]"""

import sys

import jax
import optax
from flax import nnx

import fovea_jax as fj

STEPS = int(sys.argv[1]) if sys.argv[1:] else 1000
TRIES = 8  # Saccades tried on each display.


def loss(key, where, context, progress):
    """Try some saccades, the promising ones more often, and learn whether What was then right."""
    (model, displays), (display_key, site_key) = context, jax.random.split(key)
    display = displays.draw(display_key)
    scene = model.sensor.prepare(display.image)
    first = model.sensor.look(scene, display.size // 2)
    logits = where(first.features)
    sites = jax.random.categorical(site_key, logits / 2, shape=(TRIES,))
    landings = jax.vmap(model.sensor.look, (None, 0))(scene, first.gaze + model.agent.sites[sites])
    right = jax.vmap(model.agent.what)(landings.fovea).argmax(1) == display.labels[0]
    return {"loss": optax.sigmoid_binary_cross_entropy(logits[sites], right)}


def first_features(key):
    display = displays.draw(key)
    return model.sensor.look(model.sensor.prepare(display.image), display.size // 2).features


model = fj.load_model("paper")
displays = fj.ClutterDisplays(fj.load_dataset("sample"), contrast=0.7)
features = jax.jit(jax.vmap(first_features))(jax.random.split(jax.random.key(1), 256))
where = fj.WhereMLP(features=features.shape[1:], widths=(250, 250), rngs=nnx.Rngs(0))
where.calibrate(features)

stage = fj.StageConfig(steps=STEPS, batch=128, learning_rate=3e-3)
where = fj.fit(jax.random.key(0), where, loss, (model, displays), stage)
model = model.replace(agent=model.agent.replace(where=where))

digits = fj.load_dataset("sample", "test")
trials = min(STEPS, 512)
result = fj.evaluate(model, digits, trials=trials, contrasts=[0.7], saccades=1, stopping=False)
print("After one saccade: {accuracy:.3f} ({low:.3f} to {high:.3f})".format(**result.summary[1]))
