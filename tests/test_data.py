import functools
import gzip
import hashlib
import http.server
import io
import tarfile
import threading

import numpy as np
import pytest

import fovea_jax as fj
from fovea_jax.data import download

NAMES = ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz")
IMAGES = np.random.default_rng(0).integers(0, 256, (6, 28, 28), np.uint8)


def idx(array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return gzip.compress(header + array.tobytes())


@pytest.fixture
def raw(tmp_path, monkeypatch):
    monkeypatch.setenv("FOVEA_CACHE_DIR", str(tmp_path / "cache"))
    folder = tmp_path / "mnist"
    folder.mkdir()
    (folder / NAMES[0]).write_bytes(idx(IMAGES))
    (folder / NAMES[1]).write_bytes(idx(np.arange(6, dtype=np.uint8)))
    return folder


@pytest.fixture
def serve(raw, monkeypatch):
    """Stand a loopback server in for the data set's host, with checksums of its files now."""
    from tensorflow_datasets.core.download.checksums import UrlInfo

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=raw)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def publish(names):
        infos = {}
        for name in names:
            content = (raw / name).read_bytes()
            info = UrlInfo(len(content), hashlib.sha256(content).hexdigest(), name)
            infos[f"http://127.0.0.1:{server.server_port}/{name}"] = info
        monkeypatch.setattr(download, "url_infos", lambda _: infos)

    yield publish
    server.shutdown()
    server.server_close()


def test_reads_the_folder_that_the_environment_names(raw, monkeypatch):
    monkeypatch.setenv("FOVEA_DATA_DIR", str(raw.parent))
    data = fj.load_dataset("MNIST", "test")
    np.testing.assert_array_equal(data.images[..., 0], IMAGES)
    np.testing.assert_array_equal(data.labels, range(6))


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-40], lambda b: b"", lambda b: b[:99] + b"x" + b[100:], gzip.compress]
)
def test_a_damaged_file_is_named(damage, raw, monkeypatch):
    monkeypatch.setenv("FOVEA_DATA_DIR", str(raw.parent))
    (raw / NAMES[0]).write_bytes(damage(idx(IMAGES)))
    with pytest.raises(fj.FoveaError, match=f"{NAMES[0]} is damaged"):
        fj.load_dataset("mnist", "test")


def test_downloads_once_and_then_uses_the_cache(raw, serve):
    serve(NAMES)
    np.testing.assert_array_equal(fj.load_dataset("mnist", "test").images[..., 0], IMAGES)
    (raw / NAMES[0]).unlink()
    np.testing.assert_array_equal(fj.load_dataset("mnist", "test").images[..., 0], IMAGES)


def test_downloads_and_unpacks_an_archive(raw, serve):
    records = np.zeros((10_000, 3073), np.uint8)
    records[0, [0, 1 + 1024 + 32 * 2 + 5]] = 7, 200
    with tarfile.open(raw / "cifar.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("cifar-10-batches-bin/test_batch.bin")
        member.size = records.size
        archive.addfile(member, io.BytesIO(records.tobytes()))
    serve(["cifar.tar.gz"])
    data = fj.load_dataset("cifar10", "test")
    assert (data.classes[data.labels[0]], data.images[0, 2, 5, 1]) == ("horse", 200)


@pytest.mark.parametrize(
    "fault",
    [
        lambda p: p.write_bytes(idx(IMAGES[::-1])),
        lambda p: p.write_bytes(p.read_bytes()[:999]),
        lambda p: p.unlink(),
    ],
)
def test_a_failed_download_keeps_nothing_and_says_where_the_files_go(fault, raw, serve, tmp_path):
    serve(NAMES)
    fault(raw / NAMES[0])
    with pytest.raises(fj.FoveaError, match=f"Put {NAMES[0]}.*cache.*FOVEA_DATA_DIR"):
        fj.load_dataset("mnist", "test")
    assert not list((tmp_path / "cache/data/mnist").iterdir())


@pytest.mark.parametrize(
    ("name", "files"),
    [("mnist", NAMES), ("fashion_mnist", NAMES), ("cifar10", ["cifar-10-binary.tar.gz"])],
)
def test_tensorflow_datasets_has_checksums_for_the_files_we_read(name, files):
    assert set(files) <= {url.rpartition("/")[2] for url in download.url_infos(name)}


def test_the_sample_splits_are_balanced_and_disjoint():
    splits = [fj.load_dataset("sample", split) for split in ("train", "validation", "test")]
    assert [set(np.bincount(split.labels)) for split in splits] == [{360}, {40}, {100}]
    assert len({image.tobytes() for split in splits for image in split.images}) == 5000


def test_the_shipped_digits_are_the_validation_split_and_are_never_trained_on(full_data):
    def pictures(name, *splits):
        return {i.tobytes() for split in splits for i in fj.load_dataset(name, split).images}

    shipped, train = pictures("sample", "train", "validation", "test"), pictures("mnist", "train")
    assert shipped == pictures("mnist", "validation")
    assert len(train) == 55_000
    assert not shipped & train
