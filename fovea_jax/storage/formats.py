"""The version of the files that this package writes."""

from pathlib import Path
from typing import Any

from fovea_jax.errors import FoveaError

FORMAT = 2
"""Version 2 lets a model hold parts that its config does not describe. All else is as in 1."""


def check_format(version: Any, path: str | Path) -> None:
    """Refuse a file from a later release."""
    if version not in range(1, FORMAT + 1):
        raise FoveaError(
            f"{path} has format version {version!r}, and this release reads up to version "
            f"{FORMAT}. Upgrade fovea_jax."
        )
