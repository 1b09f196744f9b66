"""Stored traces and brief compilation change no result."""

import subprocess
import sys

import jax
import numpy as np
import pytest

import fovea_jax as fj
from fovea_jax import programs
from fovea_jax.programs import Program, briefly

TRACED = []


def scaled(source, x, *, power):
    TRACED.append(power)
    return {"y": source.columns * source.spacing * x**power}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_folder", tmp_path)
    monkeypatch.setattr(programs, "LOADED", [])
    TRACED.clear()
    return tmp_path


def in_a_new_process(x=(1.0, 2.0), power=2, **fields):
    source = fj.ItemDisplays("feature", **{"spacing": 20.0} | fields)
    return Program(scaled)(source, np.float32(x), power=power)["y"].tolist()


def test_a_stored_trace_is_used_only_for_the_same_program(store, monkeypatch):
    assert in_a_new_process() == [120, 480]
    assert in_a_new_process(x=(2, 3), spacing=15.0) == [360, 810] and len(TRACED) == 1
    assert in_a_new_process(power=3) == [120, 960]
    assert in_a_new_process(columns=5) == [100, 400]
    assert in_a_new_process(x=(1,)) == [120]
    monkeypatch.setattr(programs, "_code_version", lambda: "edited")
    assert in_a_new_process() == [120, 480] and len(TRACED) == 5


def test_a_trace_that_was_cut_short_is_made_again(store):
    in_a_new_process()
    (path,) = store.iterdir()
    whole = path.read_bytes()
    for length in (0, 9, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert in_a_new_process() == [120, 480] and len(path.read_bytes()) > length


def test_no_trace_is_stored_beside_a_plugin(store):
    programs.LOADED.append(jax)
    assert in_a_new_process() == [120, 480] and not list(store.iterdir())


@pytest.mark.slow
def test_a_brief_search_from_a_stored_trace_gives_the_usual_answer(
    store, paper, digits, monkeypatch
):
    picture = np.pad(digits.images[0], ((30, 70), (60, 40), (0, 0)), constant_values=128)
    with briefly():
        (stored,) = fj.search_images(paper, [picture], saccades=2)
    assert len(list(store.iterdir())) == 1
    monkeypatch.setattr(programs, "_folder", None)
    (usual,) = fj.search_images(paper, [picture], saccades=2)
    np.testing.assert_array_equal(stored.scanpath, usual.scanpath)
    assert stored.targets[0].confidence == pytest.approx(usual.targets[0].confidence, abs=1e-4)


@pytest.mark.slow
def test_a_commands_second_run_compiles_no_search_again(tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    monkeypatch.setenv("FOVEA_CACHE_DIR", str(tmp_path))
    np.save(tmp_path / "some.npy", np.zeros((16, 128, 128), np.float32))
    words = "search some.npy --model paper --saccades 1"
    for _ in range(2):
        subprocess.run(
            [sys.executable, "-m", "fovea_jax", *words.split()], cwd=tmp_path, check=True
        )
        assert len(list(tmp_path.glob("compiled/jit_call-*"))) == 1
