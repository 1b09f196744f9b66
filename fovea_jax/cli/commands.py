"""Carrying out a command. Each imports only what it needs, to start quickly."""

import jax

from fovea_jax.allocator import keep_freed_memory
from fovea_jax.cli.arguments import (
    Demo,
    Evaluate,
    Figures,
    Psychophysics,
    Replay,
    Search,
    Sweep,
    Train,
)
from fovea_jax.cli.console import progress_bars
from fovea_jax.cli.parsing import Parsed
from fovea_jax.config import ModelConfig
from fovea_jax.data.download import cache_folder
from fovea_jax.devices import join_cluster


def _train(command: Train, config: ModelConfig) -> None:
    from fovea_jax.training.train import train

    with progress_bars() as progress:
        train(config, command.out, progress=progress)
    print(f"The model is trained. Next: fovea evaluate --model {command.out.resolve()}")


def run(parsed: Parsed) -> None:
    """Carry out a command."""
    keep_freed_memory()
    join_cluster()
    if jax.config.jax_compilation_cache_dir is None:  # pyright: ignore[reportAttributeAccessIssue]
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    command = parsed.command
    if isinstance(command, Demo):
        command = Evaluate(command.model, command.out, data="sample", trials=command.trials)
    if isinstance(command, Train):
        assert parsed.config is not None
        return _train(command, parsed.config)
    if isinstance(command, Evaluate):
        from fovea_jax.cli.evaluate import run_evaluate

        return run_evaluate(command)
    if isinstance(command, Search):
        from fovea_jax.cli.search import run_search

        return run_search(command)
    from fovea_jax.cli import experiments

    match command:
        case Figures():
            experiments.run_figures(command)
        case Sweep():
            experiments.run_sweep(command, parsed)
        case Psychophysics():
            experiments.run_psychophysics(command)
        case Replay():
            experiments.run_replay(command)
