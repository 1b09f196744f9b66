"""The photo agent: its parts on made-up scores, and then whole."""

import csv
import json

import jax
import numpy as np
import pytest
import safetensors.numpy
import skimage.data
from PIL import Image
from tiny_networks import skip_if_offline, tiny_dinov2, tiny_resnet

import fovea_jax as fj
from fovea_jax.cli import main
from fovea_jax.evaluation.pictures import canvas_shape
from fovea_jax.models.belief.evidence import Evidence
from fovea_jax.models.photo.lattice import MOST_TILES, cells_for, tiles_for
from fovea_jax.models.photo.matching import Templates, thing_scores
from fovea_jax.models.photo.memory import PhotoMemory
from fovea_jax.models.photo.where import TILE

CONFIG = fj.preset("photo")
SIZE, MIDDLE = (448, 336), (223.5, 167.5)


def test_tiles_cover_pictures_of_any_shape_and_each_place_counts_once():
    odd = [(1, 1), (8192, 1), (260, 2300), (8192, 8192), (8192, 900), (1792, 1344)]
    sizes = np.vstack([odd, 2 ** np.random.default_rng(0).uniform(3, 13, (200, 2))]).astype(int)
    (tiles, spacings), cells = jax.jit(jax.vmap(lambda s: (tiles_for(s), cells_for(s, 224))))(sizes)
    np.testing.assert_allclose(np.sum(cells.priors, 1), 1, atol=2e-3)
    is_real = np.arange(MOST_TILES) < np.asarray(tiles.used)[:, None]
    reach = np.subtract(tiles.upper, tiles.centres).max(-1) / spacings
    assert np.asarray(reach)[is_real].max() < TILE / 2 + 0.5


def test_the_thing_score_is_the_sum_of_probes_at_their_offsets():
    rng = np.random.default_rng(0)
    features, probes = rng.normal(size=(6, 7, 4)), rng.normal(size=(1, 2, 4))
    scores = jax.jit(thing_scores)(features, Templates(probes, np.array([[[2, -1], [0, 1]]]), None))
    assert scores[0, 3, 1] == pytest.approx(
        features[2, 3] @ probes[0, 0] + features[4, 1] @ probes[0, 1], 1e-4
    )
    assert scores[0, 0, 1] == pytest.approx(features[1, 1] @ probes[0, 1], 1e-4)


@jax.jit
def _look(memory, state, evidence):
    state = memory.update(state, evidence)
    return state, memory.read(state)


def belief_after(*looks, cue=-1, hint=None):
    """Each look is at the middle, and gives kind scores to some (class, rows, columns)."""
    memory = PhotoMemory(np.full(2, 5, np.float32), CONFIG.calibration, 224)
    task = fj.Task.of(np.zeros(SIZE[::-1]), cue=cue, many=True)
    state = jax.jit(PhotoMemory.init)(memory, task)
    where = np.zeros((2, len(state.unread), 6), np.float32)
    if hint is not None:
        where[0, :, 0] = np.linalg.norm(np.subtract(state.cells.positions, hint), axis=1) < 20
    for marks in looks:
        kind = np.zeros((2, 16, 16), np.float32)
        for region, score in marks:
            kind[region] = score
        evidence = Evidence(np.float32(MIDDLE), kind, where, None, zoom=np.float32(1))
        state, belief = _look(memory, state, evidence)
    return jax.device_get(belief)


CAT, OTHER_CAT, DOG = np.s_[0, 2:6, 8:14], np.s_[0, 10:14, 1:5], np.s_[1, 10:14, 9:13]


def reported(belief):
    return sorted(belief.reports.labels[belief.reports.labels >= 0])


def test_a_find_has_the_box_of_its_patches_and_is_reported_once():
    belief = belief_after(*[[(CAT, 1.5), (OTHER_CAT, 1.3), (DOG, 1.3)]] * 2)
    assert reported(belief) == [0, 0, 1]
    np.testing.assert_allclose(belief.position, np.add(MIDDLE, (3 * 14, -4 * 14)), atol=0.01)
    np.testing.assert_allclose(belief.extent, (6 * 14, 4 * 14), atol=0.01)
    assert belief.presence == belief.reports.confidences.max() > 0.9


def test_a_cue_hides_the_other_classes():
    belief = belief_after([(CAT, 1.5), (DOG, 1.3)], cue=1)
    assert (reported(belief), belief.probabilities.tolist()) == ([1], [0, 1])


def test_a_second_look_can_refute_a_find():
    assert belief_after([(CAT, 1.1)]).presence > 0.5 > belief_after([(CAT, 1.1)], []).presence


def test_the_next_look_takes_in_the_unread_place_that_where_favours():
    prospects = belief_after([], hint=(400, 300)).prospects
    assert abs(prospects.positions[prospects.gains.argmax()] - (400, 300)).max() < 112 - 21
    assert belief_after([], hint=MIDDLE).doubt < belief_after([], hint=(400, 300)).doubt


