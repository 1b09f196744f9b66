"""Searching photographs by example: the figures of docs/photographs.md.

    python benchmarks/photographs.py DATA kinds things sheets --out results/photographs

Each search is kept in OUT/TEST.jsonl as it ends, and a later run goes on from there. With no tests,
this only prints the table and draws the chart. `photograph_trials.py` defines the trials.
"""

import itertools
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import photograph_trials as trials
import tyro
from scipy.stats import binomtest

import fovea_jax as fj
from fovea_jax.allocator import keep_freed_memory
from fovea_jax.evaluation.pictures import padded
from fovea_jax.loop import advance, begin
from fovea_jax.models.photo.lattice import tiles_for
from fovea_jax.models.photo.where import TILE
from fovea_jax.report.style import panels, save_figure

MOST_LOOKS, BUDGETS, SCAN_ZOOMS = 128, (2, 4, 8, 12), (1, 1.5, 2.5)


def scan(model: fj.Model, zoom: float = 1.0) -> fj.Model:
    """`--control scan`, at 1 / zoom of the full resolution."""
    agent = fj.with_control(model, "scan").agent
    return model.replace(agent=agent.replace(memory=agent.memory.replace(scan_zoom=float(zoom))))


AGENT: dict[str, Callable] = {"agent": lambda model: model}
SCANS = {f"scan/{zoom}": partial(scan, zoom=zoom) for zoom in SCAN_ZOOMS}
RANDOM = {"random": partial(fj.with_control, name="random")}
TESTS = {  # The trials; who searches with the target there; and who searches without it.
    "kinds": (partial(trials.kind_trials, split="report"), AGENT, AGENT),
    "kinds-scan": (partial(trials.kind_trials, split="report"), {"scan": scan}, {"scan": scan}),
    "kinds-one": (partial(trials.kind_trials, split="report", examples=1), AGENT, AGENT),
    "things": (partial(trials.thing_trials, split="report"), AGENT, AGENT),
    "sheets": (partial(trials.kind_trials, split="report", tiles=4), AGENT, {}),
    "peers": (partial(trials.kind_trials, split="report", tiles=4), AGENT | SCANS | RANDOM, AGENT),
    "sheets-one": (partial(trials.kind_trials, split="report", tiles=4, examples=1), AGENT, {}),
    "coco": (trials.coco_trials, AGENT, AGENT),
    "white-cells": (partial(trials.blood_trials, kind="WBC"), AGENT, {}),
    "platelets": (partial(trials.blood_trials, kind="Platelets"), AGENT, AGENT),
}


@jax.jit
def answers(model: fj.Model, image: Any, size: Any) -> tuple[Any, Any]:
    """Search until the agent stops. Gives the number of looks, and (x, y, presence) after each."""
    scene = model.sensor.prepare(image, size)

    def look(state: tuple) -> tuple:
        carry, kept = advance(model.sensor, model.agent, scene, state[0], looks=1)
        answer = jnp.append(kept.decision.position[0], kept.decision.presence)
        return carry, state[1].at[carry.looks - 1].set(answer)

    first = begin(jax.random.key(0), model.agent, fj.Task.of(image, size=size))
    carry, rows = jax.lax.while_loop(
        lambda state: ~state[0].stopped & (state[0].looks < MOST_LOOKS),
        look,
        (first, jnp.zeros((MOST_LOOKS, 3))),
    )
    return carry.looks, rows


def run(model: fj.Model, trial: trials.Trial) -> dict[str, Any]:
    """One search, and the processor time that it took."""
    (image,), (size,) = padded([fj.as_image(trial.picture, channels=3)], 1, model.sensor)
    start = time.process_time()
    looks, rows = jax.device_get(answers(model, image, size))
    return {
        "seconds": time.process_time() - start,
        "right": [bool(trial.is_right(x, y)) for x, y, _ in rows[:looks]],
        "presence": rows[:looks, 2].tolist(),
        "tiles": int(tiles_for(size)[0].used),
    }


def run_test(name: str, data: Path, out: Path, count: int | None) -> None:
    """Add a line for each pair of trials that is not yet in the file."""
    (make, with_target, without), path = TESTS[name], out / f"{name}.jsonl"
    done, base, examples = len(read(path)), fj.load_model("photo"), None
    for shown, empty in itertools.islice(make(data), done, count):
        if shown.examples is not examples:
            examples, model = shown.examples, base.with_examples(shown.examples)
        line = {f"{who}, target": run(change(model), shown) for who, change in with_target.items()}
        if empty:
            line |= {f"{who}, none": run(change(model), empty) for who, change in without.items()}
        with path.open("a") as file:
            print(json.dumps(line), file=file)


def read(path: Path) -> list[dict]:
    """The lines of a test's file."""
    return [*map(json.loads, path.read_text().splitlines())] if path.exists() else []


def share(flags: Iterable[bool]) -> str:
    """A percentage, with Wilson's 95% interval."""
    flags = [*flags]
    low, high = binomtest(sum(flags), len(flags)).proportion_ci(method="wilson")
    return f"{100 * np.mean(flags):.0f} ({100 * low:.0f} to {100 * high:.0f})"


