import csv
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image, ImageDraw

import fovea_jax as fj
from fovea_jax.cli import main
from fovea_jax.data.load import with_classes
from fovea_jax.data.scenes import read_marks
from fovea_jax.stimuli.scenes import SceneCrops

COLOURS = {"blé": (240, 220, 0), "red disc": (250, 0, 0), "=blue": (0, 0, 250)}
CLEAN = "image,x,y,label\na.png,10.5,20,Cat\na.png,30,5.25,dog\nb b.png,,,\n"


def config_for(data, **changes):
    return fj.override(fj.preset("quick"), {"data": str(data), **changes})


def noise(rng, width, height):
    return Image.fromarray(rng.integers(60, 200, (6, 8, 3), np.uint8)).resize((width, height))


@pytest.fixture
def folders(tmp_path):
    rng = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (tmp_path / "targets" / name).mkdir(parents=True)
        for number in range(10):
            picture = Image.new("RGBA", (40 + 3 * number, 60), (0, 255, 0, 0))
            ImageDraw.Draw(picture).ellipse((4, 4, picture.width - 4, 56), colour)
            picture.save(tmp_path / "targets" / name / f"{number}.PNG")
        (tmp_path / "targets" / name / "._0.png").write_text("a resource fork")
    (tmp_path / "targets/.thumbnails").mkdir()
    (tmp_path / "photos").mkdir()
    for number in range(5):
        noise(rng, 50 + 60 * number, 150).save(tmp_path / "photos" / f"{number}.jpg")
    return tmp_path / "targets", tmp_path / "photos"


