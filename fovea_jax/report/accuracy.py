"""Accuracy tables as figures."""

import itertools
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fovea_jax.evaluation.statistics import Table
from fovea_jax.report.style import BLUE, COLOURS, ORANGE, legend_below, panels

MOST_PANELS = 5


def _curve(table: Table, contrast: float, saccades: int, *names: str) -> np.ndarray:
    rows = [row for row in table if (row["contrast"], row["saccades"]) == (contrast, saccades)]
    return np.array([[row[name] for row in rows] for name in names], float)


def _panel(axes: Any, table: Table, published: Table, contrast: float, saccades: int) -> None:
    for count, colour, when, side in ((0, ORANGE, "before", -1), (saccades, BLUE, "after", 1)):
        x, y, low, high = _curve(table, contrast, count, "eccentricity", "accuracy", "low", "high")
        width = 0.4 * np.diff(np.sort(x)).min() if len(x) > 1 else 2.0
        errors = 100 * abs(np.array([y - low, high - y]))
        label = f"{when} saccades (95% interval)"
        axes.bar(x + side * width / 2, 100 * y, width, yerr=errors, color=colour, label=label)
        x, y = _curve(published, contrast, count, "eccentricity", "accuracy")
        if len(x):
            style = {"color": "white", "markeredgecolor": "black", "markersize": 5}
            axes.plot(x + side * width / 2, 100 * y, "o", **style, label="Daucé et al. (2020)")
    title = f"contrast {contrast:g}, {saccades} saccade{'s' * (saccades != 1)}"
    axes.set(title=title, xlabel="target eccentricity (pixels)", ylim=(0, 102))
    axes.spines[["top", "right"]].set_visible(False)


def _row_of_panels(table: Table, published: Table, cells: list[tuple[float, int]]) -> Figure:
    figure, grid = panels(1, len(cells), size=(3.8 if len(cells) > 2 else 8 / len(cells), 3))
    for axes, cell in zip(grid[0], cells, strict=True):
        _panel(axes, table, published, *cell)
    grid[0, 0].set_ylabel("accuracy (%)")
    legend_below(figure)
    return figure


def contrast_figure(table: Table, published: Table) -> Figure:
    """Figure 4: accuracy before and after one saccade, at each contrast."""
    saccades = min(1, max(row["saccades"] for row in table))
    contrasts = dict.fromkeys(row["contrast"] for row in table)
    return _row_of_panels(table, published, [(contrast, saccades) for contrast in contrasts])


def saccades_figure(table: Table, published: Table) -> Figure:
    """Figure 5: accuracy after more and more saccades, at the first contrast."""
    most = max(row["saccades"] for row in table)
    counts = np.unique(np.linspace(min(1, most), most, MOST_PANELS).round().astype(int))
    return _row_of_panels(table, published, [(table[0]["contrast"], int(n)) for n in counts])


def _line(axes: Any, rows: Table, along: str, **style: Any) -> None:
    x, y, low, high = (np.array([r[n] for r in rows]) for n in (along, "accuracy", "low", "high"))
    axes.plot(x, 100 * y, "o-", markersize=3, **style)
    axes.fill_between(x, 100 * low, 100 * high, color=style["color"], alpha=0.2, linewidth=0)
    axes.set_ylabel("accuracy (%), with 95% interval")
    axes.spines[["top", "right"]].set_visible(False)
    if along == "saccades":
        axes.set_xlabel("saccades")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def summary_figure(summary: Table) -> Figure:
    """Accuracy against the number of saccades, at each contrast."""
    figure, grid = panels(1, 1, size=(6, 3.4))
    forced = [row for row in summary if row["saccades"] != "auto"]
    groups = itertools.groupby(forced, lambda row: row["contrast"])
    for colour, (contrast, rows) in zip(itertools.cycle(COLOURS), groups):
        label = "real scenes" if contrast is None else f"contrast {contrast:g}"
        _line(grid[0, 0], list(rows), "saccades", color=colour, label=label)
    legend_below(figure)
    return figure


def transformation_figure(table: Table) -> Figure:
    """A classifier's accuracy against saccades, rotation and scale."""
    meanings = {"rotation": "rotation (degrees)", "scale": "scale (times)"}
    last = [row for row in table if row["saccades"] == table[-1]["saccades"]]
    conditions = [name for name in meanings if any(row["condition"] == name for row in last)]
    figure, grid = panels(1, 1 + len(conditions), size=(3.9, 3.2), sharey=True)
    style = {"color": BLUE, "label": "RetinotopicNet"}
    _line(grid[0, 0], [row for row in table if row["condition"] == "plain"], "saccades", **style)
    for axes, name in zip(grid[0, 1:], conditions, strict=True):
        _line(axes, [row for row in last if row["condition"] == name], "value", **style)
        axes.set_xlabel(meanings[name])
    legend_below(figure)
    return figure
