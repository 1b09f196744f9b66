"""The usual figures of a search experiment, and its folder of results."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fovea_jax.evaluation.statistics import Row, Table, grouped
from fovea_jax.experiments.searches import Searches, search_slopes
from fovea_jax.geometry import length_unit
from fovea_jax.report.psychophysics import saccade_figure
from fovea_jax.report.scanpaths import write_scanpaths
from fovea_jax.report.style import (
    COLOURS,
    Plate,
    draw_series,
    legend_below,
    panels,
    plate_files,
    series_style,
)
from fovea_jax.report.tables import write_csv

SEARCH_FILES = (
    *("trials.csv", "fixations.csv", "slopes.csv", "visibility.csv"),
    *plate_files("searches", "fixation-counts", "saccades", "fixation-density"),
)
SIZE = (5.2, 3.6)
MOST_PANELS = 4
SHARE_DRAWN = 0.99  # The longest searches would stretch the axis of counts.
DENSITY_BINS = 41
NAMES = {"d_prime": "foveal d′", "set_size": "set size"}  # noqa: RUF001


def _label(levels: Row) -> str:
    def part(name: str, level: Any) -> str:
        if name == "absent" and level in (0, 1):
            return "absent" if level else "present"
        return f"{NAMES.get(name, name)} {level}"

    return ", ".join(part(*pair) for pair in levels.items()) or "all trials"


def _axis_and_series(searches: Searches) -> tuple[str | None, list[str]]:
    """The factor along the x axis, and the others that vary. The last that varies is the axis."""
    varying = [name for name in searches.factors if len({c[name] for c in searches.cells}) > 1]
    along = "set_size" if "set_size" in varying else (varying or [None])[-1]
    return along, [name for name in varying if name != along]


def _with_interval(rows: Table, name: str) -> Table:
    return [row | {"low": row[f"{name}_low"], "high": row[f"{name}_high"]} for row in rows]


def search_figure(searches: Searches) -> Figure:
    """Fixations and errors against one factor, with a line for each level of the others.

    Against set size, these are means, and the legend has the slopes. Otherwise they are medians.
    """
    along, others = _axis_and_series(searches)
    figure, ((left, right),) = panels(1, 2, size=SIZE)
    measure = "mean_fixations" if along == "set_size" else "median_fixations"
    slopes = search_slopes(searches) if along == "set_size" else []
    for index, (levels, cells) in enumerate(grouped(searches.cells, others)):
        rows = [cell | {"x": cell[along] if along else "all trials"} for cell in cells]
        rows, style, label = sorted(rows, key=lambda r: r["x"]), series_style(index), _label(levels)
        for fit in (fit for fit in slopes if levels.items() <= fit.items()):
            label += ": {slope:.3f} an item ({low:.3f} to {high:.3f})".format(**fit)
        draw_series(left, _with_interval(rows, measure), "x", measure, label=label, **style)
        draw_series(
            right, _with_interval(rows, "error_rate"), "x", "error_rate", times=100, **style
        )
        for axes, column, times, colour, marker, name in (
            (left, "published_median", 1, style["color"], "x", f"{_label(levels)}, as published"),
            (right, "people_error_rate", 100, "black", "+", "people's errors, as published"),
        ):
            if known := [(row["x"], times * row[column]) for row in rows if column in row]:
                axes.plot(*np.transpose(known), marker, color=colour, markersize=9, label=name)
    meanings = measure.replace("_", " "), "errors (%)"
    for axes, meaning in zip((left, right), meanings, strict=True):
        axes.set(ylabel=f"{meaning}, with 95% interval", ylim=(0, None))
        axes.set_xlabel(NAMES.get(along or "", along), parse_math=False)
    legend_below(figure)
    return figure


def fixation_counts(searches: Searches) -> Table:
    """The share of each cell's trials that took each number of fixations."""
    rows = []
    for levels, trials in grouped(searches.recording.trials, searches.factors):
        counts = Counter(trial["saccades"] + 1 for trial in trials)
        for fixations in range(1, max(counts) + 1):
            rows.append(levels | {"fixations": fixations, "share": counts[fixations] / len(trials)})
    return rows


