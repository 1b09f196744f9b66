"""What the `varied` stage shows, and where in it the looks and the readings are taken."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from fovea_jax.data.datasets import DIGITS
from fovea_jax.data.load import Data
from fovea_jax.data.scenes import LabelledPictures
from fovea_jax.geometry import centre
from fovea_jax.models.belief.config import BeliefConfig
from fovea_jax.models.belief.losses import NEVER, READ_DEVIATION
from fovea_jax.models.belief.sources import VariedDisplays, training_sources
from fovea_jax.models.belief.views import View
from fovea_jax.stimuli.base import Display, Source
from fovea_jax.stimuli.rescaled import Rescaled

# Quantiles of the magnification, in octaves. Many displays keep about their own size.
OCTAVES = (-1.8, -1.0, -0.75, -0.55, -0.4, -0.25, -0.05, 0.0, 0.0, 0.0, 0.3, 1.8)
MISSES = (0.5, 1, 1, 2)  # A gaze misses its mark by one of these times the usual deviation.
SPREAD = 0.75  # The power of Where's odds from which many mistakes are drawn.
STAND_IN = -5.0  # The log weight of a lure when a target is wanted, and the other way round.


class Lesson(struct.PyTreeNode):
    """A source, and how many looks and readings are taken of each of its displays."""

    source: Source
    looks: int = struct.field(pytree_node=False)
    targets: int = struct.field(pytree_node=False)
    """Readings near a target."""
    displays: int = struct.field(pytree_node=False, default=1)
    """In each example."""
    lures: int = struct.field(pytree_node=False, default=0)
    """Readings near a letter that is like a digit."""
    mistakes: int = struct.field(pytree_node=False, default=1)
    """Readings, for each look, where Where sees a target and there is none."""
    sifted: int = struct.field(pytree_node=False, default=0)
    """If not 0, the mistakes are those of this many that also fool What the most."""
    from_centre: float = struct.field(pytree_node=False, default=0.1)
    """The share of looks that are a first look."""
    at_marks: float = struct.field(pytree_node=False, default=0.35)
    """The share of the rest that are straight at a target or a lure."""


def _near_marks(
    key: PRNGKeyArray, display: Display, scores: Array, count: int, fovea: int
) -> Array:
    """Gazes that just miss rows of a display, drawn by their log `scores` without replacement.

    Once the rows with any score are used up, the best are taken again. With none, gazes are random.
    """
    row_key, wide_key, miss_key, anywhere_key = jax.random.split(key, 4)
    _, rows = jax.lax.top_k(
        scores + jax.random.gumbel(row_key, scores.shape), min(count, len(scores))
    )
    usable = (scores > NEVER / 2).sum()
    rows = rows[jnp.arange(count) % jnp.clip(usable, 1, len(rows))]
    deviation = READ_DEVIATION * fovea * jax.random.choice(wide_key, jnp.array(MISSES), (count, 1))
    near = display.positions[rows] + deviation * jax.random.normal(miss_key, (count, 2))
    anywhere = jax.random.uniform(anywhere_key, (count, 2)) * display.size
    return jnp.round(jnp.clip(jnp.where(usable > 0, near, anywhere), 0, display.size - 1))


def _mark_scores(display: Display) -> tuple[Array, Array]:
    """Log weights for drawing a target, and for drawing a lure. Each stands in for the other."""
    assert display.frames is not None
    is_target, is_mark = display.labels >= 0, display.frames > 0
    fallback = jnp.where(is_mark, STAND_IN, NEVER)
    return jnp.where(is_target, 0, fallback), jnp.where(is_mark & ~is_target, 0, fallback)


def look_gazes(key: PRNGKeyArray, display: Display, lesson: Lesson, fovea: int) -> Array:
    """Where a lesson's looks are taken."""
    keys, count = jax.random.split(key, 3), lesson.looks
    of_targets, of_lures = _mark_scores(display)
    at_marks = _near_marks(keys[0], display, jnp.maximum(of_targets, of_lures - 1), count, fovea)
    anywhere = jax.random.uniform(keys[1], (count, 2)) * (display.size - 1)
    first, aimed = jax.random.uniform(keys[2], (2, count, 1))
    later = jnp.where(aimed < lesson.at_marks, at_marks, anywhere)
    return jnp.round(jnp.where(first < lesson.from_centre, centre(display.size), later))


