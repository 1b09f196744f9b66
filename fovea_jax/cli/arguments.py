"""The commands' arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro
from tyro.conf import Positional

from fovea_jax.config import PRESETS, Config, Control, preset, read_config, with_steps
from fovea_jax.errors import FoveaError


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

    preset: Positional[str] = "quick"
    """The settings to start from; `fovea train --help` lists the names."""
    out: Path | None = None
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


def _train_config(command: Train, flags: Sequence[str]) -> Config:
    config = preset(command.preset)
    if command.config:
        config = read_config(command.config, config)
    if command.steps is not None:
        config = with_steps(config, command.steps)
    if not flags:
        return config
    return tyro.cli(type(config), default=config, args=flags, prog=f"fovea train {command.preset}")


def parse(arguments: Sequence[str]) -> tuple[Command, Config | None]:
    """The command, and for `train` its config."""
    if list(arguments[:1]) == ["train"]:
        rest = list(arguments[1:])
        if len(rest) == 2 and rest[1] in ("-h", "--help"):
            _train_config(Train(rest[0]), rest[1:])
        command, flags = tyro.cli(
            Train,
            args=rest,
            prog="fovea train",
            description=f"{Train.__doc__} Presets: {', '.join(PRESETS)}.",
            return_unknown_args=True,
        )
        return command, _train_config(command, flags)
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
