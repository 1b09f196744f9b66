"""Each command as a whole process, with an empty cache of compiled programs and then a full one."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from timing import Pace, Ways

STACK = """
import jax, numpy, fovea_jax as fj
draw = jax.jit(jax.vmap(fj.ClutterDisplays(fj.load_dataset("sample"), contrast=0.7).draw))
images = draw(jax.random.split(jax.random.key(0), 256)).image
for name, count in ("one", 1), ("some", 64), ("many", 64 + {more}):
    numpy.save(name, numpy.resize(images, (count, 128, 128)))
import PIL.Image, skimage.data
photograph = PIL.Image.fromarray(skimage.data.coffee())
photograph.resize((1920, 1280)).save("photo.jpg")
photograph.crop((170, 15, 412, 305)).save("cup.png")
"""
COMMANDS = (
    "--help",
    "search one.npy",
    "search some.npy --model paper --saccades 3 --scanpaths fixations.csv",
    "search photo.jpg --example cup.png",
    "foveate photo.jpg --gaze 700 400",
    "replay fixations.csv --model paper",
    "demo",
    "evaluate --model retinotopic-cluttered --data sample --fixed-only",
    "train quick --data sample --steps 10",
    "sweep --model paper --data sample --vary display.noise=0.5,1",
    "psychophysics --data sample --trials 32 --eccentricities 10 30",
    "psychophysics --task gabor --trials 500",
    "figures --trials 64",
)


def _run(command: str, folder: str, cache: str, out: str = "") -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    words = [sys.executable, "-m", "fovea_jax", *command.split(), *(["--out", out] if out else [])]
    # An installed package has its bytecode, and the command line's own cache is the one measured.
    unwanted = "PYTHONDONTWRITEBYTECODE", "JAX_COMPILATION_CACHE_DIR"
    inherited = {name: value for name, value in os.environ.items() if name not in unwanted}
    environment, start = inherited | {"FOVEA_CACHE_DIR": cache}, time.perf_counter()
    with Path(folder, "log").open("w") as log:
        process = subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(Path(folder, "log").read_text())
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def _folder(more: int) -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory()
    subprocess.run([sys.executable, "-c", STACK.format(more=more)], cwd=folder.name, check=True)
    return folder


def searching(more: int) -> tuple[Pace, float]:
    """How fast `fovea search` gets through `more` pictures once started; and its peak megabytes."""
    folder = _folder(more)

    def search(name: str) -> tuple[float, float]:
        return _run(f"search {name}.npy --model paper --saccades 3", folder.name, "cache")

    search("some")
    return lambda: more / (search("many")[0] - search("some")[0]), search("many")[1]


def ways(make: Callable[[int], tuple[Pace, float]], batches: Sequence[int], eager: bool) -> Ways:
    """A command has one way to run."""
    pace, megabytes = make(*batches)
    return {f"{batches[0]}": (pace, {"megabytes": megabytes})}


def print_commands() -> None:
    """Print a Markdown table."""
    print("\n| `fovea` | cold (s) | warm (s) | cold (MB) | warm (MB) |\n|---|---|---|---|---|")
    with _folder(0) as folder:
        for number, command in enumerate(COMMANDS):
            resumes = command.startswith(("train", "sweep", "psychophysics"))
            times, sizes = zip(
                *(_run(command, folder, f"cache{number}", f"{n}{number}" * resumes) for n in "ab"),
                strict=True,
            )
            cells = [f"{time:.1f}" for time in times] + [f"{size:,.0f}" for size in sizes]
            print(f"| `{command}` | {' | '.join(cells)} |", flush=True)
