"""Cross-validate `human` by scene, with each term left out in turn.

python benchmarks/people.py DATA [photo]

DATA holds `interiors/` and `osie/`. Free viewing is fitted first, without one fold of OSIE. Each
fit to search begins from that. Every score is of scenes that its fit never saw. Scanpaths are drawn
from each model's own map, but in the row that has the search gains. With `photo`, that model alone
is scored, unfitted. It reads every fixation closely, so it gets one fold and three people.
"""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import jax
import numpy as np

import fovea_jax as fj
from fovea_jax.models.human.agent import TERMS
from fovea_jax.models.human.training import fit_task
from fovea_jax.models.model import assemble
from fovea_jax.models.registry import recipe_for
from fovea_jax.people.likelihood import Fixations
from fovea_jax.people.summaries import COLUMNS, pooled

FOLDS = 5
BLIND = {"blind to the picture": ("target", "objects")}
REMOVED = {"human": ()} | {f"without {term}": (term,) for term in TERMS} | BLIND


def unfitted() -> fj.Model:
    spec = fj.Spec(fj.preset("human-interiors"), ("target",), 3)
    weights = recipe_for(spec.config).init(jax.random.key(0), spec)
    return assemble(spec, weights | {"means": fj.load_model("photo").weights()["means"]})


def of_scenes(fixations: Fixations, scenes: np.ndarray) -> Fixations:
    """So that each picture is read once, and not once for each fold."""
    counts = np.diff(fixations.first_trials)
    trials = np.repeat(scenes, counts)
    return fixations._replace(
        scenes=jax.tree.map(lambda rows: rows[scenes], fixations.scenes),
        first_trials=np.cumsum([0, *counts[scenes]]),
        gazes=fixations.gazes[trials],
        saccades=fixations.saccades[trials],
    )


def fitted(task: str, start: fj.Model, fixations: Fixations, without: tuple) -> fj.Model:
    kept = np.array([term not in without for term in TERMS])
    model = start.replace(agent=start.agent.replace(kept=kept, search_gains=np.ones(len(TERMS))))
    return fit_task(fj.Trainer(start.spec, None, lambda: None), task, model, fixations)


def cross_validate(
    task: str, start: fj.Model, folder: Path, removed: dict[str, tuple], folds: range
) -> fj.Model:
    """Print the table so far after each fold. Returns the last fit of the whole model."""
    recordings, rows, whole = fj.read_recordings(folder), defaultdict(list), start
    fixations = fj.prepare_fixations(start, recordings)
    for fold in folds:
        _, held_out = recordings.split(FOLDS, fold)
        names = {scene.image for scene in held_out.scenes}
        lesson = of_scenes(fixations, np.array([s.image not in names for s in recordings.scenes]))
        models = {name: fitted(task, start, lesson, terms) for name, terms in removed.items()}
        gains = start.agent.search_gains
        whole = start.replace(agent=models["human"].agent.replace(search_gains=gains))
        if task == "search":
            models["human, with its search gains"] = whole
        for row in fj.compare(models, held_out).by_scene:
            rows[row["model"]].append(row)
        print(f"\n{folder.name}, {len(rows['human'])} held-out scenes:\n")
        print_table(rows, list(models))
    return whole


def mean(values: list[Any], *, interval: bool = False) -> str:
    row = pooled([value or 0 for value in values], [value is not None for value in values], "mean")
    form = "{mean:.3f} ({low:.2f} to {high:.2f})" if interval else "{mean:.3f}"
    return "" if row["mean"] is None else form.format(**row)


def print_table(rows: dict[str, list[dict]], models: list[str]) -> None:
    print(f"| model | bits | bits lost | {' | '.join(COLUMNS[1:])} |\n{'|---' * 10}|")
    for name in models:
        own, whole = ([row["bits"] for row in rows[each]] for each in (name, "human"))
        cells = [mean(each, interval=True) for each in (own, list(np.subtract(whole, own)))]
        cells += [mean([row[column] for row in rows[name]]) for column in COLUMNS[1:]]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(data: Path) -> None:
    fj.keep_freed_memory()
    removed = {"human": (), "blind to the picture": ("objects",)}
    viewing = cross_validate("viewing", unfitted(), data / "osie", removed, range(1))
    cross_validate("search", viewing, data / "interiors", REMOVED, range(FOLDS))


def unfitted_photo(data: Path) -> None:
    _, held_out = fj.read_recordings(data / "interiors").split(FOLDS, 0)
    print(
        *fj.compare(fj.load_model("photo"), held_out.of_subjects(["01", "02", "03"])).scores,
        sep="\n",
    )


if __name__ == "__main__":
    (unfitted_photo if sys.argv[2:] == ["photo"] else main)(Path(sys.argv[1]))
