import gc
import json
import os
from pathlib import Path

import jax
import pytest
import safetensors.numpy
from hypothesis import settings
from jaxtyping import install_import_hook
from threadpoolctl import threadpool_limits

install_import_hook("fovea_jax", "shapes.check")

import fovea_jax as fj  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # JAX's caches make each search for garbage slow.
# Some tests start processes of their own, so none may claim all of a GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_configure(config):
    """Most tests spend their time compiling, so each `make` target asks XLA for less effort.

    A plain `pytest` compiles as users do.
    """
    if config.option.markexpr:
        flags = "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes"
        os.environ.setdefault("XLA_FLAGS", flags)


def pytest_runtest_setup(item):
    """It asks for no effort at all, unless the test runs for longer than it compiles."""
    is_brief = bool(item.config.option.markexpr) and not item.get_closest_marker("computes")
    jax.config.update("jax_disable_most_optimizations", is_brief)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(is_brief)  # For the processes it starts.


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """Idle BLAS threads spin, on the core that the other worker needs."""
    threadpool_limits(1, "blas")


@pytest.fixture(scope="module", autouse=True)
def few_loaded_programs(pytestconfig):
    """Each compiled kernel takes memory maps, and the slow tests would pass Linux's limit."""
    yield
    if pytestconfig.option.markexpr != "not slow":
        jax.clear_caches()


@pytest.fixture(scope="session", autouse=True)
def whole_float32():
    """The oracles' tolerances are for float32, and JAX's default on an accelerator is coarser."""
    if jax.default_backend() != "cpu":
        jax.config.update("jax_default_matmul_precision", "float32")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep the tests away from the user's cache and data, and compile each program once."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOVEA_CACHE_DIR", str(cache))
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(cache / "compiled"))
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")
        patch.delenv("FOVEA_DATA_DIR", raising=False)
        jax.config.update("jax_compilation_cache_dir", str(cache / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
        yield


@pytest.fixture
def small_batches(monkeypatch):
    """For tests of a few trials in each cell, whose usual batches would be mostly padding."""
    monkeypatch.setattr("fovea_jax.evaluation.batches.CPU_LANES", 16)
    monkeypatch.setattr("fovea_jax.evaluation.batches.LIGHT_LANES", 16)
    monkeypatch.setattr("fovea_jax.experiments.observers.FITTING_TRIALS", 16)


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


@pytest.fixture(scope="session")
def rewrite_header():
    """`rewrite_header(path, change)` lets `change` edit a model file's header."""

    def rewrite(path, change):
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["fovea_jax"])
        change(header)
        arrays = safetensors.numpy.load_file(path)
        Path(path).write_bytes(safetensors.numpy.save(arrays, {"fovea_jax": json.dumps(header)}))

    return rewrite
