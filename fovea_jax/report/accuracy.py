"""Accuracy tables as figures."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fovea_jax.evaluation.statistics import Table, grouped
from fovea_jax.report.style import BLUE, ORANGE, draw_series, legend_below, panels, series_style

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
    title = f"contrast {contrast:g}, {saccades} {'saccade' if saccades == 1 else 'saccades'}"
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


def draw_accuracy(axes: Any, rows: Table, along: str, label: str, series: int, name: str) -> None:
    """Accuracy against a column, whose axis gets this `label`, as one named series."""
    draw_series(axes, rows, along, "accuracy", times=100, label=name, **series_style(series))
    axes.set(xlabel=label, ylabel="accuracy (%), with 95% interval")
    if along == "saccades":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def summary_figure(summary: Table) -> Figure:
    """Accuracy against the number of saccades, at each contrast."""
    figure, ((axes,),) = panels(1, 1, size=(6, 3.4))
    forced = [row for row in summary if row["saccades"] != "auto"]
    for index, (group, rows) in enumerate(grouped(forced, ["contrast"])):
        name = "all displays" if group["contrast"] is None else f"contrast {group['contrast']:g}"
        draw_accuracy(axes, rows, "saccades", "saccades", index, name)
    legend_below(figure)
    return figure
