"""The commands' arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import tyro
from tyro.conf import Positional

from fovea_jax.config import (
    PRESETS,
    Config,
    Control,
    flat_settings,
    override,
    preset,
    read_config,
    with_steps,
)
from fovea_jax.errors import FoveaError

DEFAULT_PRESET = "quick"


@dataclass(frozen=True)
class Demo:
    """Watch a shipped agent search for the shipped digits. Works offline."""

    out: Path = Path("results/demo")
    """The folder for the tables and figures."""
    model: str = "belief"
    """A run folder, a .safetensors file, or a shipped name."""
    trials: int = 128
    """For each contrast and eccentricity."""


@dataclass(frozen=True)
class Train:
    """Train a model; run it again to resume. `fovea train PRESET --help` lists the settings."""

    out: Path
    """The run folder; by default runs/PRESET."""
    config: Path | None = None
    """A TOML file of changes to the preset. Dotted flags, such as --what.batch 64, win over it."""
    steps: int | None = None
    """The length of each stage."""


@dataclass(frozen=True)
class Evaluate:
    """Measure a model's accuracy, with intervals, and draw the figures."""

    model: str = "belief"
    """A run folder, a .safetensors file, or a shipped name."""
    out: Path = Path("results/evaluation")
    """The folder for the tables and figures."""
    data: str | None = None
    """By default, what the model was trained on. `sample` is the shipped digits."""
    backgrounds: str | None = None
    """Another folder of photographs than the model was trained on; all of it is used."""
    split: Literal["validation", "test", "all"] = "test"
    """`all` is for your own data that the model was not trained on."""
    trials: int | None = None
    """For each cell; by default 1,000, or a retinotopic model's whole test set."""
    saccades: int | None = None
    """Score every count from 0 to this; by default 3, or 4 for a retinotopic model."""
    contrasts: tuple[float, ...] = ()
    """By default 0.7 0.5 0.3, or 1 for pasted pictures."""
    eccentricities: tuple[float, ...] = ()
    """In pixels; by default the paper's nine."""
    size: int | None = None
    """Search squares of this side, with the target anywhere, in place of the model's displays."""
    targets: int = 1
    """With more than one, also score finding them all, and finding a cued one."""
    control: Control | None = None
    """Put a control in charge of the gaze."""
    confidence: float | None = None
    """The belief agent stops once the doubt that it could remove is below 1 - confidence."""
    fixed_only: bool = False
    """Skip the trials in which the agent stops by itself, or the picture is transformed."""
    pictures: int = 3
    """How many single trials to draw."""
    seed: int = 0


@dataclass(frozen=True)
class Search:
    """Search pictures, and write one row for each."""

    inputs: Positional[tuple[Path, ...]]
    """Picture files, folders of them, or .npy stacks."""
    model: str = "belief"
    """A run folder, a .safetensors file, or a shipped name."""
    out: Path = Path("results/search.csv")
    saccades: int | None = None
    """Make exactly this many, and force an answer. By default the agent stops by itself."""
    cue: str | None = None
    """Seek only this class."""
    all: bool = False
    """Write a row for every target found."""
    confidence: float | None = None
    """The belief agent stops once the doubt that it could remove is below 1 - confidence."""
    draw: Path | None = None
    """A folder in which to draw each picture's scanpath."""
    seed: int = 0


Command = Demo | Train | Evaluate | Search


def _changes(config: Config, flags: Sequence[str]) -> dict[str, Any]:
    """`--a.b 1 --c 2 3` as `{"a.b": 1, "c": [2, 3]}`."""
    current, words = flat_settings(config), {}
    for flag in flags:
        if flag.startswith("--"):
            name, *value = flag[2:].split("=", 1)
            words[name.replace("-", "_")] = value
        elif words:
            words[next(reversed(words))].append(flag)
        else:
            raise FoveaError(f"There is no preset {flag!r}. Use one of: {', '.join(PRESETS)}.")
    changes = {}
    for name, given in words.items():
        if name not in current:
            hint = "".join(f" Did you mean --{n}?" for n in get_close_matches(name, current, 1))
            raise FoveaError(f"There is no setting --{name}.{hint}")
        several, text = isinstance(current[name], tuple), isinstance(current[name], str)
        if len(given) != 1 and not several:
            raise FoveaError(f"--{name} takes one value, such as {current[name]!r}.")
        values = [int(word) if word.isdecimal() and not text else word for word in given]
        changes[name] = values if several else values[0]
    return changes


def _parse_train(words: list[str]) -> tuple[Train, Config]:
    """The preset decides which other flags exist, so it is found first."""
    is_value = [False, *(word.startswith("--") and "=" not in word for word in words)]
    named = [i for i, w in enumerate(words) if w.lower() in PRESETS and not is_value[i]]
    name = words.pop(named[0]) if named else DEFAULT_PRESET
    config = preset(name)
    if named and {"-h", "--help"} & set(words):
        style = (tyro.conf.FlagConversionOff,)
        tyro.cli(
            type(config), default=config, args=["-h"], prog=f"fovea train {name}", config=style
        )
    command, flags = tyro.cli(
        Train,
        default=Train(Path("runs", name.lower())),
        args=words,
        prog="fovea train [PRESET]",
        description=f"{Train.__doc__} Presets: {', '.join(PRESETS)}; by default {DEFAULT_PRESET}.",
        return_unknown_args=True,
    )
    if command.config:
        config = read_config(command.config, config)
    if command.steps is not None:
        config = with_steps(config, command.steps)
    return command, override(config, _changes(config, flags))


def parse(arguments: Sequence[str]) -> tuple[Command, Config | None]:
    """The command, and for `train` its config."""
    if list(arguments[:1]) == ["train"]:
        return _parse_train(list(arguments[1:]))
    commands = {kind.__name__.lower(): kind for kind in (Demo, Train, Evaluate, Search)}
    command = tyro.extras.subcommand_cli_from_dict(
        commands,
        args=arguments,
        prog="fovea",
        description="Agents that see through a fovea and move their eyes to find things.",
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    if not 0 <= getattr(command, "seed", 0) < 2**32:
        raise FoveaError("--seed must be from 0 to 4,294,967,295.")
    return command, None
