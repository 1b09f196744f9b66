"""The belief agent's memory, fed evidence by hand."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fovea_jax as fj
from fovea_jax.evaluation.batches import run_batch
from fovea_jax.evaluation.outcomes import Request, Trials
from fovea_jax.models.belief.losses import placement_loss
from fovea_jax.models.belief.networks import Whitening
from fovea_jax.models.belief.views import LogPolarView, SquareView

VIEW = LogPolarView(fj.RetinaConfig(), 28)
MEMORY = fj.MapMemory(fj.MemoryConfig(), classes=10, fovea=28)
KEY = jax.random.key(0)
update, read = jax.jit(MEMORY.update), jax.jit(MEMORY.read)


def evidence(gaze, peaks=(), label=None, offset=(0, 0), logit=9.0):
    """A look in which Where sees `peaks` of (x, y, height), and What sees `label` or nothing."""
    places = VIEW.places()[0] + gaze
    ratios = np.full(places.shape[:2], -7.0)
    for x, y, height in peaks:
        ratios = np.maximum(ratios, height - ((places - (x, y)) ** 2).sum(-1) / 18)
    logits = logit * jax.nn.one_hot(-1 if label is None else label, 10)
    reading = fj.Reading(logits, jnp.float32(-10 if label is None else 12), jnp.float32(offset))
    return fj.Evidence(jnp.float32(gaze), reading, jnp.float32(ratios), VIEW)


def belief_after(*looks, canvas=(128, 128), **task):
    state = MEMORY.init(fj.Task.of(np.zeros((canvas[1], canvas[0], 1)), **task))
    for look in looks:
        state = update(state, look)
    return read(state)


@pytest.mark.parametrize(
    "view", [VIEW, LogPolarView(fj.RetinaConfig(rings=6, azimuths=7), 40), SquareView(9, 3.0)]
)
def test_a_view_locates_its_own_places_and_tiles_its_area(view):
    offsets, area = view.places()
    row, column, visible = view.locate(jnp.asarray(offsets))
    rows, columns = np.indices(offsets.shape[:2])
    np.testing.assert_allclose(row, rows, atol=1e-3)
    np.testing.assert_allclose((column + 0.5) % columns.shape[1], columns + 0.5, atol=1e-3)
    assert visible.all()
    whole = view.reach**2 * (4 if isinstance(view, SquareView) else np.pi)
    assert area.sum() * columns.shape[1] == pytest.approx(whole)


@pytest.mark.parametrize(("canvas", "gaze"), [((128, 128), (64, 64)), ((700, 300), (610, 250))])
def test_it_looks_at_the_strongest_peak_then_at_the_next(canvas, gaze):
    first, second = np.add(gaze, (-30, 17)), np.add(gaze, (12, -25))
    peaks = [(*first, 12), (*second, 10)]
    belief = belief_after(evidence(gaze, peaks), canvas=canvas)
    np.testing.assert_allclose(fj.expected_gain(KEY, belief)[0], first, atol=1.5)
    belief = belief_after(evidence(gaze, peaks), evidence(first, peaks[1:]), canvas=canvas)
    np.testing.assert_allclose(fj.expected_gain(KEY, belief)[0], second, atol=1.5)


def test_local_summaries_agree_with_the_whole_map():
    looks = [evidence((x, y), [(x + 20, y - 9, 5)]) for x, y in [(3, 200), (350, 150), (640, 20)]]
    belief = belief_after(*looks, canvas=(700, 300), size=(671, 253))
    positions, log_probabilities = belief.map
    assert np.exp(log_probabilities)[(positions > np.array([673, 255])).any(-1)].sum() == 0
    peak = positions.reshape(-1, 2)[log_probabilities.argmax()]
    assert min(np.hypot(*(peak - look.gaze - np.array([20, -9]))) for look in looks) < 4
    # Most of the scene is unseen, and the prior odds are even.
    assert 0.45 < belief.presence < 0.55


def test_class_evidence_is_combined_across_looks():
    weak, strong = evidence((40, 50), label=3, logit=2), evidence((41, 50), label=8, logit=6)
    for looks in ([weak, strong], [strong, weak], [strong, evidence((100, 90))]):
        belief = belief_after(*looks)
        assert belief.probabilities.argmax() == 8
        np.testing.assert_allclose(belief.position, (40.5, 50), atol=1)


def test_each_target_is_reported_once():
    looks = [
        evidence((40, 50), [(44, 48, 9)], label=3, offset=(4, -2)),
        evidence((90, 90), [(90, 90, 9)], label=3),
        evidence((45, 47), [(44, 48, 9)], label=3, offset=(-1, 1)),
        evidence((20, 100)),
    ]
    labels, positions, *_ = belief_after(*looks, many=True).reports
    np.testing.assert_array_equal(labels[labels >= 0], [3, 3])
    np.testing.assert_allclose(positions[labels >= 0], [(44, 48), (90, 90)], atol=0.1)


def test_a_cued_search_passes_over_other_classes():
    other = evidence((40, 50), [(40, 50, 12), (70, 80, 12)], label=3)
    belief = belief_after(other, cue=7)
    assert not fj.Confident(0.98)(belief)
    np.testing.assert_allclose(fj.expected_gain(KEY, belief)[0], (70, 80), atol=2)
    belief = belief_after(other, evidence((70, 80), [(70, 80, 12)], label=7), cue=7)
    assert belief.presence > 0.99
    np.testing.assert_allclose(belief.position, (70, 80), atol=0.1)


def test_an_empty_scene_ends_in_no_target():
    belief = belief_after(evidence((30, 30)), canvas=(128, 128), size=(60, 60))
    assert belief.presence < 0.02
    assert fj.Confident(0.98)(belief)


def test_the_placement_loss_is_least_for_a_peak_on_each_target():
    targets = jnp.array([[20.0, -31.0], [-12.0, 5.0], [1e6, 1e6]])

    def loss(*peaks):
        return placement_loss(evidence((0, 0), peaks).log_ratios, targets, VIEW, 28)

    both = loss((20, -31, 9), (-12, 5, 9))
    assert both < loss((20, -31, 9))
    assert both < loss((25, -31, 9), (-12, 5, 9))
    assert both < loss((20, -31, 9), (-12, 5, 9), (30, 30, 9))


def test_an_absent_target_adds_nothing_to_the_loss_however_it_is_compiled():
    ratios, one = evidence((0, 0), [(20, -31, 9)]).log_ratios, jnp.array([[20.0, -31.0]])
    loss = jax.jit(lambda ratios, targets: placement_loss(ratios, targets, VIEW, 28))
    with_absent = jnp.append(one, jnp.full((1, 2), 1e30), 0)
    np.testing.assert_allclose(loss(ratios, with_absent), loss(ratios, one), rtol=1e-5)


@pytest.mark.parametrize("azimuths", [6, 7])
def test_whitening_decorrelates_and_commutes_with_rotation(azimuths):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 2, azimuths, 3)).astype(np.float32)
    x = x + 0.7 * np.roll(x, 1, 2)[..., ::-1] + 0.5 * x[:, ::-1]
    whitening = Whitening(2, azimuths, 3)
    whitening.calibrate(x)
    white = np.asarray(jax.vmap(whitening)(x))
    np.testing.assert_allclose(np.cov(white.reshape(4000, -1).T), np.eye(6 * azimuths), atol=0.2)
    np.testing.assert_allclose(whitening(np.roll(x[0], 2, 1)), np.roll(white[0], 2, 1), atol=1e-4)


@pytest.mark.parametrize(("size", "columns"), [((28.0, 28.0), 256), (None, 416)])
@pytest.mark.slow
def test_a_look_never_copies_the_map_of_a_large_scene(belief, digits, size, columns):
    source = fj.ClutterDisplays(digits, fj.DisplayConfig(width=1024, height=1280, disc=False))
    trials = Trials(np.zeros(1, np.int32), None)
    traced = run_batch.trace(
        KEY, belief, source, Request(target_size=size), trials, saccades=None, lanes=1
    )
    computations = traced.lower().compile().as_text().split("\n\n")
    inner = "".join(text for text in computations if not text.lstrip().startswith("ENTRY"))
    assert f"320,{columns}]" in inner
    assert not re.search(rf"320,{columns}\]\S* copy\(", inner)
