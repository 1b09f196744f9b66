import os
import socket
import subprocess
import sys
from pathlib import Path

import chex
import jax
import numpy as np
import pytest
from flax import nnx

import fovea_jax as fj
from fovea_jax import devices
from fovea_jax.evaluation import batches


def start(folder, name, **environment):
    command = [sys.executable, Path(__file__).with_name("on_devices.py"), name, f"{name}.npz"]
    environment |= {"JAX_PLATFORMS": "cpu"}
    return subprocess.Popen(command, cwd=folder, env=os.environ | environment)


def finish(folder, **processes):
    try:
        assert [process.wait(600) for process in processes.values()] == [0] * len(processes)
    finally:
        for process in processes.values():
            process.kill()
    return [dict(np.load(folder / f"{name}.npz")) for name in processes]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    return finish(folder, one=start(folder, "one", JAX_NUM_CPU_DEVICES="1"))[0]


def assert_same(result, alone):
    assert result["refused"]
    for name in ("labels", "scanpaths"):
        np.testing.assert_array_equal(result[name], alone[name])
    for name in ("trained", "reopened", "found"):
        np.testing.assert_allclose(result[name], alone[name], atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_three_devices_agree_with_one_on_batches_that_do_not_divide(alone, tmp_path):
    (result,) = finish(tmp_path, three=start(tmp_path, "three", JAX_NUM_CPU_DEVICES="3"))
    assert (alone["devices"], result["devices"], len(result["labels"])) == (1, 3, 11)
    assert_same(result, alone)


@pytest.mark.slow
def test_two_processes_agree_with_one_and_only_the_first_writes(alone, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    processes = {
        name: start(tmp_path, name, FOVEA_CLUSTER=f"{address},2,{rank}", JAX_NUM_CPU_DEVICES="2")
        for rank, name in enumerate(("first", "second"))
    }
    for result in finish(tmp_path, **processes):
        assert result["devices"] == 4
        assert_same(result, alone)
    assert [path.parent.name for path in tmp_path.glob("*/model.safetensors")] == ["first"]
    assert not (tmp_path / "second").exists()


def test_an_accelerators_chunks_of_steps_train_as_single_steps_do(monkeypatch):
    def loss(key, network, context, progress):
        x = jax.random.normal(key, (3,))
        return {"loss": (network(x) - progress * x.sum()) ** 2}

    def fit():
        steps, stage = [], fj.StageConfig(steps=60, batch=8, optimiser="adam")
        start = jax.random.key(0), nnx.Linear(3, 1, rngs=nnx.Rngs(0)), loss, None, stage
        return fj.fit(*start, progress=lambda _, done, *rest: steps.append(done)), steps

    monkeypatch.setattr(devices, "on_cpu", lambda: True)
    singly, _ = fit()
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    chunked, steps = fit()
    assert steps == [0, 25, 50, 60]
    chex.assert_trees_all_close(chunked, singly, atol=1e-5)


def test_a_small_job_is_shared_by_every_accelerator(monkeypatch):
    monkeypatch.setattr(batches, "on_cpu", lambda: False)
    monkeypatch.setattr(jax, "device_count", lambda: 8)
    sizes = [batches.batch_shape(128**2, 3, job=job)[0] for job in (1, 1000, 1024, 10**6)]
    assert sizes == [8, 1024, 1024, 8 * 2048]
