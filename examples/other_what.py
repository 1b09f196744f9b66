"""A different What, small and fully convolutional: python other_what.py [STEPS]"""

import sys

import jax
import optax
from flax import nnx

import fovea_jax as fj

STEPS = int(sys.argv[1]) if sys.argv[1:] else 1000


class Pooling(nnx.Module):
    def __init__(self, rngs):
        self.first = nnx.Conv(1, 24, (5, 5), 2, rngs=rngs)
        self.second = nnx.Conv(24, 96, (7, 7), 2, padding="VALID", rngs=rngs)
        self.output = nnx.Linear(96, 10, rngs=rngs)

    def __call__(self, fovea):
        features = self.second(jax.nn.relu(self.first(5 * (fovea - 0.5))))
        return self.output(jax.nn.relu(features.max((0, 1))))


def loss(key, what, context, progress):
    """Read a digit from a gaze that just misses it."""
    (displays, retina), (display_key, miss_key) = context, jax.random.split(key)
    display = displays.draw(display_key)
    gaze = display.positions[0] + 3 * jax.random.normal(miss_key, (2,))
    logits = what(retina.look(retina.prepare(display.image), gaze).fovea)
    return {"loss": optax.softmax_cross_entropy_with_integer_labels(logits, display.labels[0])}


model = fj.load_model("paper")
context = fj.ClutterDisplays(fj.load_dataset("sample")), model.sensor
stage = fj.StageConfig(steps=STEPS, batch=48, learning_rate=0.01)
what = fj.fit(jax.random.key(0), Pooling(nnx.Rngs(0)), loss, context, stage)

model = model.replace(agent=model.agent.replace(what=what))
digits = fj.load_dataset("sample", "test")
score = fj.evaluate(model, digits, trials=64, contrasts=[0.7], saccades=1, stopping=False).summary[
    1
]
print("After one saccade: {accuracy:.3f} ({low:.3f} to {high:.3f})".format(**score))