def _mistaken_gazes(
    key: PRNGKeyArray, empty_logits: Array, gaze: Array, size: Array, view: View, count: int
) -> Array:
    """Places in the scene, drawn in proportion to Where's false odds."""
    places = gaze + view.places()[0].reshape(-1, 2)
    inside = ((places >= -2) & (places <= size + 1)).all(1)
    odds = jax.nn.softmax(jnp.where(inside, jax.lax.stop_gradient(empty_logits), 2 * NEVER))
    # Many draws should spread over more than the one highest peak.
    odds = odds**SPREAD if count > 2 else odds
    return jnp.round(
        jnp.clip(jax.random.choice(key, places, (count,), p=odds / odds.sum()), 0, size - 1)
    )


def reading_gazes(
    key: PRNGKeyArray,
    display: Display,
    lesson: Lesson,
    looks: tuple[Float[Array, "looks 2"], Float[Array, "looks places"]],
    *,
    view: View,
    fovea: int,
    presence_at: Callable[[Array], Array],
) -> Float[Array, "readings 2"]:
    """Where a lesson's readings are taken, given each look's gaze and logits at empty places."""
    mistake_key, target_key, lure_key = jax.random.split(key, 3)
    (gazes, empty_logits), (of_targets, of_lures) = looks, _mark_scores(display)

    def mistakes(key: PRNGKeyArray, logits: Array, gaze: Array) -> Array:
        count = lesson.sifted or lesson.mistakes
        places = _mistaken_gazes(key, logits, gaze, display.size, view, count)
        if not lesson.sifted:
            return places
        return places[jax.lax.top_k(jax.vmap(presence_at)(places), lesson.mistakes)[1]]

    wrong = jax.vmap(mistakes)(jax.random.split(mistake_key, lesson.looks), empty_logits, gazes)
    chosen = [
        wrong.reshape(-1, 2),
        _near_marks(target_key, display, of_targets, lesson.targets, fovea),
    ]
    if lesson.lures:
        chosen.append(_near_marks(lure_key, display, of_lures, lesson.lures, fovea))
    return jnp.concatenate(chosen)


def varied_lessons(config: BeliefConfig, data: Data) -> tuple[Lesson, ...]:
    """The configured displays as they are and rescaled; and for digits, pages and photographs."""
    own, rectangles = training_sources(config, data, "where", plain=False)
    rescaled = Rescaled(rectangles, jnp.array(OCTAVES), config.fovea)
    as_it_is = own if isinstance(own, VariedDisplays) else Rescaled(own, jnp.zeros(2), config.fovea)
    first = Lesson(as_it_is, looks=2, targets=3, displays=2, from_centre=0.5, at_marks=0.15)
    lessons = first, Lesson(rescaled, looks=1, targets=3, at_marks=0.15)
    if isinstance(data, LabelledPictures) or data.masks is not None or data.classes != DIGITS:
        return first.replace(displays=1), lessons[1].replace(displays=2)
    from fovea_jax.stimuli.pages.displays import make_pages  # It imports SciPy's filters.

    pages = make_pages(
        data,
        sheets=config.sheets,
        fonts=config.fonts,
        photographs=config.photographs,
        seed=config.seed,
    )
    pages = jax.device_put(pages)
    on_paper = Lesson(pages, looks=1, targets=5, lures=1, displays=2)
    on_photographs = Lesson(
        pages.replace(on_photographs=True), looks=1, targets=1, displays=2, mistakes=2, sifted=8
    )
    return *lessons, on_paper, on_photographs
