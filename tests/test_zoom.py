"""Looks at a zoom, and a memory that holds sizes, fed evidence by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

import fovea_jax as fj
from fovea_jax.models.belief.octaves import plan_octaves
from fovea_jax.models.belief.prospects import zoom_for
from fovea_jax.models.belief.sizes import BEST, CLOSE
from fovea_jax.models.belief.views import LogPolarView
from fovea_jax.packing import side_by_side
from fovea_jax.resampling import LOBES, lanczos, resampling_matrix
from fovea_jax.sensors.retina import plain_features

KEY = jax.random.key(0)
VIEW = LogPolarView(fj.RetinaConfig(), 28)
MEMORY = fj.MapMemory(fj.MemoryConfig(), classes=10, fovea=28, zooms=True)
SENSORS = {
    "retina": lambda: fj.build_retina(fill=0.0, zooms=True),
    "uniform": lambda: fj.UniformSensor(fill=0.0, zooms=True),
}
update, read = jax.jit(fj.MapMemory.update), jax.jit(fj.MapMemory.read)


@jax.jit
def look(sensor, image, gaze, zoom=None):
    return sensor.look(sensor.prepare(image), gaze, zoom)


def blobs(side, scale=1.0, shift=(0, 0)):
    """Smooth spots about the picture's middle, `scale` times as large."""
    rng = np.random.default_rng(0)
    y, x = (np.indices((side, side)) - side // 2) / scale
    spots = zip(*rng.uniform(-22, 22, (2, 25)), rng.uniform(2, 4, 25), strict=True)
    x, y = x - shift[0], y - shift[1]
    image = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * r**2)) for a, b, r in spots)
    return image[..., None].astype(np.float32) / 4


