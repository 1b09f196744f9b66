"""From the words of a command line to a command and its config."""

import argparse
from collections.abc import Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, get_args

import tyro

from fovea_jax.cli.arguments import Command, Sweep, Train
from fovea_jax.config import ModelConfig, flat_settings, override, with_steps
from fovea_jax.errors import FoveaError
from fovea_jax.models.registry import no_such_preset, preset, presets
from fovea_jax.plugins import load_plugin
from fovea_jax.storage.configs import read_config

DEFAULT_PRESET = "quick"
LISTS = ("vary", "columns", "subjects")  # Repeating one of these flags adds to its values.
STYLE = (tyro.conf.FlagCreatePairsOff,)


class Parsed(NamedTuple):
    """A command line."""

    command: Command
    config: ModelConfig | None = None
    """From the preset, if the command takes one."""
    flags: Sequence[str] = ()
    """Dotted flags that wait for a model's config."""


def _value(config: ModelConfig, name: str, words: Sequence[str]) -> Any:
    """A setting's value as it was typed. The config converts and checks it."""
    current = flat_settings(config)
    if name not in current:
        hint = "".join(f" Did you mean {n}?" for n in get_close_matches(name, current, 1))
        raise FoveaError(f"There is no setting {name}.{hint}")
    several, text = isinstance(current[name], tuple), isinstance(current[name], str)
    if len(words) != 1 and not several:
        raise FoveaError(f"--{name} takes one value, such as {current[name]!r}.")
    values = [int(word) if word.isdecimal() and not text else word for word in words]
    return values if several else values[0]


def _changes(config: ModelConfig, flags: Sequence[str]) -> dict[str, Any]:
    """`--a.b 1 --c 2 3` as `{"a.b": 1, "c": [2, 3]}`."""
    words, name = {}, ""
    for flag in flags:
        if flag.startswith("--"):
            name, *value = flag[2:].split("=", 1)
            name = name.replace("-", "_")
            words[name] = value
        elif words:
            words[name].append(flag)
        else:
            raise no_such_preset(flag)
    return {name: _value(config, name, given) for name, given in words.items()}


def varied(config: ModelConfig, words: Sequence[str]) -> dict[str, list]:
    """`a=1,2 b=3x4` as `{"a": [1, 2], "b": [[3, 4]]}`."""
    vary = {}
    for word in words:
        name, _, values = word.partition("=")
        name = name.replace("-", "_")
        if not values or name in vary:
            raise FoveaError(f"Give --vary each setting once, as NAME=VALUE,VALUE, not {word!r}.")
        several = isinstance(flat_settings(config).get(name), tuple)
        each = [value.split("x") if several else [value] for value in values.split(",")]
        vary[name] = [_value(config, name, parts) for parts in each]
    return vary


def configured(config: ModelConfig, command: Train | Sweep, flags: Sequence[str]) -> ModelConfig:
    """A config, changed by the file, then the number of steps, then the dotted flags."""
    if isinstance(command, Sweep) and "--saccades" in flags and not hasattr(config, "saccades"):
        raise FoveaError("To force a sweep's answers after K saccades, use --after K.")
    if command.config:
        config = read_config(command.config, config)
    if command.steps is not None:
        config = with_steps(config, command.steps)
    return override(config, _changes(config, flags))


def _parse_with_preset(kind: type[Train | Sweep], words: list[str]) -> Parsed:
    """The preset decides which other flags exist, so it is found first."""
    switches = {f"--{field.name}" for field in fields(kind) if field.type is bool}
    awaits_value = [w.startswith("--") and "=" not in w and w not in switches for w in words]
    is_value = [False, *awaits_value]
    named = [i for i, word in enumerate(words) if word.lower() in presets() and not is_value[i]]
    name = words.pop(named[0]).lower() if named else DEFAULT_PRESET
    config, program = preset(name), f"fovea {kind.__name__.lower()}"
    if named and {"-h", "--help"} & set(words):
        style = (tyro.conf.FlagConversionOff,)
        tyro.cli(type(config), default=config, args=["-h"], prog=f"{program} {name}", config=style)
    command, flags = tyro.cli(
        kind,
        default=kind(Path("runs", name) if kind is Train else Path("results/sweep")),
        args=words,
        prog=f"{program} [PRESET]",
        description=f"{kind.__doc__} Presets: {', '.join(presets())}; by default {DEFAULT_PRESET}.",
        return_unknown_args=True,
        config=STYLE,
    )
    if not getattr(command, "model", None):
        return Parsed(command, configured(config, command, flags))
    if named:
        raise FoveaError("Sweep either a preset or a --model, not both.")
    return Parsed(command, None, flags)


def parse(arguments: Sequence[str]) -> Parsed:
    """Read a command line. Its plugins are imported first, since they may add presets."""
    early = argparse.ArgumentParser("fovea", add_help=False, allow_abbrev=False)
    early.add_argument("--plugin", action="append", default=[])
    for name in LISTS:
        early.add_argument(f"--{name}", action="extend", nargs="*")
    named, others = early.parse_known_args(arguments)
    for name in LISTS:
        if (values := getattr(named, name)) is not None:
            others += [f"--{name}", *values]
    for path in named.plugin:
        load_plugin(path)
    parsed = _parse_command(others)
    # A shell leaves the ~ in --out=~/results as it is.
    paths = {n: v.expanduser() for n, v in vars(parsed.command).items() if isinstance(v, Path)}
    plugins = tuple(map(Path, named.plugin))
    return parsed._replace(command=replace(parsed.command, plugin=plugins, **paths))


def _parse_command(arguments: Sequence[str]) -> Parsed:
    commands = {kind.__name__.lower(): kind for kind in get_args(Command)}
    if arguments and commands.get(arguments[0]) in (Train, Sweep):
        return _parse_with_preset(commands[arguments[0]], list(arguments[1:]))
    command = tyro.extras.subcommand_cli_from_dict(
        commands,
        args=arguments,
        prog="fovea",
        description="Agents that see through a fovea and move their eyes to find things.",
        config=STYLE,
    )
    if not 0 <= getattr(command, "seed", 0) < 2**32:
        raise FoveaError("--seed must be from 0 to 4,294,967,295.")
    return Parsed(command)
