"""No accelerator is needed: programs are lowered for one, then inspected or run on the CPU."""

from dataclasses import replace
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import skimage.data
from lowered import ACCELERATORS, as_on, cpu_forms
from PIL import Image
from tiny_networks import tiny_dinov2, tiny_resnet

import fovea_jax as fj
from fovea_jax.data.photos import Photos
from fovea_jax.dense import interpolate, merge_windows, sum_in_cells
from fovea_jax.evaluation.batches import run_batch
from fovea_jax.evaluation.outcomes import Request, Trials
from fovea_jax.layers.batching import LEAST
from fovea_jax.models.belief.views import LogPolarView
from fovea_jax.models.model import abstract_weights, assemble
from fovea_jax.sensors.pyramid import build_scene
from fovea_jax.sensors.windows import read_fovea
from fovea_jax.stimuli.fast_noise import quick_normal
from fovea_jax.stimuli.registry import task_named
from fovea_jax.storage.models import shipped_models

KEY, RNG, BATCH = jax.random.key(0), np.random.default_rng(0), LEAST
VIEW = LogPolarView(fj.RetinaConfig(), 28)
# To save time, these stages are left out. The loss of a later one contains theirs.
CONTAINED = {"belief": ("what", "where", "borders"), "retinotopic": ("greedy",)}
IMAGE = RNG.random((20, 30, 3), np.float32)
# Many of these lie near a border, or beyond it.
PLACES = RNG.uniform(-12, 40, (BATCH, 2)).astype(np.float32)
PHOTOS = Photos(
    RNG.integers(256, size=(20 * 30 + 5 * 4, 3), dtype=np.uint8),
    starts=np.array([0, 20 * 30]),
    sizes=np.array([[30, 20], [5, 4]]),
)


def with_slopes(function):
    """The values, and their gradient with respect to the place."""

    def values_and_slopes(place):
        values, pull_back = jax.vjp(partial(function, IMAGE), place)
        return values, pull_back(jnp.cos(values))

    return values_and_slopes


def noise(place):
    return quick_normal(jax.random.fold_in(KEY, place[0].astype(int)), (90, 91))


def fovea(place):
    return read_fovea(build_scene(IMAGE, depth=1, fill=0.5), place, side=24)


def window(place):
    return merge_windows(jnp.maximum, IMAGE, IMAGE[:7, :5] - 0.2, place.astype(int))


def cells(place):
    columns, rows = (place[:, None] * np.arange(600)).astype(int) % 9
    return sum_in_cells(jnp.asarray(IMAGE[..., 0].ravel()), rows, columns, 9)


def crop(place):
    return PHOTOS.crop((place[0] > 14).astype(int), place.astype(int), width=18, height=15)


def warp(image, place):
    x, y = place[:, None] + jnp.linspace(-9, 9, 300)
    modes = ("constant", "nearest")
    return jnp.stack([interpolate(image[..., 0], x, y, outside=mode) for mode in modes])


def log_polar(image, place):
    return fj.log_polar(image, place, fj.LogPolarConfig(angles=24, radii=12, max_radius=9))


@pytest.mark.parametrize(
    ("function", "tolerance"),
    [
        (noise, 1e-4),
        (fovea, 0),
        (window, 0),
        (cells, 1e-3),
        (crop, 0),
        pytest.param(with_slopes(warp), 1e-4, id="warp", marks=pytest.mark.slow),
        pytest.param(with_slopes(log_polar), 1e-4, id="log-polar", marks=pytest.mark.slow),
    ],
)
def test_a_dense_form_gives_the_numbers_of_the_form_that_it_replaces(function, tolerance):
    batched = jax.jit(jax.vmap(function))
    assert cpu_forms(batched.trace(PLACES), "cpu", batch=BATCH)
    assert not cpu_forms(batched.trace(PLACES), "tpu", batch=BATCH)
    dense = as_on("tpu", batched)(PLACES)
    chex.assert_trees_all_close(dense, batched(PLACES), atol=tolerance, rtol=0)


def test_lenet_keeps_its_convolutions_in_a_program_exported_from_a_cpu(paper):
    read = jax.jit(jax.vmap(fj.LeNet.__call__, (None, 0)))
    traced = read.trace(paper.agent.what, np.zeros((BATCH, 28, 28, 1), np.float32))
    assert cpu_forms(traced, "cpu", batch=BATCH)
    for platform in ACCELERATORS:
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert text.count("stablehlo.convolution") == 2


def evidence(gaze, log_ratios, zoom=None):
    """Of a look at which What reads nothing."""
    nothing = fj.Reading(jnp.zeros(10), jnp.float32(-10), jnp.zeros(2))
    return fj.Evidence(gaze, nothing, log_ratios, VIEW, zoom=zoom)


