"""A sweep's table as a figure."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fovea_jax.evaluation.statistics import Table, grouped
from fovea_jax.report.style import draw_series, legend_below, log_axis, panels, series_style

MOST_COLUMNS = 4
UNITS = {
    "display.frequency": "cycles per pixel",
    "display.bandwidth": "cycles per pixel",
    "display.noise": "0 to 1",
    "display.offset_spread": "pixels",
    "display.max_offset": "pixels",
    "display.width": "pixels",
    "display.height": "pixels",
    "fovea": "pixels",
    "retina.azimuths": "count",
    "where.steps": "steps",
    "where_widths": "units in each layer",
}


def _text(value: Any) -> str:
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _panel(axes: Any, rows: Table, along: str, *others: str) -> None:
    numbers = all(isinstance(row[along], int | float) for row in rows)
    rows = [row | {"x": row[along] if numbers else _text(row[along])} for row in rows]
    for index, (group, series) in enumerate(grouped(rows, others)):
        style = series_style(index)
        each = {"label": "each seed (95% interval)", "linestyle": "", "alpha": 0.5}
        draw_series(axes, series, "x", "accuracy", times=100, **style | each)
        means = {g["x"]: np.mean([r["accuracy"] for r in s]) for g, s in grouped(series, ["x"])}
        x = sorted(means) if numbers else list(means)
        label = ", ".join(f"{name} {_text(v)}" for name, v in group.items()) or "mean of seeds"
        axes.plot(x, [100 * means[value] for value in x], color=style["color"], label=label)
    values = [row["x"] for row in rows]
    if numbers and 0 < 10 * min(values) <= max(values):
        log_axis(axes.xaxis)
    for text in [] if numbers else axes.get_xticklabels():
        text.set(parse_math=False, rotation=20)
    axes.set(xlabel=f"{along} ({UNITS[along]})" if along in UNITS else along, ylabel="accuracy (%)")


def sweep_figure(table: Table) -> Figure:
    """A panel for each setting varied by itself. In a grid, the first is on the x axis."""
    groups = grouped(table, ["varied"])
    columns = min(len(groups), MOST_COLUMNS)
    size = (6, 3.6) if columns == 1 else (3.4, 2.9)
    figure, grid = panels(-(-len(groups) // columns), columns, size=size)
    for axes, (group, rows) in zip(grid.flat, groups, strict=False):
        _panel(axes, rows, *group["varied"].split())
    for axes in grid.flat[len(groups) :]:
        axes.set_axis_off()
    legend_below(figure)
    return figure
