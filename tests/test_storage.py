import chex
import jax
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import fovea_jax as fj
from fovea_jax.models.registry import presets
from fovea_jax.storage.configs import config_from_dict, config_to_toml
from fovea_jax.storage.files import read_header, read_tree, replacing, write_tree
from fovea_jax.storage.models import SHIPPED, shipped_models


@pytest.fixture
def saved(belief, tmp_path):
    fj.save_model(belief, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def test_a_saved_model_opens_whole(belief, saved):
    chex.assert_trees_all_equal(fj.load_model(saved.parent), belief)


def test_a_transposed_array_is_saved_as_it_looks(tmp_path):
    tree, path = {"a": np.arange(6.0, dtype=np.float32).reshape(2, 3).T}, tmp_path / "a"
    write_tree(path, tree, "checkpoint", {})
    chex.assert_trees_all_equal(read_tree(path, tree, read_header(path, "checkpoint")), tree)


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[: len(b) // 2],
        lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:],
        lambda b: b"\xff" * 8 + b[8:],
        lambda b: safetensors.numpy.save({"x": np.zeros(1)}),
    ],
)
def test_damage_is_named(damage, saved):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(fj.FoveaError, match=r"model\.safetensors is damaged"):
        fj.load_model(saved)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header: header.update(format=3), "format version 3"),
        (lambda header: header.update(kind="checkpoint"), "not a model"),
        (lambda header: header.update(channels=10**9), "damaged"),
        (lambda header: header["config"].update(what_widths=[16384] * 3), "do not fit"),
        (lambda header: header.pop("classes"), "damaged"),
    ],
)
def test_a_wrong_header_is_refused(change, cause, saved, rewrite_header):
    rewrite_header(saved, change)
    with pytest.raises(fj.FoveaError, match=cause):
        fj.load_model(saved)


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("earlier")
    with pytest.raises(OSError, match="full"), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError("The disk is full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_changed_confidence_is_saved(belief, tmp_path):
    fj.save_model(belief.with_confidence(0.9), tmp_path / "model.safetensors")
    assert fj.load_model(tmp_path).agent.stopping == fj.Confident(0.9)


@pytest.mark.parametrize("name", shipped_models())
def test_shipped_weights_are_float16_and_come_from_their_preset(name):
    config = config_from_dict(read_header(SHIPPED / f"{name}.safetensors", "model")["config"])
    assert config == fj.preset("human-interiors" if name == "human" else name)
    arrays = safetensors.numpy.load_file(SHIPPED / f"{name}.safetensors")
    assert {array.dtype for array in jax.tree.leaves(arrays)} == {np.dtype(np.float16)}


def test_shipped_weights_fit_in_35_megabytes():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.glob("*.safetensors")) < 35e6


@pytest.mark.parametrize("name", presets())
def test_a_config_survives_toml(name, tmp_path):
    (tmp_path / "config.toml").write_text(config_to_toml(fj.preset(name)), encoding="utf-8-sig")
    assert fj.read_config(tmp_path / "config.toml") == fj.preset(name)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"retina.rings": 0}, "retina.rings"),
        ({"retina.ringz": 9}, "no such setting"),
        ({"fovea.side": 9}, "no such setting"),
        ({"display": {"min_contrast": 0.9}}, "min_contrast"),
        ({"display.width": 60}, "max_offset"),
        ({"fovea": 200}, "fovea is larger"),
        ({"what.learning_rate": float("nan")}, "finite"),
        ({"agent": "belief"}, "not paper"),
    ],
)
def test_an_impossible_config_names_its_cause(changes, cause):
    with pytest.raises(fj.FoveaError, match=cause):
        fj.override(fj.preset("paper"), changes)


@given(
    st.sampled_from(
        ["seed", "data", "fovea", "retina", "retina.ratio", "where_widths", "what.batch"]
    ),
    st.one_of(st.integers(), st.floats(), st.text(), st.lists(st.integers()), st.none()),
)
def test_any_value_gives_a_hashable_config_or_a_clear_error(name, value):
    try:
        config = fj.override(fj.preset("paper"), {name: value})
    except fj.FoveaError as error:
        assert "\n" not in str(error)
    else:
        assert config in {config}
