"""The human model: its terms, a fit to made-up people, and the commands around it."""

import csv

import chex
import jax
import numpy as np
import pytest
from PIL import Image
from tiny_networks import tiny_dinov2, tiny_resnet

import fovea_jax as fj
from fovea_jax.cli import main
from fovea_jax.models.human.agent import TERMS, HumanAgent
from fovea_jax.models.human.eye import LIKENESSES
from fovea_jax.models.human.terms import Terms
from fovea_jax.models.registry import recipe_for
from fovea_jax.people.cells import cell_of

TOKEN, SIZE = 8, np.array([1024, 768])
RNG = np.random.default_rng(0)
SHAPES = jax.eval_shape(lambda: Terms.init(jax.random.key(0), token=TOKEN, maps=2, units=4))
RANDOM = jax.tree.map(lambda leaf: np.float32(RNG.normal(0, 0.3, leaf.shape)), SHAPES)
FEATURES = np.float32(RNG.normal(size=(TOKEN + LIKENESSES, 32 * 32)))


@jax.jit
def _maps(agent, features, size):
    key, task = jax.random.key(0), fj.Task.of(np.zeros((8, 8, 1)), size=size)
    state = agent.init(key, task)
    for place in ((0.3, 0.6), (0.7, 0.2)):
        state, decision = agent.step(
            key, state, fj.Glimpse(size * np.float32(place), None, features)
        )
    return {name: one.log_probabilities[:24] for name, one in decision.maps.items()}


def maps_of(*, without=(), features=FEATURES, size=SIZE, pixels_per_degree=0):
    kept = np.array([term not in without for term in TERMS])
    agent = HumanAgent(RANDOM, RANDOM, kept, np.float32(pixels_per_degree), np.ones(5, np.float32))
    return jax.device_get(_maps(agent, features, size))


def test_the_map_is_the_sum_of_its_terms_and_each_can_be_removed():
    maps = maps_of()
    assert np.exp(maps["gaze"]).sum() == pytest.approx(1, abs=1e-4)
    assert np.ptp(maps["gaze"] - sum(maps[term] for term in TERMS)) < 1e-3
    for term in TERMS:
        assert np.ptp(maps[term]) > 0.1
        assert np.ptp(maps["gaze"] - maps[term] - maps_of(without=[term])["gaze"]) < 1e-3


def test_without_target_and_objects_it_is_blind_to_the_picture():
    one, other = (maps_of(without=TERMS[:2], features=f) for f in (FEATURES, -FEATURES))
    np.testing.assert_array_equal(one["gaze"], other["gaze"])


