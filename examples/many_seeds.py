"""Eight trainings in one `vmap`: training is a pure function of a key."""

import jax
import jax.numpy as jnp
import optax
from flax import nnx

import fovea_jax as fj

STAGE = fj.StageConfig(steps=200, batch=64, optimiser="adam", learning_rate=1e-2)


def loss(key, network, pictures, progress):
    display = pictures.draw(key)
    logits, label = network(display.image.ravel()), display.labels[0]
    return {
        "loss": optax.softmax_cross_entropy_with_integer_labels(logits, label),
        "accuracy": logits.argmax() == label,
    }


def train_and_test(key, training, test):
    weights_key, steps_key, test_key = jax.random.split(key, 3)
    rngs = nnx.Rngs(weights_key)
    layers = nnx.Linear(784, 32, rngs=rngs), jax.nn.relu, nnx.Linear(32, 10, rngs=rngs)
    network = nnx.Sequential(*layers)

    def step(state, number):
        return fj.train_step(steps_key, state, number, network, training, loss=loss, config=STAGE)

    # With convolutions on a CPU, loop in Python instead: their gradients are slow inside a scan.
    state, _ = jax.lax.scan(step, fj.start_training(network, STAGE), jnp.arange(STAGE.steps))
    network = fj.with_parameters(network, state.parameters)
    each = jax.vmap(lambda key: loss(key, network, test, 1.0))(jax.random.split(test_key, 500))
    return each["accuracy"].mean()


splits = (fj.PlacedPictures(fj.load_dataset("sample", split)) for split in ("train", "test"))
seeds = jax.random.split(jax.random.key(0), 8)
accuracies = jax.jit(jax.vmap(train_and_test, (0, None, None)))(seeds, *splits)
print("Test accuracy of each seed:", accuracies)