@pytest.fixture
def scenes(tmp_path):
    rng, rows = np.random.default_rng(0), [("image", "x", "y", "label")]
    for number in range(30):
        picture, name = noise(rng, 90 + number, 70), f"{number}.png"
        label, (x, y) = [*COLOURS][number % 3], rng.integers(12, 58, 2)
        if number < 27:
            ImageDraw.Draw(picture).ellipse((x - 9, y - 9, x + 9, y + 9), COLOURS[label])
        rows.append((name, x, y, label) if number < 27 else (name, "", "", ""))
        picture.save(tmp_path / name)
    with (tmp_path / "scenes.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return tmp_path / "scenes.csv"


def test_targets_are_pasted_through_their_masks_on_held_out_photographs(folders, draw):
    config = config_for(folders[0], backgrounds=str(folders[1]), fovea=32)
    train, test = fj.load_data(config), fj.load_data(config, "test")
    assert train.classes == tuple(sorted(COLOURS))
    assert (train.images.shape, len(test.labels)) == ((21, 32, 32, 3), 6)
    assert not set(train.backgrounds.sizes[:, 0]) & set(test.backgrounds.sizes[:, 0])
    displays = draw(fj.ClutterDisplays(train), 12)
    for image, (x, y), label in zip(
        displays.image, displays.positions[:, 0].astype(int), displays.labels[:, 0], strict=True
    ):
        np.testing.assert_allclose(255 * image[y, x], COLOURS[train.classes[label]], atol=2)
        assert 40 < 255 * image[y - 16, x - 16].min() <= 255 * image[y - 16, x - 16].max() < 220


def test_crops_of_scenes_keep_their_targets_in_place(scenes, draw):
    data = fj.load_data(config_for(scenes))
    displays = draw(SceneCrops(data, 48, 40, 4), 60)
    shown = displays.labels[:, 0] >= 0
    assert 0.5 < shown.mean() < 1
    for image, position, label in zip(
        displays.image[shown], displays.positions[shown, 0], displays.labels[shown, 0], strict=True
    ):
        x, y = np.clip(position, 0, (47, 39)).astype(int)
        np.testing.assert_allclose(255 * image[y, x], COLOURS[data.classes[label]], atol=1)


@pytest.mark.slow
@pytest.mark.computes
@pytest.mark.long
def test_training_on_real_scenes_from_shipped_weights(scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = "--steps 60 --what.batch 4 --where.batch 4 --varied.batch 2 --start-from belief"
    assert main(["train", "quick", "--data", "scenes.csv", "--out", "run", *small.split()]) == 0
    model = fj.load_model("run")
    assert (model.channels, model.sensor.fill, set(model.classes)) == (3, "mean", set(COLOURS))
    assert main(["evaluate", "--model", "run", "--out", "out", "--pictures", "1"]) == 0
    last = list(csv.DictReader(Path("out/accuracy.csv").read_text().splitlines()))[-1]
    assert (last["trials"], last["accuracy"]) == ("6", "1")
    assert main(["search", "2.png", "--model", "run", "--saccades", "3", "--out", "a.csv"]) == 0
    assert ",found,'=blue," in Path("a.csv").read_text()


def prepare_tfds(folder, pictures, shape):
    """Store picture files as they are, as the set `squares`, with the labels 0, 1, 0 and so on."""
    import tensorflow_datasets as tfds

    array_record = pytest.importorskip("array_record.python.array_record_module")
    features = tfds.features.FeaturesDict(
        {
            "image": tfds.features.Image(shape=shape),
            "label": tfds.features.ClassLabel(names=["dark", "light"]),
        }
    )
    folder = folder / "squares/1.0.0"
    folder.mkdir(parents=True)
    writer = array_record.ArrayRecordWriter(
        str(folder / "squares-train.array_record-00000-of-00001"), "group_size:1"
    )
    for number, picture in enumerate(pictures):
        writer.write(features.serialize_example({"image": str(picture), "label": number % 2}))
    writer.close()
    split = tfds.core.SplitInfo(name="train", shard_lengths=[len(pictures)], num_bytes=0)
    tfds.folder_dataset.write_metadata(
        data_dir=folder, features=features, split_infos=[split], check_data=False
    )


def test_a_prepared_tfds_set_gives_targets(tmp_path, monkeypatch):
    for grey in (50, 200):
        Image.new("L", (14, 14), grey).save(tmp_path / f"{grey}.png")
    prepare_tfds(tmp_path, [tmp_path / "50.png", tmp_path / "200.png"] * 10, (14, 14, 1))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    data = fj.load_data(config_for("tfds:squares"))
    assert (data.classes, data.images.shape) == (("dark", "light"), (14, 28, 28, 1))
    np.testing.assert_array_equal(data.images[:, 14, 14, 0], 50 + 150 * data.labels)
    with pytest.raises(fj.FoveaError, match="array_record"):
        fj.load_data(config_for("tfds:circles"))


def test_a_tfds_set_keeps_the_colours_of_palettes_and_cmyk(tmp_path, monkeypatch):
    orange = Image.new("RGB", (14, 14), (240, 120, 30))
    orange.quantize(2).save(tmp_path / "palette.png")
    orange.convert("CMYK").save(tmp_path / "cmyk.jpg", quality=100)
    prepare_tfds(tmp_path, [tmp_path / "palette.png", tmp_path / "cmyk.jpg"], (None, None, 3))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    data = fj.load_data(config_for("tfds:squares"))
    np.testing.assert_allclose(data.images[:, 14, 14], [(240, 120, 30)] * 2, atol=2)
    assert data.masks.min() == 255


def test_a_damaged_held_out_picture_stops_training_before_it_starts(folders, scenes):
    for picture, data in (
        (folders[0] / "blé/2.PNG", folders[0]),
        (scenes.parent / "29.png", scenes),
    ):
        picture.write_bytes(b"")
        with pytest.raises(fj.FoveaError, match=f"Cannot read .*{picture.name}"):
            fj.load_data(config_for(data), "train")


def test_class_7_0_is_class_7(tmp_path, digits):
    assert marks(tmp_path, CLEAN.replace("Cat", "7.0"))["a.png"][0][2] == "7"
    as_floats = tuple(f"{digit}.0" for digit in range(9, -1, -1))
    np.testing.assert_array_equal(with_classes(digits, as_floats).labels, 9 - digits.labels)


def marks(folder, text):
    for name in ("a.png", "b b.png"):
        Image.new("L", (40, 30)).save(folder / name)
    (folder / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return {
        path.name: [m[:3] for m in row] for path, row in read_marks(folder / "table.csv").items()
    }


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("b b", "b\xa0b").replace("Cat", "Cat\0"),
        CLEAN + "Total,40.5,25.25,\n",
        CLEAN.replace(",,,", ",NA,NA,NA"),
        CLEAN.replace(",,,", ",0,0,"),
        "Image;X;Y;Label\na.png;10,5;20;Cat\n;;;\n\na.png;30;5,25;dog\nb b.png;;;\n",
        CLEAN.replace(",", "\t"),
        "My scenes, May\n\n" + CLEAN + "a.png,10.5,20,CAT\n",
        'label, notes, y, x, image\nCat,"a, b",20,"10,5", a.png\ndog,,5.25,30,./a.png\n,,,,b b.png',
    ],
)
def test_tables_as_people_save_them_read_alike(text, tmp_path):
    assert marks(tmp_path, text) == {"a.png": [(10.5, 20, "Cat"), (30, 5.25, "dog")], "b b.png": []}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("10.5", "10,5"), "row 2 has more cells"),
        (CLEAN.replace("10.5", '"1,024"'), "row 2: x = 1,024 could be thousands"),
        (CLEAN.replace("5.25", "nan"), "row 3: y must be a number"),
        (CLEAN.replace("b b", "c"), "row 4: there is no picture 'c.png'"),
        (CLEAN.replace("dog", ""), "row 3 has a position but no label"),
        (CLEAN.replace("label", "class"), "no header"),
        (CLEAN.replace("Cat", "blé").encode("cp1252"), "Save it as CSV UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (CLEAN.replace("10.5,20", "0.8,0.28"), r"row 2: \(0.8, 0.28\) looks like fractions"),
        (CLEAN.replace("30,5.25", "0,0"), r"row 3 puts a target at \(0, 0\)"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_row(text, cause, tmp_path):
    with pytest.raises(fj.FoveaError, match=cause):
        marks(tmp_path, text)


def test_a_position_outside_its_picture_is_refused(tmp_path):
    marks(tmp_path, CLEAN.replace("20", "200"))
    with pytest.raises(fj.FoveaError, match=r"row 2.*outside the 40 x 30"):
        fj.load_data(config_for(tmp_path / "table.csv"))


@pytest.mark.slow
def test_grey_weights_read_colour_as_its_mean(belief):
    from fovea_jax.training.transfer import transfer

    fresh = belief.recipe.init(jax.random.key(0), belief.spec._replace(channels=3))
    fovea = np.random.default_rng(0).random((28, 28, 3), np.float32)
    expected = belief.agent.what(fovea.mean(-1, keepdims=True)).logits
    np.testing.assert_allclose(transfer(fresh, belief)["what"](fovea).logits, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "cause"), [("as-fractions", "row 2.*fractions"), ("zero-row", "row 3")]
)
def test_scenes_that_would_train_on_a_corner_are_refused(name, cause):
    with pytest.raises(fj.FoveaError, match=cause):
        fj.load_data(config_for(Path(__file__).parent / f"inputs/scenes-{name}.csv"))
