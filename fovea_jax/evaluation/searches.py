"""A search agent's accuracy by contrast, eccentricity and number of saccades."""

import csv
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from typing import NamedTuple

import jax
from jaxtyping import PRNGKeyArray

from fovea_jax.config import DisplayConfig
from fovea_jax.evaluation.batches import summarise_trials
from fovea_jax.evaluation.sources import (
    Cell,
    Stimuli,
    TargetSize,
    cells_for,
    distinct_trials,
    source_for,
)
from fovea_jax.evaluation.statistics import Table, Tally, count_batch
from fovea_jax.models.model import Model
from fovea_jax.progress import Progress, counter, silent
from fovea_jax.stimuli.base import Source
from fovea_jax.storage.journal import NO_JOURNAL, Journal


class Evaluation(NamedTuple):
    """The tables that `evaluate` makes."""

    accuracy: Table
    """A row for each contrast, eccentricity and number of saccades."""
    summary: Table
    """The same over all eccentricities. `saccades` is `auto` where the agent stops by itself."""


def published_accuracy() -> Table:
    """The values behind Figures 4 and 5 of Daucé, Albiges and Perrinet (2020)."""
    text = (files("fovea_jax") / "assets/published_accuracy.csv").read_text()
    return [{k: float(v) for k, v in row.items()} for row in csv.DictReader(text.splitlines())]


def tally_trials(
    key: PRNGKeyArray,
    model: Model,
    source: Source,
    *,
    trials: int,
    saccades: int | None,
    target_size: TargetSize = "known",
    journal: Journal = NO_JOURNAL,
    after_batch: Callable[[int], None] = lambda count: None,
) -> dict[int | None, Tally]:
    """A tally for the answer forced at each look; or, under None, for the agent's last word."""
    looks = [None] if saccades is None else range(saccades + 1)
    trials, in_order = distinct_trials(source, trials)
    tallies = defaultdict(Tally)
    batches = summarise_trials(
        lambda outcome: [count_batch(outcome, look) for look in looks],
        journal,
        key,
        model,
        source,
        trials=trials,
        saccades=saccades,
        in_order=in_order,
        target_size=target_size,
    )
    for size, counts_by_look in batches:
        for look, counts in zip(looks, counts_by_look, strict=True):
            tallies[look].add(counts)
        after_batch(size)
    return tallies


def evaluate(
    model: Model,
    data: Stimuli,
    *,
    trials: int = 1000,
    contrasts: Sequence[float] = (),
    eccentricities: Sequence[float] = (),
    saccades: int = 3,
    stopping: bool = True,
    target_size: TargetSize = "known",
    display: DisplayConfig | None = None,
    seed: int = 0,
    progress: Progress = silent,
    journal: Journal = NO_JOURNAL,
) -> Evaluation:
    """Score `trials` single rollouts in each cell, after 0 to `saccades` saccades.

    `data` is a data set, or any source. Eccentricities default to the paper's nine in a disc, and
    to anywhere in a rectangle. With `stopping`, the agent also stops by itself on the same
    displays, and on empty ones. Real scenes are one cell, in which each is searched at most once.
    An agent that zooms is told the size of a data set's targets, unless `target_size` is None.
    """
    source = source_for(model, data, display)
    cells = cells_for(source, contrasts, eccentricities)
    jobs: list[tuple[Cell, int | None]] = [(cell, saccades) for cell in cells if not cell.is_empty]
    if stopping:
        jobs += [(cell, None) for cell in cells]
    advance = counter(progress, "evaluate", distinct_trials(source, trials)[0] * len(jobs))
    run = partial(
        tally_trials, trials=trials, target_size=target_size, journal=journal, after_batch=advance
    )
    accuracy, pooled = [], defaultdict(Tally)
    for cell, budget in jobs:
        key = jax.random.fold_in(jax.random.key(seed), cell.stream)
        tallies = run(key, model, cell.source, saccades=budget)
        for look, tally in tallies.items():
            pooled["empty" if cell.is_empty else cell.contrast, look].add(tally.totals)
        if budget is not None:
            eccentricity = None if cell.eccentricity is None else round(cell.eccentricity, 2)
            about = {"contrast": cell.contrast, "eccentricity": eccentricity}
            rows = [about | {"saccades": look} | t.accuracy() for look, t in tallies.items()]
            journal.show(rows)
            accuracy += rows
    summary = [
        {"contrast": contrast, "saccades": "auto" if look is None else look} | tally.summary()
        for (contrast, look), tally in pooled.items()
    ]
    return Evaluation(accuracy, summary)