def relative_error(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


def test_the_resampling_matrix_holds_the_lanczos_kernel():
    places = np.linspace(10, 20, 37)
    exact = lanczos((places[:, None] - np.arange(30)) / 1.5, LOBES) / 1.5
    np.testing.assert_allclose(resampling_matrix(jnp.float32(places), 30, 1.5), exact, atol=5e-5)


def test_rectangles_laid_side_by_side_never_overlap():
    sizes = np.array([(50, 9), (25, 5), (13, 3), (7, 12), (4, 1)])
    corners, (width, height) = side_by_side(sizes)
    cover = np.zeros((height, width))
    for (x, y), (across, down) in zip(corners, sizes, strict=True):
        cover[y : y + down, x : x + across] += 1
    assert (cover.max(), cover.sum()) == (1, sizes.prod(1).sum())


@pytest.mark.parametrize("name", SENSORS)
def test_a_look_at_a_zoom_is_a_plain_look_at_a_smaller_picture(name):
    sensor, gaze = SENSORS[name](), jnp.full(2, 200.0)
    plain = look(sensor, blobs(400), gaze)
    for zoom in (0.8, 1.0, 1.5, 2.0, 5.3):
        zoomed = look(sensor, blobs(400, zoom), gaze, zoom)
        assert relative_error(zoomed.fovea, plain.fovea) < 0.01
        assert relative_error(zoomed.features, plain.features) < 0.02


def test_at_zoom_one_the_tables_agree_with_the_plain_form_at_borders_too():
    sensor, image = SENSORS["retina"](), np.random.default_rng(0).random((400, 400, 1), np.float32)
    for gaze in jnp.float32([(0, 0), (399, 3), (123, 398), (-40, 500)]):
        plain, zoomed = look(sensor, image, gaze), look(sensor, image, gaze, 1.0)
        np.testing.assert_allclose(zoomed.fovea, plain.fovea, atol=1e-3)
        assert relative_error(zoomed.features + 1e-3, plain.features + 1e-3) < 0.01


def test_the_folded_retina_agrees_with_the_plain_one():
    config = fj.RetinaConfig(rings=5, azimuths=7, orientations=3, inner_radius=4, ratio=1.6)
    retina, gaze = fj.build_retina(config), jnp.array([20.0, 31.0])
    image = np.random.default_rng(0).random((50, 60, 3), np.float32)
    plain = jax.jit(lambda image: plain_features(config, retina.prepare(image), gaze))(image)
    assert relative_error(look(retina, image, gaze).features, plain) < 1e-4


@pytest.mark.parametrize("name", SENSORS)
@pytest.mark.parametrize("zoom", [None, 1.0])
def test_the_gradient_with_respect_to_gaze_is_that_of_a_moving_picture(name, zoom):
    sensor, gaze, step = SENSORS[name](), jnp.full(2, 200.0), np.array([0.06, -0.08])
    moved = jax.jvp(
        lambda gaze: look(sensor, blobs(400), gaze, zoom), (gaze,), (jnp.float32(step),)
    )
    ahead, behind = (look(sensor, blobs(400, shift=s), gaze, zoom) for s in (-step, step))
    for part in ("fovea", "features"):
        expected = (getattr(ahead, part) - getattr(behind, part)) / 2
        assert relative_error(getattr(moved[1], part), expected) < 0.1


def test_a_sensor_built_without_zoom_refuses_one():
    with pytest.raises(fj.FoveaError, match="zooms=True"):
        look(fj.UniformSensor(), blobs(64), jnp.zeros(2), 2.0)


def test_a_lesion_grows_with_the_zoom():
    sensor = fj.scotoma(SENSORS["uniform"](), radius=6)
    fovea = look(sensor, np.ones((128, 128, 1), np.float32), jnp.full(2, 64.0), 3.0).fovea
    assert ndimage.binary_fill_holes(fovea[..., 0] < 0.5).sum() == pytest.approx(
        np.pi * 36, rel=0.1
    )


def evidence(gaze, zoom, peak=None, label=None, size=None, presence=16.0):
    """Where sees a `peak` (x, y, size), and What a target of that label and size, or nothing."""
    offsets = VIEW.places()[0]
    ratios, sizes = np.full(offsets.shape[:2], -9.0), np.zeros(offsets.shape[:2])
    if peak:
        squared = ((offsets - np.subtract(peak[:2], gaze) / zoom) ** 2).sum(-1)
        ratios, sizes = np.maximum(ratios, 12 - squared / 18), sizes + np.log2(peak[2] / 28 / zoom)
    log_size = jnp.float32(np.log2(size / 28 / zoom) if size else 0)
    reading = fj.Reading(
        9.0 * jax.nn.one_hot(-1 if label is None else label, 10),
        jnp.float32(-10 if label is None else presence),
        jnp.zeros(2),
        log_size,
        log_size + jnp.log2(jnp.array([0.5, 1 / 1.4])),
    )
    arrays = jnp.float32(ratios), VIEW, jnp.float32(sizes), jnp.float32(zoom)
    return fj.Evidence(jnp.float32(gaze), reading, *arrays)


def target(gaze, zoom, label, size, **options):
    return evidence(gaze, zoom, (*gaze, size), label, size, **options)


def belief_after(*looks, memory=MEMORY, **task):
    state = memory.init(fj.Task.of(np.zeros((400, 600, 1)), **task))
    for one in looks:
        state = update(memory, state, one)
    return read(memory, state)


def saccade(belief):
    gaze, _ = fj.expected_gain(KEY, belief)
    return np.asarray(gaze), float(zoom_for(gaze, belief.prospects))


def test_the_search_goes_from_coarse_to_fine_and_ends_in_no_target():
    state, gaze, zooms = MEMORY.init(fj.Task.of(np.zeros((400, 600, 1)))), (300, 200), [1.0]
    while len(zooms) < 100:
        state = update(MEMORY, state, evidence(gaze, zooms[-1]))
        if fj.Confident(0.98)(belief := read(MEMORY, state)):
            break
        gaze, zoom = saccade(belief)
        zooms.append(zoom)
    assert min(zooms[1:4]) >= 4
    assert set(np.round(zooms, 3)) == {1, 2, 4, 8, 16, 32}
    assert belief.presence < 0.02


def test_a_saccade_takes_its_zoom_from_the_size_that_where_saw():
    gaze, zoom = saccade(belief_after(evidence((300, 200), 4, (420, 130, 90))))
    np.testing.assert_allclose(gaze, (420, 130), atol=6)
    assert zoom == pytest.approx(4)
    assert 4.2 < saccade(belief_after(evidence((300, 200), 4, (420, 130, 150))))[1] < 5


@pytest.mark.parametrize(("presence", "sureness", "size"), [(16.0, 0.25, CLOSE), (6.5, 1.0, BEST)])
def test_a_second_look_closes_in_for_the_class_and_steps_back_for_presence(
    presence, sureness, size
):
    unsure = target((100, 100), 2, 3, 60, presence=presence)
    unsure = unsure.replace(
        reading=unsure.reading._replace(logits=sureness * unsure.reading.logits)
    )
    gaze, zoom = saccade(belief_after(unsure))
    np.testing.assert_allclose(gaze, (100, 100), atol=6)
    assert np.log2(60 / 28 / zoom) == pytest.approx(size, abs=0.01)


def test_a_target_seen_at_two_zooms_is_reported_once_with_its_box():
    reports = belief_after(
        target((100, 90), 2, 3, 56), target((101, 90), 3, 3, 56), many=True
    ).reports
    (row,) = np.flatnonzero(reports.labels >= 0)
    np.testing.assert_allclose(reports.extents[row], (28, 40), rtol=0.01)


def test_the_digits_of_a_number_stay_apart():
    looks = [target((100 + 10 * place, 90), 1, place, 21) for place in range(3)]
    labels = belief_after(*looks, many=True).reports.labels
    np.testing.assert_array_equal(labels[labels >= 0], [0, 1, 2])


def test_a_digit_explains_away_the_part_that_looked_like_another():
    hole, whole = target((200, 170), 2, 0, 50, presence=9.0), target((200, 190), 5, 9, 140)
    assert belief_after(hole).probabilities.argmax() == 0
    for looks in ([hole, whole], [whole, hole]):
        labels = belief_after(*looks, many=True).reports.labels
        np.testing.assert_array_equal(labels[labels >= 0], [9])
        assert belief_after(*looks, cue=0).presence <= 0.5


@pytest.mark.parametrize("presence", [-3.0, 7.0, 10.0, 16.0])
def test_the_default_answer_the_cued_one_and_the_reports_agree(presence):
    looks = [target((80 * k, 90), 1, k, 24, presence=presence - k / 4) for k in range(1, 7)]
    default, reports = belief_after(*looks), belief_after(*looks, many=True).reports
    assert (default.presence > 0.5) == (reports.labels >= 0).any()
    if default.presence > 0.5:
        best = np.where(reports.labels >= 0, reports.confidences, 0).argmax()
        label, confidence = int(reports.labels[best]), float(reports.confidences[best])
        assert default.probabilities.argmax() == label
        assert default.presence * default.probabilities.max() == pytest.approx(confidence, abs=1e-4)
        assert belief_after(*looks, cue=label).presence == pytest.approx(confidence, abs=1e-4)


def test_a_target_that_later_looks_do_not_confirm_is_dropped():
    phantom, beside = target((100, 90), 1, 8, 21, presence=10.0), target((100, 90), 1, 3, 21)
    beside = beside.replace(reading=beside.reading._replace(offset=jnp.array([11.0, 0.0])))
    assert 8 in belief_after(phantom, many=True).reports.labels
    assert 8 not in belief_after(phantom, *[beside] * 8, many=True).reports.labels


def test_an_eye_that_cannot_zoom_searches_only_the_first_octave():
    belief = belief_after(evidence((300, 200), 1).replace(zoom=None))
    assert belief.prospects.zooms[belief.prospects.gains > 1e-6].max() < 1.5


@pytest.mark.parametrize(
    ("size", "zooms"),
    [(None, [1, 2, 4, 8]), (28, [1]), (70, [2.5]), ((20, 100), [9 / 7, 18 / 7, 36 / 7])],
)
def test_a_known_size_narrows_the_octaves(size, zooms):
    task = fj.Task.of(np.zeros((128, 128, 1)), target_size=size)
    np.testing.assert_allclose(plan_octaves(task, 28, zooms=True).zooms, zooms)


@pytest.mark.slow
def test_grad_and_vmap_reach_the_settings_of_a_memory_and_a_stopping_rule():
    seen = target((100, 90), 1, 3, 24, presence=10.0)
    slopes = jax.grad(lambda memory: belief_after(seen, memory=memory).presence)(MEMORY).config
    assert slopes.bias > 0
    assert slopes.what_gain == pytest.approx(10 * float(slopes.bias), rel=1e-3)
    belief = belief_after(target((100, 90), 1, 3, 24, presence=12.0))
    stops = jax.vmap(lambda rule: rule(belief))(fj.Confident(jnp.array([0.01, 0.9999])))
    np.testing.assert_array_equal(stops, [True, False])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": (65, 10)}, "within"),
        ({"size": (0, 10)}, "within"),
        ({"cue": -2}, "cue"),
        ({"cue": "7"}, "cue"),
        ({"cue": 10}, "0 to 9"),
        ({"target_size": 0}, "target size"),
        ({"target_size": (60, 30)}, "smaller first"),
        ({"target_size": float("nan")}, "target size"),
    ],
)
def test_an_impossible_task_is_refused(options, cause):
    with pytest.raises(fj.FoveaError, match=cause):
        MEMORY.init(fj.Task.of(np.zeros((64, 64, 1)), **options))


@pytest.mark.parametrize(
    ("shape", "saccades", "cause"),
    [((64, 64, 1), -1, "saccades"), ((64, 64, 3), 1, "channels=1"), ((2, 64, 64, 1), 1, "shape")],
)
def test_an_impossible_search_is_refused(belief, shape, saccades, cause):
    with pytest.raises(fj.FoveaError, match=cause):
        fj.search(KEY, belief.sensor, belief.agent, np.zeros(shape), saccades=saccades)
