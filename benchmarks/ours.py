"""This library's side of each comparison. Each function takes a batch size and returns the work."""

import functools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
import timing
from timing import Ways, Work

import fovea_jax as fj
from fovea_jax.cli.common import with_test_settings
from fovea_jax.models.paper.training import where_context, where_loss
from fovea_jax.models.retinotopic.training import retinotopic_loss

fj.keep_freed_memory()
KEY = jax.random.key(0)
seconds = partial(timing.seconds, wait=jax.block_until_ready)


@functools.cache
def _model(name: str) -> fj.Model:
    """On a GPU both sides multiply in TF32, as JAX does by default under a user's own `jit`."""
    precision = None if jax.default_backend() == "cpu" else "tensorfloat32"
    return with_test_settings(fj.load_model(name), {"precision": precision})


def ways(make: Callable[[int], Work], batches: Sequence[int], eager: bool) -> Ways:
    """Each batch size, compiled."""
    found = {}
    for batch in batches:
        work, facts = make(batch), {}
        jax.block_until_ready(work())
        if memory := jax.local_devices()[0].memory_stats():
            facts["megabytes"] = memory["peak_bytes_in_use"] / 2**20
        found[f"{batch}"] = partial(timing.rate, work, batch, jax.block_until_ready), facts
    return found


@functools.cache
def _displays() -> fj.ClutterDisplays:
    return jax.device_put(fj.ClutterDisplays(fj.load_dataset("sample"), contrast=0.7))


def _batched(function: Callable[..., Any], shared: Any, *each: Any) -> Work:
    """`function(shared, *one_of_each)`, jitted and vmapped."""
    return partial(jax.jit(jax.vmap(function, (None, *[0] * len(each)))), shared, *each)


def display(batch: int) -> Work:
    """Fresh displays."""
    return _batched(fj.ClutterDisplays.draw, _displays(), jax.random.split(KEY, batch))


def images(count: int) -> np.ndarray:
    """A stack of displays."""
    some = np.asarray(display(min(count, 256))().image)
    return np.resize(some, (count, *some.shape[1:]))


def _gazes(batch: int) -> jax.Array:
    return jax.random.uniform(KEY, (batch, 2), minval=32, maxval=96)


def glimpse(batch: int) -> Work:
    """One look at each of some prepared scenes."""
    retina = fj.build_retina()
    scenes = _batched(fj.Retina.prepare, retina, images(batch))()
    return _batched(fj.Retina.look, retina, scenes, _gazes(batch))


def first_glimpse(side: int, grid: tuple[int, int, int], batch: int) -> Work:
    """The pyramid, and one look. `grid` is the retina's rings, azimuths and orientations."""
    config = fj.RetinaConfig(**dict(zip(("rings", "azimuths", "orientations"), grid, strict=True)))
    stack = jax.random.uniform(KEY, (batch, side, side, 1))

    def look(retina: fj.Retina, image: Any, gaze: Any) -> fj.Glimpse:
        return retina.look(retina.prepare(image), gaze)

    return _batched(look, fj.build_retina(config), stack, _gazes(batch) * side / 128)


def _search(model: fj.Model, saccades: int, stack: Any) -> Work:
    """`search` under the caller's own jit and vmap."""

    def one(model: fj.Model, image: Any) -> Any:
        trace = fj.search(KEY, model.sensor, model.agent, image, saccades=saccades)
        return trace.gaze, trace.decision.probabilities

    return _batched(one, model, jax.device_put(stack))


def paper_search(batch: int) -> Work:
    """Three saccades."""
    return _search(_model("paper"), 3, images(batch))


def search_images(name: str, saccades: int | None, count: int) -> Work:
    """NumPy pictures to results."""
    return partial(fj.search_images, _model(name), images(count), saccades=saccades, target_size=28)


def evaluate(count: int) -> Work:
    """Three-saccade trials on fresh displays."""
    return lambda: list(fj.run_trials(KEY, _model("paper"), _displays(), trials=count, saccades=3))


def _steps(network: Any, loss: Any, context: Any, batch: int) -> Work:
    """The step that `fit` repeats."""
    config = fj.StageConfig(steps=10**6, batch=batch, optimiser="adam")
    step = jax.jit(partial(fj.train_step, loss=loss, config=config), donate_argnums=1)
    state = fj.start_training(network, config)

    def work() -> Any:
        nonlocal state
        state, metrics = step(KEY, state, 0, network, context)
        return metrics

    return work


def train_what(batch: int) -> Work:
    """A step on ready patches, as the baseline's is."""

    def loss(key: Any, what: Any, data: fj.Dataset, progress: Any) -> dict[str, Any]:
        item = jax.random.randint(key, (), 0, len(data.labels))
        logits = what(data.images[item] / 255)
        return {"loss": optax.softmax_cross_entropy_with_integer_labels(logits, data.labels[item])}

    return _steps(_model("paper").agent.what, loss, _displays().data, batch)


def train_where(batch: int) -> Work:
    """A step with its displays and retina."""
    model = _model("paper")
    context = where_context(_displays(), model.sensor, model.agent.accuracy_map)
    return _steps(model.agent.where, where_loss, context, batch)


def train_retinotopic(batch: int) -> Work:
    """A four-saccade step, with its pictures and pyramids."""
    model = _model("retinotopic-mnist")
    source = fj.PlacedPictures(_displays().data, model.config.placement)
    config = fj.override(model.config, {"later_gradients": True})  # As the peer's has.
    loss = partial(retinotopic_loss, config=config, saccades=4)
    return _steps(model.agent.network, loss, source, batch)


def classify(batch: int) -> Work:
    """RetinotopicNet's four saccades."""
    return _search(_model("retinotopic-mnist"), 4, jax.random.uniform(KEY, (batch, 36, 36, 1)))


def log_polar(shape: tuple[int, int, int], angles: int, radii: int, batch: int) -> Work:
    """Bilinear patches of images of that shape."""
    grid = fj.LogPolarConfig(angles=angles, radii=radii, max_radius=64, antialias=False)
    stack = jax.random.uniform(KEY, (batch, *shape))
    return _batched(lambda _, image, at: fj.log_polar(image, at, grid), None, stack, _gazes(batch))


def searcher(name: str, count: int) -> Work:
    """Whole searches for a grating, until the searcher is 90% sure."""
    task = fj.GratingDisplays(noise=0.2, d_prime=4.0)
    model, marks = fj.with_visibility(_model(name).with_confidence(0.9), task)
    return lambda: list(fj.run_trials(KEY, model, marks, trials=count, most_saccades=100))


def foveate(shape: tuple[int, int, int], batch: int) -> Work:
    """One picture, pyramid and all."""
    return partial(fj.foveate, jax.random.uniform(KEY, shape), np.float32([700, 400]))


def multimatch(count: int) -> Work:
    """Pairs of scanpaths."""
    return partial(fj.multimatch, *timing.scanpath_pairs(count), (1024, 768))