def arithmetic() -> tuple[float, float]:
    """The GFLOP of one look and of one tile with five examples, as XLA counts them."""
    noise = np.random.default_rng(0).random((5, 64, 64, 3))
    model = fj.load_model("photo").with_examples([*noise])
    look = jax.jit(lambda what, x: what(x)).lower(model.agent.what, jnp.zeros((224, 224, 3)))
    tile = jax.jit(lambda eye, x: eye.tile_scores(x)).lower(
        model.sensor, jnp.zeros((TILE, TILE, 3))
    )
    return look.cost_analysis()["flops"] / 1e9, tile.cost_analysis()["flops"] / 1e9


def cost(who: str, runs: list[dict], prices: tuple[float, float], budget: int = MOST_LOOKS) -> Any:
    """The mean GFLOP of the networks. Only the agent uses Where."""
    looks = np.mean([min(len(run["right"]), budget) for run in runs])
    return prices[0] * looks + (
        prices[1] * np.mean([r["tiles"] for r in runs]) if who == "agent" else 0
    )


def by_condition(path: Path) -> dict[str, list[dict]]:
    """The searches of each searcher, with a target and with none."""
    groups = defaultdict(list)
    for condition, run in itertools.chain.from_iterable(line.items() for line in read(path)):
        groups[condition].append(run)
    return groups


def print_table(out: Path, prices: tuple[float, float]) -> None:
    """`forced` scores the best place, however doubtful. The first search's time is compiling."""
    print("test | searcher | trials | found | forced | false alarms | looks | GFLOP | core s")
    answers_given = []
    for name, (_, searchers, _) in TESTS.items():
        groups = by_condition(out / f"{name}.jsonl")
        for who in searchers if groups else ():
            runs, empty = groups[f"{who}, target"], groups[f"{who}, none"]
            last = [(run["right"][-1], run["presence"][-1]) for run in runs + empty]
            answers_given += last if who == "agent" and empty else []
            found = share(right and presence > 0.5 for right, presence in last[: len(runs)])
            alarms = share(run["presence"][-1] > 0.5 for run in empty) if empty else "-"
            looks, seconds = np.mean([len(r["right"]) for r in runs]), [r["seconds"] for r in runs]
            later = np.mean(seconds[1:])
            print(
                f"{name} | {who} | {len(runs)} | {found} | {share(r['right'][-1] for r in runs)} | "
                f"{alarms} | {looks:.1f} | {cost(who, runs, prices):.0f} | {later:.2f}"
            )
    for low, high in itertools.pairwise((0, 0.2, 0.5, 0.8, 0.95, 1)):
        if rights := [right for right, presence in answers_given if low < presence <= high]:
            print(f"Of {len(rights)} with a presence of {low} to {high}: {share(rights)}% right")


def draw_chart(out: Path, prices: tuple[float, float]) -> None:
    """Forced accuracy on the sheets against arithmetic."""
    if not (groups := by_condition(out / "peers.jsonl")):
        return
    figure, ((axes,),) = panels(1, 1, size=(6, 4))
    curves = {
        f"agent, at most {', '.join(map(str, BUDGETS))} looks": [("agent", b) for b in BUDGETS],
        "scan, at 0.4, 0.67 and full resolution": [(who, MOST_LOOKS) for who in reversed(SCANS)],
        "random gaze, as many looks as the agent": [("random", budget) for budget in BUDGETS],
    }
    for label, points in curves.items():
        rows = []
        for who, budget in points:
            runs = groups[f"{who}, target"]
            test = binomtest(sum(run["right"][:budget][-1] for run in runs), len(runs))
            bounds = test.proportion_ci(method="wilson")
            rows.append([cost(who, runs, prices, budget), test.statistic, *bounds])
            print(f"{who}, at most {budget} looks: {rows[-1][0]:.0f} GFLOP, {test.statistic:.0%}")
        costs, right, low, high = np.transpose(rows)
        (line,) = axes.plot(costs, 100 * right, "o-", label=label)
        axes.fill_between(costs, 100 * low, 100 * high, color=line.get_color(), alpha=0.15, lw=0)
    axes.set(xscale="log", ylim=(0, 100), xlabel="GFLOP for a sheet", ylabel="right, if forced (%)")
    axes.set_xticks([25, 50, 100, 200, 400, 800], [25, 50, 100, 200, 400, 800])
    axes.minorticks_off()
    axes.legend(loc="upper left")
    save_figure(figure, out / "photo-cost.png")


def main(
    data: Path,
    tests: tuple[str, ...] = (),
    /,
    *,
    out: Path = Path("results/photographs"),
    count: int | None = None,
) -> None:
    """Run the tests, or their first `count` trials, and report all that the folder holds."""
    keep_freed_memory()
    out.mkdir(parents=True, exist_ok=True)
    for name in tests:
        run_test(name, data, out, count)
    prices = arithmetic()
    print_table(out, prices)
    draw_chart(out, prices)


if __name__ == "__main__":
    tyro.cli(main)
