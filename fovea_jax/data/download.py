"""Find a data set's raw files: in `FOVEA_DATA_DIR`, in the cache, or by checksummed download."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs

from fovea_jax.errors import FoveaError


def cache_folder() -> Path:
    """The per-user folder for downloads and compiled programs."""
    return Path(os.environ.get("FOVEA_CACHE_DIR") or platformdirs.user_cache_dir("fovea_jax"))


def url_infos(tfds_name: str) -> dict[str, Any]:
    """The addresses, sizes and checksums that tensorflow-datasets records for a data set."""
    import tensorflow_datasets as tfds

    return dict(tfds.builder_cls(tfds_name).url_infos or {})


def download(tfds_name: str, folder: Path) -> None:
    """Put a data set's files in `folder`. Each appears only when whole and verified."""
    import tensorflow_datasets as tfds

    infos = url_infos(tfds_name)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        manager = tfds.download.DownloadManager(
            download_dir=scratch, url_infos=infos, force_checksums_validation=True
        )
        for url in infos:
            path = Path(manager.download(url))
            if url.endswith(".tar.gz"):
                # The manager's own extractor needs TensorFlow.
                shutil.unpack_archive(path, Path(scratch, "unpacked"), "gztar", filter="data")
                for member in Path(scratch).glob("unpacked/*/*"):
                    member.replace(folder / member.name)
            else:
                path.replace(folder / url.rpartition("/")[2])


def locate(folder: str, names: Sequence[str], tfds_name: str) -> list[Path]:
    """The paths of a data set's files, downloading them if they are nowhere on this machine."""
    cache = cache_folder() / "data"
    given = os.environ.get("FOVEA_DATA_DIR")
    for root in [Path(given).expanduser(), cache] if given else [cache]:
        paths = [root / folder / name for name in names]
        if all(path.is_file() for path in paths):
            return paths
    try:
        download(tfds_name, cache / folder)
    except Exception as error:  # The downloader's errors share no base class.
        raise FoveaError(
            f"Could not find or download {tfds_name} ({type(error).__name__}). Put "
            f"{', '.join(names)} in {Path(given or cache) / folder}, or set FOVEA_DATA_DIR to a "
            f"folder that holds {folder}/. `--data sample` uses the shipped digits."
        ) from error
    return [cache / folder / name for name in names]
