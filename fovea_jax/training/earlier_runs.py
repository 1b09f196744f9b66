"""Resuming a run that began under an earlier release, whose preset has changed since."""

import logging
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fovea_jax.config import ModelConfig, differences, flat_settings, override, with_steps
from fovea_jax.devices import bytes_from_writer, writes_files
from fovea_jax.errors import FoveaError
from fovea_jax.models.registry import preset, recipe_for
from fovea_jax.storage.configs import config_from_dict
from fovea_jax.storage.runs import CONFIG_FILE, has_results


def _earlier_meanings(config: ModelConfig) -> Iterator[ModelConfig]:
    """What the command that now gives `config` may have given before a preset changed."""
    lengths = {v for name, v in flat_settings(config).items() if name.endswith(".steps") and v}
    for name, earlier in recipe_for(config).earlier_presets():
        pairs = [(preset(name), earlier)]
        pairs += [(with_steps(preset(name), n), with_steps(earlier, n)) for n in lengths]
        for now, then in pairs:
            with suppress(FoveaError):
                yield override(then, {d.setting: d.new for d in differences(now, config)})


def as_begun(config: ModelConfig, folder: Path) -> ModelConfig:
    """The folder's config, if the same command began it in an earlier release; else `config`."""
    path = folder / CONFIG_FILE
    is_begun = writes_files() and path.is_file() and has_results(folder)
    text = bytes_from_writer(path.read_bytes() if is_begun else b"")
    try:
        values = tomllib.loads(text.decode("utf-8-sig"))
        stored = config_from_dict({name: v for name, v in values.items() if name != "format"})
    except ValueError:
        return config  # There is no run, or opening it will name the damage.
    if stored == config or stored not in _earlier_meanings(config):
        return config
    logging.getLogger("fovea_jax").warning(
        "%s began under an earlier form of this preset, and keeps it. For the present one, choose "
        "another folder.",
        folder,
    )
    return stored
