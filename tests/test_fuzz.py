"""Each reader that this project wrote, on damaged files: a result, or one short message."""

import gzip
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

import fovea_jax as fj
from fovea_jax.data.datasets import _read_idx
from fovea_jax.data.scenes import table_scenes
from fovea_jax.storage.configs import config_to_toml

STORED = Path(__file__).parent / "formats/1"
EXAMPLES = 150
PIECES = [b"", b"\0", b"\xff", b"-", b'"', b",", b";", b"\n", b"[", b"{", b"9" * 30, b"1e999"]
PIECES += [b"nan", b"null", b"true", b"../", b"0", b".5", b"[]", b"{}", "é²".encode()]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES) | st.binary(max_size=4)),
    min_size=1,
    max_size=3,
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


def edited(content, edits):
    for place, length, piece in edits:
        start = int(place * len(content))
        content = content[:start] + piece + content[start + length :]
    return content


def reads_or_says_why(read, path):
    try:
        read(path)
    except fj.FoveaError as error:
        return "\n" not in str(error) and len(str(error)) < 500
    return True


def npy():
    file = io.BytesIO()
    np.save(file, np.zeros((1, 5, 5), np.uint8))
    return file.getvalue()


ITEM = {"name": "a.png", "X": [1, 2.5], "Y": [3, 4], "T": [9, 9], "subject": 1, "task": "cup"}
ITEM |= {"bbox": [1, 2, 3, 4], "correct": 1, "condition": "present"}
FIXATIONS = b"image,x,y,fixation,duration\na.png,1,2.5,0,100\na.png,3,4,1,120\n"
READERS = {
    "f.csv": (fj.read_scanpaths, FIXATIONS),
    "f.json": (fj.read_scanpaths, json.dumps([ITEM]).encode()),
    "scenes.csv": (
        lambda p: table_scenes(p, "all", 1),
        b"image,x,y,label\na.png,3,4,cup\na.png,,,\n",
    ),
    "c.toml": (fj.read_config, config_to_toml(fj.preset("belief")).encode()),
    "s.npy": (fj.read_image, npy()),
    "i.gz": (_read_idx, bytes([0, 0, 8, 2, 0, 0, 0, 2, 0, 0, 0, 3, *range(6)])),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    Image.new("L", (9, 9)).save(folder / "a.png")
    return folder


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=EXAMPLES)
@given(edits=EDITS)
def test_a_damaged_file(name, folder, edits):
    read, content = READERS[name]
    pack = gzip.compress if name.endswith(".gz") else bytes
    (folder / name).write_bytes(pack(edited(content, edits)))
    assert reads_or_says_why(read, folder / name)


@settings(max_examples=EXAMPLES)
@given(field=st.sampled_from(sorted(ITEM)), value=VALUES)
@example(field="subject", value="²")
def test_any_value_in_a_scanpaths_json(folder, field, value):
    def read_and_write(path):
        fj.write_scanpaths(fj.read_scanpaths(path), path, form="coco-search18")

    (folder / "f.json").write_text(json.dumps([ITEM | {field: value}]))
    assert reads_or_says_why(read_and_write, folder / "f.json")


@settings(max_examples=EXAMPLES // 3)
@given(
    field=st.sampled_from(["format", "kind", "crc32", "config", "classes", "channels"]),
    value=VALUES,
)
def test_any_value_in_a_models_header(folder, rewrite_header, field, value):
    path = shutil.copy(STORED / "run/model.safetensors", folder)
    rewrite_header(path, lambda header: header.update({field: value}))
    assert reads_or_says_why(fj.load_model, path)