def fixation_count_figure(searches: Searches) -> Figure:
    """The distribution of the number of fixations, in each of the first few series."""
    along, others = _axis_and_series(searches)
    series = list(grouped(fixation_counts(searches), others))[:MOST_PANELS]
    figure, (row,) = panels(1, len(series), size=(4.4, 3.2), sharey=True)
    longest = np.quantile([t["saccades"] + 1 for t in searches.recording.trials], SHARE_DRAWN)
    for axes, (levels, table) in zip(row, series, strict=True):
        for index, (level, rows) in enumerate(grouped(table, [along] if along else [])):
            shares, colour = [100 * row["share"] for row in rows], COLOURS[index % len(COLOURS)]
            axes.stairs(shares, np.arange(len(rows) + 1) + 0.5, color=colour, label=_label(level))
        axes.set(xlabel="fixations", xlim=(0.5, longest + 1.5))
        axes.set_title(_label(levels), parse_math=False)
        axes.locator_params("x", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set_ylabel("trials (%)")
    legend_below(figure)
    return figure


def _later_fixations(searches: Searches) -> np.ndarray:
    """Every fixation but the first, as an offset from the first."""
    scale, _ = length_unit(searches.pixels_per_degree)
    paths = searches.recording.scanpaths
    return np.concatenate([path.gazes[1:] - path.gazes[0] for path in paths]) / scale


def fixation_density(searches: Searches) -> Table:
    """The share of later fixations in each square of a grid about the first fixation."""
    offsets = _later_fixations(searches)
    reach = 1.05 * abs(offsets).max(initial=1e-3)
    edges = np.linspace(-reach, reach, DENSITY_BINS + 1)
    counts, middles = np.histogramdd(offsets, [edges, edges])[0], (edges[1:] + edges[:-1]) / 2
    return [
        {"x": float(middles[i]), "y": float(middles[j]), "share": float(count / len(offsets))}
        for (i, j), count in np.ndenumerate(counts)
        if count
    ]


def fixation_density_figure(searches: Searches) -> Figure:
    """Where the later fixations fall, and how far they are from the first."""
    (_, unit), table = length_unit(searches.pixels_per_degree), fixation_density(searches)
    figure, ((plane, radial),) = panels(1, 2, size=(4.4, 3.4))
    x, y, shares = (np.array([row[name] for row in table]) for name in ("x", "y", "share"))
    order = shares.argsort()
    dots = plane.scatter(x[order], y[order], 40, 100 * shares[order], vmin=0)
    figure.colorbar(dots, label="fixations after the first (%)")
    plane.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})", aspect="equal")
    plane.invert_yaxis()
    radial.hist(np.hypot(*_later_fixations(searches).T), 12, color=COLOURS[0])
    radial.set(xlabel=f"distance from the first fixation ({unit})", ylabel="fixations (count)")
    radial.spines[["top", "right"]].set_visible(False)
    return figure


def search_plates(searches: Searches) -> Iterator[Plate]:
    """Each figure, with its table. Those of saccades are left out if none was made."""
    yield Plate("searches", "Fixations and errors.", search_figure(searches), searches.cells)
    counts = fixation_count_figure(searches), fixation_counts(searches)
    yield Plate("fixation-counts", "How many fixations a search takes.", *counts)
    if saccades := searches.recording.saccades:
        yield Plate("saccades", "The saccades of all cells.", saccade_figure(saccades), saccades)
        density = fixation_density_figure(searches), fixation_density(searches)
        yield Plate("fixation-density", "Where the eye goes, in all cells.", *density)


def write_searches(searches: Searches, out: Path) -> None:
    """Write every table and figure."""
    write_csv(searches.recording.trials, out / "trials.csv")
    write_scanpaths(searches.recording.scanpaths, out / "fixations.csv")
    if _axis_and_series(searches)[0] == "set_size":
        write_csv(search_slopes(searches), out / "slopes.csv")
    if searches.visibility:
        write_csv(searches.visibility, out / "visibility.csv")
    for plate in search_plates(searches):
        plate.save(out)