def test_lengths_are_in_degrees():
    usual = maps_of(pixels_per_degree=40)["gaze"]
    np.testing.assert_allclose(maps_of(size=SIZE // 2, pixels_per_degree=20)["gaze"], usual, 1e-4)
    assert abs(maps_of(size=SIZE // 2, pixels_per_degree=40)["gaze"] - usual).max() > 0.1


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """People who always make a saccade of three cells to the right; and a model fitted to them."""
    folder, rng = tmp_path_factory.mktemp("lab"), np.random.default_rng(0)
    (folder / "data/targets").mkdir(parents=True)
    rows, boxes = ["image,subject,x,y"], ["image,left,top,width,height"]
    for name in "abcd":
        picture = Image.fromarray(rng.integers(256, size=(96, 128), dtype=np.uint8))
        picture.save(folder / f"data/{name}.png")
        picture.crop((100, 40, 120, 60)).save(folder / f"data/targets/{name}.png")
        boxes.append(f"{name}.png,100,40,20,20")
        for subject, (x, y) in enumerate(rng.uniform(5, 60, (6, 2))):
            rows += [f"{name}.png,{subject},{x + 12 * step},{y}" for step in range(5)]
    (folder / "data/fixations.csv").write_text("\n".join(rows))
    (folder / "data/boxes.csv").write_text("\n".join(boxes))
    networks = {"what": tiny_dinov2(folder / "what"), "backbone": tiny_resnet(folder / "net")}
    changes = {"token_width": 32, "backbone_widths": (8, 8, 8)}
    config = fj.override(fj.preset("human"), changes | {k: str(v) for k, v in networks.items()})
    recipe, spec = recipe_for(config), fj.Spec(config, ("target",), 3)
    weights = jax.jit(recipe.init, static_argnums=1)(jax.random.key(0), spec)
    fj.save_model(fj.Model(*recipe.build(weights, spec), *spec), folder / "blank.safetensors")
    flags = [word for name, path in networks.items() for word in (f"--{name}", str(path))]
    flags += ["--token-width=32", "--backbone-widths", "8", "8", "8", "--folds=4", "--steps=120"]
    flags += ["--start-from", str(folder / "blank.safetensors"), "--out", str(folder / "run")]
    assert main(["train", "human", "--data", str(folder / "data"), *flags]) == 0
    return folder


@pytest.mark.slow
@pytest.mark.computes
def test_a_fit_learns_peoples_habit_and_is_scored_on_scenes_that_it_never_saw(lab):
    words = ["compare", str(lab / "data"), "--model", str(lab / "run"), "--held-out", "--draw", "1"]
    assert main([*words, "--out", str(lab / "out")]) == 0
    rows = read(lab / "out/scores.csv")
    columns = "model,bits,auc,nss,multimatch,found_2,found_4,found_8,found_12"
    assert ",".join(rows[0]).startswith(columns)
    assert [row["model"] for row in rows[1:]] == ["people", "uniform", "centre-and-distance"]
    assert rows[0]["scenes"] == "1" and float(rows[0]["bits"]) > float(rows[-1]["bits"]) + 3
    page = (lab / "out/index.html").read_text()
    assert page.count("data:image/png") == len(list((lab / "out").glob("*.png"))) == 4


@pytest.mark.slow
def test_the_model_never_sees_the_box_and_samples_from_its_own_map(lab):
    model, recordings = fj.load_model(lab / "run"), fj.read_recordings(lab / "data")
    scene = recordings.scenes[0]
    moved = [t._replace(scanpath=t.scanpath._replace(box=(0, 90, 2, 2))) for t in scene.trials]
    one, other = (
        fj.predict_fixations(model, recordings, each).maps["gaze"][0]
        for each in (scene, scene._replace(trials=moved))
    )
    np.testing.assert_array_equal(one, other)

    model = model.replace(config=fj.override(model.config, {"search_gains": [1] * 5}))
    told, picture = model.with_examples(scene.target), recordings.picture(scene)
    task = fj.Task.of(picture).replace(start=np.float32(scene.trials[0].scanpath.gazes[0]))

    def first_landing(key, told):
        return fj.search(key, told.sensor, told.agent, picture, task, saccades=1).gaze[1]

    gazes = jax.jit(jax.vmap(first_landing, (0, None)))(
        jax.random.split(jax.random.key(0), 500), told
    )
    columns, rows = cell_of(np.asarray(gazes), scene.size).T
    assert np.mean(one[rows, columns] == one.max()) == pytest.approx(one.max(), abs=0.07)


@pytest.mark.slow
def test_it_keeps_the_contract_and_is_saved_with_its_lesion(lab, tmp_path):
    model = fj.load_model(lab / "run")
    model = model.replace(sensor=fj.scotoma(model.sensor, radius=9))
    fj.check_agent(model.agent, model.sensor, channels=3)
    fj.save_model(model, tmp_path / "model.safetensors")
    chex.assert_trees_all_equal(fj.load_model(tmp_path), model)


class Stepper(fj.Part):
    """Its map peaks at a fixed offset from the gaze."""

    offset: jax.Array

    def init(self, key, task):
        return ()

    def step(self, key, state, glimpse):
        places = 4 * np.stack(np.mgrid[:32, :24], -1).astype(np.float32) + 2
        scores = -((places - glimpse.gaze - self.offset) ** 2).sum(-1) / 50
        maps = {"gaze": fj.Map(places, jax.nn.log_softmax(scores, (0, 1)))}
        return state, fj.Decision(glimpse.gaze, np.ones(1), glimpse.gaze, False, maps=maps)


@pytest.mark.slow
def test_the_same_loss_fits_any_agent_with_a_map(lab, paper):
    model = paper.replace(sensor=fj.UniformSensor(28, "mean"), agent=Stepper(np.zeros(2, "f")))
    fixations = fj.prepare_fixations(model, fj.read_recordings(lab / "data"))
    stage = fj.StageConfig(steps=100, batch=2, optimiser="adam", learning_rate=0.5, weight_decay=0)
    fitted = fj.fit(jax.random.key(0), model.agent, fj.fixation_loss, fixations, stage)
    assert fitted.offset.tolist() == pytest.approx([12, 0], abs=1)
