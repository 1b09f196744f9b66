"""The layers that change their method with the batch must not change their values."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from lowered import as_on
from scipy import stats
from scipy.signal import correlate

import fovea_jax as fj
from fovea_jax.layers.basic import RingStem, centred, depth_to_space, space_to_depth
from fovea_jax.layers.batching import LEAST, whole_batch
from fovea_jax.layers.convolution import convolve
from fovea_jax.layers.padding import Padding
from fovea_jax.models.retinotopic.networks import RetinotopicNet
from fovea_jax.stimuli.clutter import envelope, filtered
from fovea_jax.stimuli.fast_noise import from_hartley_spectrum, quick_normal

NONE, EDGE, WRAP = Padding(), Padding((1, 1), "edge"), Padding((1, 1), "wrap")


@pytest.fixture(autouse=True)
def full_precision():
    with jax.default_matmul_precision("float32"):
        yield


@pytest.mark.parametrize(
    ("shape", "taps", "paddings"),
    [
        ((12, 9, 3), (5, 5), (NONE, NONE)),
        ((8, 4, 5), (3, 3), (WRAP, EDGE)),
        ((7, 10, 1), (3, 3), (WRAP, Padding((2, 0)))),
        ((8, 1, 4), (8, 1), (Padding((0, 7), "wrap"), NONE)),
    ],
)
def test_convolutions_agree_with_scipy_alone_and_stacked(shape, taps, paddings):
    rng = np.random.default_rng(0)
    x, kernel = rng.random(shape, np.float32), rng.normal(size=(*taps, shape[2], 2)).astype("f")
    rows, columns = paddings
    padded = np.pad(x, (rows.widths, (0, 0), (0, 0)), rows.mode)
    padded = np.pad(padded, ((0, 0), columns.widths, (0, 0)), columns.mode)
    expected = np.concatenate([correlate(padded, kernel[..., n], "valid") for n in range(2)], -1)
    run = jax.jit(partial(convolve, paddings=paddings))
    np.testing.assert_allclose(run(x, kernel), expected, atol=1e-4)
    stack = run(np.stack([0 * x, x], 2), kernel)
    np.testing.assert_allclose(stack, np.stack([0 * expected, expected], 2), atol=1e-4)


def test_the_ring_stem_equals_its_plain_form():
    stem = jax.tree.map(lambda leaf: leaf + 0.1, RingStem(2, 3, 4, 5, rngs=nnx.Rngs(0)))
    x = np.random.default_rng(0).random((2, 3, 7, 4), np.float32)
    np.testing.assert_allclose(stem(x), stem.plain(x), atol=1e-5)


def test_squares_fold_into_channels_and_back():
    x = np.arange(35).reshape(5, 7, 1)
    assert space_to_depth(x, 2)[1, 2].tolist() == [18, 19, 25, 26]
    np.testing.assert_array_equal(depth_to_space(space_to_depth(x, 2), 2), x[:4, :6, 0])


def test_filtering_a_hartley_spectrum_equals_filtering_by_the_fft():
    gain = envelope(fj.DisplayConfig(width=131, height=128))
    spectrum = np.random.default_rng(0).normal(size=gain.shape).astype(np.float32)
    plain = filtered(from_hartley_spectrum(spectrum), gain)
    np.testing.assert_allclose(
        from_hartley_spectrum(spectrum * gain), plain, atol=1e-4 * plain.std()
    )


def test_quick_deviates_are_normal_and_independent():
    deviates = np.asarray(quick_normal(jax.random.key(0), (20_001,)))
    assert stats.kstest(deviates, "norm").pvalue > 0.01
    for lag in (1, 2, 3, 4):
        assert abs(np.corrcoef(deviates[lag:], deviates[:-lag])[0, 1]) < 0.03


def one(weights, x):
    return jnp.tanh(x @ weights)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jax.vmap(jax.vmap(f, (None, 0)), (None, 1), 2),
        lambda f: jax.grad(lambda w, x: jax.vmap(jax.vmap(partial(f, w)))(x).sum(), (0, 1)),
        lambda f: lambda w, x: jax.vmap(jax.grad(lambda *a: f(*a).sum()), (None, 0))(w, x[0]),
        lambda f: (
            lambda w, x: jax.vmap(lambda w: jax.vmap(partial(f, w))(x[0]))(x[1, :2, None] * w)
        ),
        lambda f: lambda w, x: jax.hessian(lambda x: jax.vmap(partial(f, w))(x).sum())(x[0]),
    ],
    ids=["nested", "gradient", "each example's gradient", "many weights", "second derivative"],
)
def test_a_layer_that_sees_the_whole_batch_transforms_as_a_plain_one(transform):
    rng = np.random.default_rng(0)
    weights, x = rng.random((1, 3), np.float32), rng.random((2, LEAST, 1), np.float32)
    result = jax.jit(transform(partial(whole_batch, one, one)))(weights, x)
    chex.assert_trees_all_close(result, jax.jit(transform(one))(weights, x), atol=1e-5)


@pytest.mark.parametrize(
    ("platform", "count", "whole"), [("cpu", LEAST, 1), ("cpu", 2, 0), ("cuda", LEAST, 0)]
)
def test_nested_vmaps_are_one_batch_on_a_cpu(platform, count, whole):
    size = partial(whole_batch, lambda _, x: x, lambda _, stack: stack + len(stack), ())
    sizes = as_on(platform, jax.vmap(jax.vmap(size)))(np.zeros((3, count), np.float32))
    assert (sizes == whole * 3 * count).all()


def assert_batch_changes_nothing(read, network, inputs):
    """A program for a GPU reads one example at a time, so it is the plain form."""

    def total(network, inputs):
        return jnp.sin(jax.vmap(read, (None, 0))(network, inputs)).mean()

    network, slopes = (
        jax.tree.map(lambda leaf: leaf + 0.01, network),
        jax.value_and_grad(total, (0, 1)),
    )
    whole, plain = (as_on(platform, slopes)(network, inputs) for platform in ("cpu", "cuda"))
    chex.assert_trees_all_close(whole, plain, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("side", "channels"), [(28, 1), (23, 3)])
def test_lenet_reads_a_stack_as_it_does_one(side, channels):
    what = fj.LeNet(side=side, channels=channels, widths=(4, 6, 16), classes=3, rngs=nnx.Rngs(0))
    foveas = np.random.default_rng(0).random((LEAST, side, side, channels), np.float32)
    assert_batch_changes_nothing(fj.LeNet.__call__, what, foveas)


def test_lenet_has_the_values_of_flaxs_layers():
    what = fj.LeNet(side=20, channels=1, widths=(4, 6, 16), classes=3, rngs=nnx.Rngs(0))
    what = jax.tree.map(lambda leaf: leaf + 0.01, what)
    fovea = np.random.default_rng(0).random((20, 20, 1), np.float32)
    x = centred(fovea)
    for conv in (what.conv1, what.conv2):
        x = nnx.max_pool(jax.nn.relu(conv(x)), (2, 2), (2, 2))
    np.testing.assert_allclose(
        what(fovea), what.output(nnx.relu(what.hidden(x.ravel()))), atol=1e-5
    )


def test_lenet_counts_a_tie_once():
    what = fj.LeNet(side=16, channels=1, widths=(4, 6, 16), classes=3, rngs=nnx.Rngs(0))
    flat = np.full((LEAST, 16, 16, 1), 0.8, np.float32)
    assert_batch_changes_nothing(lambda what, x: what(jax.lax.stop_gradient(x)), what, flat)


@pytest.mark.parametrize(("invariant", "periphery"), [(True, False), (False, True)])
def test_retinotopic_net_describes_a_stack_as_it_does_one(invariant, periphery):
    sizes = {"patch": (16, 16), "channels": 1, "widths": (4, 6, 8), "depth": 1, "classes": 3}
    network = RetinotopicNet(**sizes, invariant=invariant, periphery=periphery, rngs=nnx.Rngs(0))
    early = np.random.default_rng(0).random((LEAST, 16, 16, 4), np.float32)
    assert_batch_changes_nothing(RetinotopicNet.describe, network, early)


@pytest.mark.parametrize("name", ["paper", "retinotopic-mnist"])
def test_other_types_meshes_and_symbolic_batches_still_lower(name):
    agent = fj.load_model(name).agent
    network, shape = (agent.what, (28, 28, 1)) if name == "paper" else (agent.network, (64, 32, 1))

    @jax.jit
    @partial(jax.vmap, in_axes=(None, 0))
    def read(network, x):
        return network(x) if name == "paper" else network.describe(network.early(x))

    x = np.zeros((2 * LEAST, *shape), np.float32)
    brief, brief_x = jax.tree.map(lambda leaf: np.asarray(leaf, jnp.bfloat16), (network, x))
    assert read.lower(brief, brief_x).out_info.dtype == jnp.bfloat16
    assert read.lower(brief, x).out_info.dtype == jnp.float32
    any_batch = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("n"), *shape), np.float32)
    assert (
        str(jax.export.export(jax.jit(partial(read, network)))(any_batch).out_avals[0].shape[0])
        == "n"
    )
    mesh = jax.make_mesh((1,), ("rows",), axis_types=(jax.sharding.AxisType.Explicit,))
    with jax.set_mesh(mesh):
        assert read.lower(network, jax.device_put(x, jax.P("rows"))).out_info.shape[0] == len(x)
