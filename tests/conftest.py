import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import fovea_jax as fj

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep the tests away from the user's cache and data, and compile each program once."""
    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOVEA_CACHE_DIR", str(cache))
        patch.delenv("FOVEA_DATA_DIR", raising=False)
        jax.config.update("jax_compilation_cache_dir", str(cache / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        yield


def _folder(variable, what):
    if variable not in os.environ:
        pytest.skip(f"set {variable} to the folder that holds {what}")
    return Path(os.environ[variable])


@pytest.fixture
def full_data(monkeypatch):
    folder = _folder("FOVEA_TEST_DATA", "mnist/ and cifar-10-batches-bin/")
    monkeypatch.setenv("FOVEA_DATA_DIR", str(folder))


@pytest.fixture
def reference():
    return _folder("FOVEA_TEST_REFERENCE", "authors_displays.npz")


@pytest.fixture(scope="session")
def digits():
    return fj.load_dataset("sample", "test")


@pytest.fixture(scope="session")
def paper():
    return fj.load_model("paper")


@pytest.fixture(scope="session")
def belief():
    return fj.load_model("belief")


@pytest.fixture(scope="session")
def draw():
    """`draw(source, count)` makes that many displays, as NumPy arrays."""
    many = jax.jit(jax.vmap(lambda source, key: source.draw(key), (None, 0)))

    def draw(source, count, seed=0):
        return jax.device_get(many(source, jax.random.split(jax.random.key(seed), count)))

    return draw
