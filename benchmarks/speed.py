"""Time this library beside its peers, in one run, on the default device: a GPU if there is one.

python benchmarks/speed.py [WORD ...] [--eager]

With words, only the workloads whose names hold one; `commands` is the table of whole processes.
`--eager` skips `torch.compile`. Each side runs in a process of its own, at its best batch size,
and the two take turns.
"""

import functools
import importlib
import multiprocessing
import os
import resource
import shutil
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import commands
import numpy as np
from timing import Ways, quickest

ROUNDS, EAGER, GPU = 5, "--eager" in sys.argv, bool(shutil.which("nvidia-smi"))
ROWS_AT_ONCE = 8 if GPU else 1  # On a GPU, compiling takes far longer than timing does.
SMALL, LARGE, JOB = (16, 32, 64, 128), (64, 256, 1024), (4096,)
if GPU:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The processes share the card.
    SMALL, LARGE, JOB = (256, 2048, 8192), (256, 2048, 8192), (32_768,)


class Side(NamedTuple):
    """`module.function(*arguments, batch)` returns the work."""

    module: str
    function: str
    arguments: tuple
    batches: tuple[int, ...]


def own(function: str, *arguments: Any, at: tuple[int, ...] = SMALL) -> Side:
    return Side("ours", function, arguments, at)


def peer(function: str, *arguments: Any, at: tuple[int, ...] = LARGE) -> Side:
    return Side("peers", function, arguments, at)


SEARCH, ENCODE = peer("baseline", "search"), peer("baseline", "encode")
GREY, COLOUR = ((128, 128, 1), 64, 64), ((251, 333, 3), 48, 40)
WORKLOADS: dict[str, tuple[Side, Side]] = {
    "`paper` search, `search_images`": (own("search_images", "paper", 3, at=JOB), SEARCH),
    "`paper` search, `fovea search`": (Side("commands", "searching", (), (8192,)), SEARCH),
    "`paper` search, `jit(vmap(search))`": (own("paper_search"), SEARCH),
    "`belief`, stopping by itself, size known": (
        own("search_images", "belief", None, at=JOB),
        SEARCH,
    ),
    "`paper` search, displays included": (own("evaluate", at=JOB), peer("baseline", "evaluate")),
    "glimpse of a prepared scene": (own("glimpse"), ENCODE),
    "pyramid and one glimpse": (own("first_glimpse", 128, (10, 24, 6)), ENCODE),
    "Where training": (
        own("train_where", at=(64, 128, *LARGE[1:])),
        peer("baseline", "train_where"),
    ),
    "What training": (own("train_what", at=(*SMALL[1:], 256)), peer("baseline", "train_what")),
    "displays": (own("display"), peer("baseline", "display", at=(32, *LARGE))),
    "RetinotopicNet training": (
        own("train_retinotopic", at=SMALL[1:]),
        peer("retinotopic", True, at=SMALL),
    ),
    "RetinotopicNet inference": (own("classify"), peer("retinotopic", False, at=SMALL)),
    "sampler, against `grid_sample`": (own("log_polar", *GREY), peer("grid_sample", *GREY)),
    "sampler, against `warpPolar`": (own("log_polar", *GREY), peer("warp_polar", *GREY, at=(256,))),
    **{
        f"`paper` search at batch {n:,}": (
            own("paper_search", at=(n,)),
            SEARCH._replace(batches=(n,)),
        )
        for n in (1, 64, 4096)
    },
    **{
        f"untuned: pyramid and glimpse, {side} pixels, retina {' x '.join(map(str, retina))}": (
            own("first_glimpse", side, retina),
            peer("dense_retina", side, retina),
        )
        for side, retina in ((90, (9, 15, 4)), (200, (11, 32, 6)))
    },
    "untuned: sampler, 333 x 251 in colour": (
        own("log_polar", *COLOUR),
        peer("grid_sample", *COLOUR, at=SMALL),
    ),
    **{
        f"`{name}` finds a grating, against NumPy": (
            own("searcher", name, at=(ours,)),
            peer("searcher", name, at=theirs),
        )
        for name, ours, theirs in (
            ("ideal", 512, (32,)),
            ("elm", 16_384, (1024, 4096, 16_384)),
            ("map", 16_384, (1024, 4096, 16_384)),
        )
    },
    "`foveate` of 1,920 x 1,080, against OpenCV": (
        own("foveate", (1080, 1920, 3), at=(1,)),
        peer("foveate", (1080, 1920, 3), at=(1,)),
    ),
    "MultiMatch, against multimatch-gaze": (
        own("multimatch", at=(16_384,)),
        peer("multimatch", at=(256,)),
    ),
}


@functools.cache
def _ways(side: Side, eager: bool) -> Ways:
    module = importlib.import_module(side.module)
    make = functools.partial(getattr(module, side.function), *side.arguments)
    return module.ways(make, side.batches, eager)


def _compile(side: Side, eager: bool) -> None:
    _ways(side, eager)


@functools.cache
def _quickest(side: Side, eager: bool) -> str:
    return quickest({how: pace for how, (pace, _) in _ways(side, eager).items()})


def _measure(side: Side, eager: bool) -> dict[str, Any]:
    how = _quickest(side, eager)
    pace, facts = _ways(side, eager)[how]
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"rate": pace(), "how": how, "megabytes": megabytes} | facts


def start(sides: set[Side], processes: dict[Side, Any]) -> None:
    """Keep a process for each of these sides alone, and let the new ones compile together."""
    for side in set(processes) - sides:
        processes.pop(side).close()
    compiling = []
    for side in sides - set(processes):
        processes[side] = multiprocessing.get_context("spawn").Pool(1)
        compiling.append(processes[side].apply_async(_compile, (side, EAGER)))
        if not GPU:
            compiling[-1].wait()  # A peer times its batch sizes to choose which to compile.
    for each in compiling:
        each.get()


def race(sides: Sequence[Side], processes: dict[Side, Any]) -> list[list[dict[str, Any]]]:
    """Each side's measurements. They take turns, so that any other load slows both."""
    _, *rounds = (
        [processes[side].apply(_measure, (side, EAGER)) for side in sides]
        for _ in range(1 + ROUNDS)
    )
    return [[results[number] for results in rounds] for number in range(len(sides))]


def _row(ours: list[dict], theirs: list[dict]) -> list[str]:
    rates = np.array([[result["rate"] for result in side] for side in (ours, theirs)])
    (own_rate, peer_rate), facts = np.median(rates, 1), (ours[0], theirs[0])
    return [
        f"{own_rate:,.0f} ({ours[0]['how']})",
        f"{peer_rate:,.0f} ({theirs[0]['how']})",
        "{:.1f} ({:.1f} to {:.1f})".format(*np.quantile(rates[0] / rates[1], [0.5, 0, 1])),
        " / ".join(f"{side['megabytes']:,.0f}" for side in facts),
    ]


def main() -> None:
    """Print Markdown tables."""
    words, processes = [word for word in sys.argv[1:] if word != "--eager"] or [""], {}
    print("| workload | ours, a second (batch) | peer | ratio | peak MB, ours / peer |")
    print("|---" * 5 + "|")
    names = [name for name in WORKLOADS if any(word in name for word in words)]
    for first in range(0, len(names), ROWS_AT_ONCE):
        group = names[first : first + ROWS_AT_ONCE]
        start({side for name in group for side in WORKLOADS[name]}, processes)
        for name in group:
            cells = _row(*race(WORKLOADS[name], processes))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    start(set(), processes)
    if any(word in "commands" for word in words):
        commands.print_commands()


if __name__ == "__main__":
    main()
