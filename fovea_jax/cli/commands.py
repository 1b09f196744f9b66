"""Carrying out a command. Each imports only what it needs, to start quickly."""

import shlex

import jax

from fovea_jax.allocator import keep_freed_memory
from fovea_jax.cli.arguments import (
    Compare,
    Demo,
    Evaluate,
    Figures,
    Foveate,
    Psychophysics,
    Replay,
    Search,
    Sweep,
    Train,
)
from fovea_jax.cli.compiled import use_cache
from fovea_jax.cli.console import printing_log, progress_bars
from fovea_jax.cli.parsing import Parsed
from fovea_jax.cluster import join_cluster
from fovea_jax.config import ModelConfig
from fovea_jax.errors import FoveaError
from fovea_jax.models.registry import recipe_for

OUT_OF_MEMORY = "RESOURCE_EXHAUSTED"


def _train(command: Train, config: ModelConfig) -> None:
    from fovea_jax.training.train import train

    with progress_bars() as progress:
        train(config, command.out, progress=progress)
    plugins = [word for path in command.plugin for word in ("--plugin", str(path))]
    words = ["fovea", *recipe_for(config).next_command(config)]
    words += ["--model", str(command.out.resolve()), *plugins]
    print(f"The model is trained. Next: {shlex.join(words)}")


def run(parsed: Parsed) -> None:
    """Carry out a command."""
    keep_freed_memory()
    with printing_log():
        join_cluster()
        use_cache()
        try:
            _carry_out(parsed)
        except (MemoryError, jax.errors.JaxRuntimeError) as error:
            # A MemoryError has no code.
            if getattr(error, "error_code_string", OUT_OF_MEMORY) != OUT_OF_MEMORY:
                raise
            raise FoveaError(
                "This job needs more memory than there is. Ask for a smaller batch, smaller "
                "displays, or fewer targets or saccades."
            ) from error


def _carry_out(parsed: Parsed) -> None:
    command = parsed.command
    if isinstance(command, Demo):
        command = Evaluate(command.model, command.out, data="sample", trials=command.trials)
    match command:
        case Train():
            assert parsed.config is not None
            _train(command, parsed.config)
        case Evaluate():
            from fovea_jax.cli.evaluate import run_evaluate

            run_evaluate(command)
        case Search():
            from fovea_jax.cli.search import run_search

            run_search(command)
        case Compare():
            from fovea_jax.cli.compare import run_compare

            run_compare(command)
        case Psychophysics():
            from fovea_jax.cli.psychophysics import run_psychophysics

            run_psychophysics(command)
        case Foveate():
            from fovea_jax.cli.foveate import run_foveate

            run_foveate(command)
        case Figures():
            from fovea_jax.cli.experiments import run_figures

            run_figures(command)
        case Sweep():
            from fovea_jax.cli.experiments import run_sweep

            run_sweep(command, parsed)
        case Replay():
            from fovea_jax.cli.experiments import run_replay

            run_replay(command)
