"""Joining a job, locks on network disks, and the cache of compiled programs, with mocks."""

import errno
import os
import socket
import subprocess
import sys

import jax
import pytest

import fovea_jax as fj
from fovea_jax import cluster
from fovea_jax.cli import compiled
from fovea_jax.storage.folders import holding


@pytest.fixture
def join(monkeypatch):
    """`join(text)` gives the options that JAX would be started with."""
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **options: calls.append(options))

    def join(text):
        monkeypatch.setenv("FOVEA_CLUSTER", text)
        cluster.join_cluster()
        return calls[-1]

    return join


@pytest.mark.parametrize(
    ("host", "resolved", "listening"),
    [
        ("node1", "127.0.1.1", {"[::]:4321", "0.0.0.0:4321"}),
        ("node1", "192.0.2.7", {"192.0.2.7:4321"}),
        ("localhost", "127.0.0.1", {"127.0.0.1:4321"}),
        ("127.0.0.1", "127.0.0.1", {"127.0.0.1:4321"}),
        ("[::1]", "::1", {"[::1]:4321"}),
    ],
)
def test_the_first_host_listens_where_others_reach_it(host, resolved, listening, join, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", (resolved, 4321))])
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: socket.socket())
    assert join(f"{host}:4321,2,0")["coordinator_bind_address"] in listening


def test_a_taken_port_is_named(join):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(fj.FoveaError, match="a port that is free"):
            join(f"{address},2,0")
        assert join(f"{address},2,1")["coordinator_bind_address"] is None


@pytest.mark.parametrize("text", ["127.0.0.1", "127.0.0.1,2,0", "127.0.0.1:x,2,0"])
def test_a_malformed_cluster_is_refused(text, join):
    with pytest.raises(fj.FoveaError, match="HOST:PORT,COUNT,RANK"):
        join(text)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_disk_without_locks_works_and_keeps_no_marker(number, tmp_path, monkeypatch, caplog):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", flock)
    (tmp_path / ".lock").write_text("left by a process that was killed")
    with holding(tmp_path):
        (tmp_path / "result").touch()
    assert "no locks" in caplog.text
    assert [path.name for path in tmp_path.iterdir()] == ["result"]


@pytest.fixture
def cache_settings(tmp_path, monkeypatch):
    """What `use_cache` sets, for a user who has no cache of their own."""
    settings = {}
    monkeypatch.setenv("FOVEA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(type(jax.config), "jax_compilation_cache_dir", None)
    monkeypatch.setattr(jax.config, "update", settings.__setitem__)
    return settings


def test_what_others_could_have_written_is_never_run(cache_settings, tmp_path):
    folder = tmp_path / "compiled"
    folder.mkdir()
    folder.chmod(0o777)
    (folder / "planted").touch()
    compiled.use_cache()
    assert cache_settings["jax_compilation_cache_dir"] == str(folder)
    assert (folder.stat().st_mode & 0o777, (folder / "planted").exists()) == (0o700, False)


def test_another_users_cache_is_not_used(cache_settings, tmp_path, monkeypatch):
    (tmp_path / "compiled").mkdir()
    monkeypatch.setattr(os, "getuid", lambda: tmp_path.stat().st_uid + 1)
    compiled.use_cache()
    assert cache_settings == {}


def test_several_hosts_use_no_cache(cache_settings, monkeypatch):
    monkeypatch.setattr(jax.distributed, "is_initialized", lambda: True)
    compiled.use_cache()
    assert cache_settings == {}


def test_cut_entries_and_the_least_used_are_dropped(tmp_path, monkeypatch):
    program = "import jax; jax.jit(lambda x: x + 1)(1.0)"
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    settings |= {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    subprocess.run([sys.executable, "-c", program], env=os.environ | settings, check=True)
    whole = next(tmp_path.glob("*-cache"))
    content = whole.read_bytes()
    compiled.tidy(tmp_path)
    (tmp_path / "cut-cache").write_bytes(content[:-9])
    compiled.tidy(tmp_path)
    assert list(tmp_path.glob("*-cache")) == [whole]
    (tmp_path / "old-cache").write_bytes(content)
    os.utime(tmp_path / "old-cache", (0, 0))
    monkeypatch.setattr(compiled, "MOST_BYTES", len(content))
    compiled.tidy(tmp_path)
    assert list(tmp_path.glob("*-cache")) == [whole]
