import chex
import jax
import numpy as np
import pytest
from flax import nnx
from scipy.signal import correlate

import fovea_jax as fj
from fovea_jax.networks.layers import centred
from fovea_jax.networks.winograd import convolve


@pytest.mark.parametrize(
    ("shape", "side"), [((12, 12), 5), ((8, 12), 5), ((10, 6), 3), ((9, 12), 5)]
)
def test_convolution_by_tiles_agrees_with_scipy(shape, side):
    rng = np.random.default_rng(0)
    x, kernel = rng.random((*shape, 3), np.float32), rng.normal(size=(side, side, 3, 2))
    expected = np.concatenate([correlate(x, kernel[..., n], "valid") for n in range(2)], -1)
    with jax.default_matmul_precision("float32"):
        np.testing.assert_allclose(convolve(x, kernel.astype(np.float32)), expected, atol=1e-4)


def test_lenet_has_the_values_and_gradients_of_the_plain_layers_even_with_ties():
    def plain(what, fovea):
        x = centred(fovea)
        for conv in (what.conv1, what.conv2):
            x = jax.nn.relu(nnx.max_pool(conv(x), (2, 2), (2, 2)))
        return what.output(jax.nn.relu(what.hidden(x.ravel())))

    what = fj.LeNet(side=28, channels=1, widths=(4, 6, 16), classes=3, rngs=nnx.Rngs(0))
    what = jax.tree.map(lambda leaf: leaf + 0.01, what)
    fovea = np.random.default_rng(0).random((28, 28, 1), np.float32)
    fovea[:10] = 0.8

    def slopes(read):
        return jax.jit(jax.value_and_grad(lambda what: (read(what, fovea) ** 2).sum()))(what)

    with jax.default_matmul_precision("float32"):
        chex.assert_trees_all_close(slopes(fj.LeNet.__call__), slopes(plain), rtol=1e-3, atol=1e-3)
