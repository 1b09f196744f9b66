"""Time this library beside its peers, in one run, on the default device: a GPU if there is one.

python benchmarks/speed.py [WORD ...] [--eager]

With words, only the workloads whose names hold one; `commands` is the table of whole processes.
`--eager` skips `torch.compile`. Each side runs in a process of its own, at its best batch size.
"""

import functools
import importlib
import multiprocessing
import resource
import shutil
import sys
from typing import Any, NamedTuple

import commands

SMALL, LARGE, JOB = (16, 32, 64, 128), (64, 256, 1024), (4096,)
if shutil.which("nvidia-smi"):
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
WORKLOADS: dict[str, tuple[Side | None, Side]] = {
    "`paper` search, `search_images`": (own("search_images", "paper", 3, at=JOB), SEARCH),
    "`paper` search, `fovea search`": (None, SEARCH),
    "`paper` search, `jit(vmap(search))`": (own("paper_search"), SEARCH),
    "`paper` search, displays included": (own("evaluate", at=JOB), peer("baseline", "evaluate")),
    "`belief`, stopping by itself": (own("search_images", "belief", None, at=JOB), SEARCH),
    "glimpse of a prepared scene": (own("glimpse"), ENCODE),
    "pyramid and one glimpse": (own("first_glimpse", 128, (10, 24, 6)), ENCODE),
    "Where training": (
        own("train_where", at=(64, 128, *LARGE[1:])),
        peer("baseline", "train_where"),
    ),
    "What training": (own("train_what", at=(*SMALL[1:], 256)), peer("baseline", "train_what")),
    "displays": (own("display"), peer("baseline", "display", at=(32, *LARGE))),
    "RetinotopicNet training": (
        own("train_retinotopic", at=SMALL[:3]),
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
}


def _measure(side: Side, eager: bool) -> dict[str, Any]:
    module = importlib.import_module(side.module)
    make = functools.partial(getattr(module, side.function), *side.arguments)
    result = module.best(make, side.batches, eager)
    return {"megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024} | result


@functools.cache
def measure(side: Side | None) -> dict[str, Any]:
    """The best `rate` a second, `how` it was reached, peak `megabytes`, and perhaps `flops`."""
    if side is None:
        rate, megabytes = commands.search_rate()
        return {"rate": rate, "how": commands.MORE, "megabytes": megabytes}
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (side, "--eager" in sys.argv))


def main() -> None:
    """Print Markdown tables."""
    words = [word for word in sys.argv[1:] if word != "--eager"] or [""]
    products = measure(own("matrix_product", at=(2048,)))
    peak = products["rate"] * products["flops"]
    print(f"Matrix products: {peak / 1e9:,.0f} GFLOP/s\n")
    print("| workload | ours, a second (batch) | peer | ratio | peak MB, ours / peer | share (%) |")
    print("|---" * 6 + "|")
    for name, sides in WORKLOADS.items():
        if any(word in name for word in words):
            ours, theirs = both = [measure(side) for side in sides]
            cells = [f"{side['rate']:,.0f} ({side['how']})" for side in both]
            cells += [f"{ours['rate'] / theirs['rate']:.1f}"]
            cells += [" / ".join(f"{side['megabytes']:,.0f}" for side in both)]
            cells += [
                f"{100 * ours['rate'] * ours['flops'] / peak:.0f}" if ours.get("flops") else ""
            ]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if any(word in "commands" for word in words):
        commands.print_commands()


if __name__ == "__main__":
    main()
