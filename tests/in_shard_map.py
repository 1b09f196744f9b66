"""On two devices, a user's `shard_map` must give what one device does."""

from functools import partial
from pathlib import Path

import chex
import jax
import optax
from flax import nnx
from jax import P

import fovea_jax as fj

STORED = Path(__file__).parent / "formats/1"
KEY, STAGE = jax.random.key(0), fj.StageConfig(steps=1, batch=32)
mesh = jax.make_mesh((2,), ("rows",), axis_types=(jax.sharding.AxisType.Auto,))
displays = fj.ClutterDisplays(fj.load_dataset("sample", "test"))


def answers(model, displays, keys):
    def one(key):
        image = displays.draw(key).image
        return fj.search(key, model.sensor, model.agent, image, saccades=1).decision.probabilities

    return jax.vmap(one)(keys)


for name in ("paper.safetensors", "belief.safetensors", "run"):
    arguments = fj.load_model(STORED / name), displays, jax.random.split(KEY, 4)
    shared = jax.shard_map(answers, mesh=mesh, in_specs=(P(), P(), P("rows")), out_specs=P("rows"))
    chex.assert_trees_all_close(
        jax.jit(shared)(*arguments), jax.jit(answers)(*arguments), atol=1e-4
    )


def loss(key, what, pictures, progress):
    display = pictures.draw(key)
    return {"loss": -jax.nn.log_softmax(what(display.image))[display.labels[0]]}


what = fj.LeNet(side=28, channels=1, widths=(2, 2, 8), classes=10, rngs=nnx.Rngs(0))
optimiser = optax.sgd(1.0)
step = partial(fj.train_step, loss=loss, config=STAGE, optimiser=optimiser)
state = fj.start_training(what, STAGE, optimiser=optimiser)
arguments = KEY, state, 0, what, fj.PlacedPictures(displays.data)
expected = jax.jit(step)(*arguments)
for axis_name, check_vma in (("rows", True), ("rows", False), (None, True)):
    shared = jax.shard_map(
        partial(step, axis_name=axis_name),
        mesh=mesh,
        in_specs=P(),
        out_specs=P(),
        check_vma=check_vma,
    )
    chex.assert_trees_all_close(jax.jit(shared)(*arguments), expected, atol=1e-5)