def test_places_stay_exact_when_products_are_rounded_to_bfloat16(monkeypatch):
    memory, target = fj.MapMemory(fj.MemoryConfig(), 10, 28), np.float32([4031.3, 81.7])

    def best_place(target):
        state = memory.init(fj.Task.of(np.zeros((128, 4096, 1))))
        gaze = jnp.float32([3990, 60])
        peak = 9 - ((VIEW.places()[0] + gaze - target) ** 2).sum(-1) / 18
        state = memory.update(state, evidence(gaze, jnp.maximum(peak, -7)))
        prospects = memory.read(state).prospects
        return prospects.positions[prospects.gains.argmax()]

    def product(*factors, bind=jax.lax.dot_general_p.bind, **options):
        """A CPU ignores the request for a low precision, so round the factors as a TPU would."""
        if options["precision"] == jax.lax.DotAlgorithmPreset.BF16_BF16_F32:
            factors = [jax.lax.reduce_precision(x, 8, mantissa_bits=7) for x in factors]
            options["precision"] = None
        return bind(*factors, **options)

    exact = jax.jit(best_place)(target)
    monkeypatch.setattr(jax.lax.dot_general_p, "bind", product)
    with jax.default_matmul_precision("BF16_BF16_F32"):
        assert jnp.matmul(target, np.eye(2))[0] == 4032
        rounded = jax.jit(best_place)(target)
    np.testing.assert_allclose(exact, target, atol=1)
    np.testing.assert_allclose(rounded, exact, atol=1e-3, rtol=0)


@pytest.mark.slow
def test_the_dense_maps_of_every_octave_hold_the_same_numbers():
    memory = fj.MapMemory(fj.MemoryConfig(), 10, 28, zooms=True)
    ratios = np.random.default_rng(0).normal(0, 2, VIEW.places()[0].shape[:2]).astype(np.float32)

    @jax.jit
    @jax.vmap
    def places_after_two_looks(gaze):
        def look(state, zoom):
            return memory.update(state, evidence(gaze, ratios, zoom)), None

        state = memory.init(fj.Task.of(np.zeros((200, 300, 1))))
        return jax.lax.scan(look, state, jnp.float32([1, 2.2]))[0].places

    gazes = 5 * abs(PLACES)
    dense, usual = as_on("tpu", places_after_two_looks)(gazes), places_after_two_looks(gazes)
    chex.assert_trees_all_close(dense, usual, rtol=1e-3, atol=1e-4)


def assert_suits_accelerators(traced, name):
    for platform in ACCELERATORS:
        faults = cpu_forms(traced, platform, batch=BATCH)
        assert not faults, "\n".join([f"{name}, for {platform}:", *faults])


class Lowering(fj.Trainer):
    """Lowers a step of each stage, and trains nothing."""

    def fit(self, name, network, loss, context, config, **options):
        if config.steps and name not in CONTAINED.get(self.spec.config.agent, ()):
            config = replace(config, batch=BATCH)
            state = jax.eval_shape(partial(fj.start_training, config=config), network)
            step = jax.jit(partial(fj.train_step, loss=loss, config=config, **options))
            assert_suits_accelerators(step.trace(KEY, state, 0, network, context), name)
            self.stages_begun.add(name)
        return network


def with_tiny_networks(name, folder):
    """A model that searches by example, with no download, and data to teach it."""
    (folder / "data/targets").mkdir(parents=True)
    for place in ("data", "data/targets"):
        Image.fromarray(skimage.data.coffee()).save(folder / place / "coffee.png")
    (folder / "data/looks.csv").write_text("image,x,y\ncoffee.png,9,9\ncoffee.png,99,99\n")
    changes = {
        "what": str(tiny_dinov2(folder / "what")),
        "backbone": str(tiny_resnet(folder / "backbone")),
        "token_width": 32,
        "backbone_widths": (8, 8, 8),
        "data": str(folder / "data"),
    }
    config = fj.override(fj.preset(name), changes | {"windows" if name == "photo" else "folds": 1})
    spec = fj.Spec(config, ("target",), 3)
    weights = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), abstract_weights(spec))
    return assemble(spec, weights)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*shipped_models(), "ideal"])
def test_a_shipped_model_searches_and_trains_with_no_form_for_a_cpu(name, digits, tmp_path):
    if name in ("photo", "human"):
        model = with_tiny_networks(name, tmp_path)
        searcher = model.with_examples(skimage.data.coffee()[:64, :64])
    else:
        model = searcher = fj.load_model(name)
    data = digits.replace(images=digits.images.repeat(model.channels, -1))
    task = model.recipe.own_task(model.config)
    source = task_named(task).source if task else model.recipe.source(data, model.config)
    if name == "ideal":
        searcher, source = fj.with_visibility(model, source)
    trials = Trials(np.arange(BATCH), None)
    how = {"saccades": model.abilities.saccades, "lanes": BATCH}
    assert_suits_accelerators(
        run_batch.trace(KEY, searcher, source, Request(), trials, **how), name
    )
    if name == "ideal":
        return

    # These settings only size what is prepared between the stages.
    less = {setting: 2 for setting in ("sheets", "map_trials") if hasattr(model.config, setting)}
    spec = model.spec._replace(config=fj.override(model.config, less))
    if task or model.recipe.takes_examples:
        data = model.recipe.training_data(spec.config)
    trainer = Lowering(spec, data, lambda: data, from_nothing=False, stages_begun=set())
    model.recipe.train(trainer, model.weights())
    assert trainer.stages_begun