def test_pictures_of_any_size_share_a_few_canvases():
    sensor, sides = fj.scotoma(fj.load_model("photo").sensor, radius=1), (1, 300, 700, 1500, 2048)
    canvases = {canvas_shape(np.empty((a, b, 0)), sensor) for a in sides for b in sides}
    assert canvases == {(1024, 1024), (2048, 2048)}
    assert canvas_shape(np.empty((3000, 4000, 0)), sensor) == (3072, 4096)


def test_examples_and_models_must_suit_each_other():
    picture = skimage.data.camera()[:64, :64]
    with pytest.raises(fj.FoveaError, match="--example PATH"):
        fj.search_images(fj.load_model("photo"), picture)
    with pytest.raises(fj.FoveaError, match="cannot search by example"):
        fj.search_images(fj.load_model("paper"), picture, examples=[picture])
    with pytest.raises(fj.FoveaError, match="folder of photographs"):
        fj.train(CONFIG)


@pytest.fixture(scope="module")
def tiny_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photo")
    (folder / "photos").mkdir()
    for name in ("coffee", "camera"):
        Image.fromarray(getattr(skimage.data, name)()).save(folder / f"photos/{name}.png")
    networks = {
        "what": str(tiny_dinov2(folder / "what")),
        "backbone": str(tiny_resnet(folder / "net")),
    }
    shapes = {"token_width": 32, "backbone_widths": (8, 8, 8), "where_width": 16, "start_from": ""}
    lessons = {"data": str(folder / "photos"), "windows": 16, "where.steps": 100, "where.batch": 1}
    fj.train(fj.override(CONFIG, networks | shapes | lessons), folder / "run")
    return folder / "run"


@pytest.mark.slow
def test_training_lowers_the_loss_and_keeps_no_pretrained_weights(tiny_run):
    rows = (tiny_run / "metrics-where.jsonl").read_text().splitlines()
    losses = [json.loads(row)["loss"] for row in rows]
    assert losses[-1] < losses[0]
    names = safetensors.numpy.load_file(tiny_run / "model.safetensors")
    assert {name.split("/")[0] for name in names} == {"head", "means"}


@pytest.mark.slow
def test_it_keeps_the_contract_inside_the_wrappers(tiny_run):
    model = fj.with_control(fj.load_model(tiny_run), "no-memory")
    model = model.replace(
        sensor=fj.scotoma(model.sensor, radius=9), agent=fj.with_motor_noise(model.agent)
    )
    model = model.with_examples(skimage.data.coffee())
    assert fj.check_agent(model.agent, model.sensor, channels=3) is None


@pytest.mark.slow
def test_the_command_finds_a_cup_and_says_where_there_is_none(tmp_path, monkeypatch):
    skip_if_offline()
    monkeypatch.chdir(tmp_path)
    coffee = Image.fromarray(skimage.data.coffee())
    coffee.crop((170, 15, 412, 305)).save("cup.png")
    coffee.transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((450, 300)).save("a.png")
    Image.fromarray(skimage.data.chelsea()).save("b.png")
    outputs = "--out", "found.csv", "--detections", "found.json"
    assert main(["search", "a.png", "b.png", "--example", "cup.png", *outputs]) == 0
    with (tmp_path / "found.csv").open() as file:
        found, empty = csv.DictReader(file)
    assert (found["label"], empty["status"]) == ("cup", "absent")
    box = [float(found[name]) for name in ("x", "y", "width", "height")]
    np.testing.assert_allclose(box, (232, 120, 182, 218), atol=50)
    assert len(json.loads((tmp_path / "found.json").read_text())["annotations"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("control", [None, "scan"])
def test_every_instance_of_two_cues_is_found_in_grey_and_colour(control):
    skip_if_offline()
    face, cup = skimage.data.astronaut()[20:200, 140:310], skimage.data.coffee()[15:305, 170:412]
    scene = Image.fromarray(skimage.data.gravel()).convert("RGB").resize((700, 500))
    places = [("cup", cup, 90, 400), ("face", face, 100, 90), ("face", face[..., 1], 600, 380)]
    for _, thing, x, y in places:
        scene.paste(Image.fromarray(thing).resize((80, 90)), (x - 40, y - 45))
    model = fj.load_model("photo")
    model = fj.with_control(model, control) if control else model
    (result,) = fj.search_images(model, scene, examples={"face": face, "cup": cup}, many=True)
    targets = sorted(result.targets, key=lambda target: (target.label, target.x))
    assert [target.label for target in targets] == [label for label, *_ in places]
    np.testing.assert_allclose([t[2:4] for t in targets], [p[2:] for p in places], atol=20)
