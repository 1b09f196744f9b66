"""Figures of models beside people."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from fovea_jax.evaluation.statistics import Table, grouped
from fovea_jax.people.cells import cell_side
from fovea_jax.people.predictions import Prediction
from fovea_jax.report.style import (
    COLOURS,
    GREEN,
    SKY,
    draw_series,
    legend_below,
    panels,
    series_style,
    show,
)

MOST_PATHS, MOST_SACCADES = 5, 4
PANEL_WIDTH = 3.4  # In inches.
OUTLINED = {"path_effects": [withStroke(linewidth=3, foreground="white")]}


def _draw_observers(axes: Any, table: Table, x: str) -> None:
    """People in black. An interval is missing if there is only one scene."""
    for index, (group, rows) in enumerate(grouped(table, ["model"])):
        name = str(group["model"])
        style = series_style(index) | ({"color": "black"} if name == "people" else {})
        # Matplotlib leaves out of its legend any label that starts with an underscore.
        draw_series(axes, rows, x, "share", times=100, label=f" {name}", **style)
    axes.set_ylim(bottom=0)


def found_figure(table: Table) -> Figure:
    """The share of targets found against the number of saccades, from `Comparison.found`."""
    figure, ((axes,),) = panels(1, 1, size=(5, 3.4))
    _draw_observers(axes, table, "saccades")
    axes.set(xlabel="saccades", ylabel="targets found (%)", ylim=(0, 100))
    legend_below(figure)
    return figure


def saccade_distribution_figure(table: Table) -> Figure:
    """Saccades' amplitudes and directions, from `Comparison.saccades`."""
    figure, (row,) = panels(1, 2, size=(4.6, 3.2))
    for axes, (group, rows) in zip(row, grouped(table, ["measure"]), strict=True):
        _draw_observers(axes, rows, "value")
        axes.set(xlabel=group["measure"], ylabel="saccades (%)")
    row[1].set_xticks([0, 90, 180, 270], ["0, right", "90, up", "180, left", "270, down"])
    legend_below(figure)
    return figure


def _picture_panels(rows: int, columns: int, picture: np.ndarray, width: float) -> tuple:
    tall = np.clip(picture.shape[0] / picture.shape[1], 0.4, 1.6)
    figure, grid = panels(rows, columns, size=(width, width * tall + 0.1))
    for axes in grid.flat:
        show(axes, picture)
        axes.set(xticks=[], yticks=[], xlabel="", ylabel="")
    return figure, grid


def _draw_box(axes: Any, box: Sequence[float] | None) -> None:
    if box is not None:
        left, top, width, height = box
        axes.add_patch(Rectangle((left, top), width, height, fill=False, color=GREEN, linewidth=2))


def side_by_side_figure(
    picture: np.ndarray,
    scanpaths: Mapping[str, Sequence[np.ndarray]],
    box: Sequence[float] | None = None,
) -> Figure:
    """A panel for each observer, with its first few scanpaths. Squares mark where they start."""
    figure, (row,) = _picture_panels(1, len(scanpaths), picture, 1.4 * PANEL_WIDTH)
    for axes, (name, paths) in zip(row, scanpaths.items(), strict=True):
        axes.set_title(name, parse_math=False)
        _draw_box(axes, box)
        for path, colour in zip(paths[:MOST_PATHS], COLOURS, strict=False):
            axes.plot(*path.T, "o-", color=colour, markersize=4, linewidth=1.5, **OUTLINED)
            axes.plot(*path[0], "s", color=colour, markersize=7, **OUTLINED)
    return figure


def prediction_figure(prediction: Prediction, box: Sequence[float] | None = None) -> Figure:
    """A row for each of a person's first saccades, and a column for each of the model's maps.

    The line is the path so far, and the cross is where the person looked next.
    """
    picture, gazes, maps = prediction
    saccades = min(len(gazes) - 1, MOST_SACCADES)
    figure, grid = _picture_panels(saccades, len(maps), picture, PANEL_WIDTH * 0.7)
    side = cell_side(np.array(picture.shape[1::-1]))
    for column, (name, probabilities) in zip(grid.T, maps.items(), strict=True):
        column[0].set_title(name, parse_math=False)
        for number, (axes, one) in enumerate(zip(column, probabilities, strict=False)):
            extent = (0, side * one.shape[1], side * one.shape[0], 0)
            axes.imshow(np.sqrt(one), cmap="inferno", alpha=0.7, vmin=0, extent=extent)
            _draw_box(axes, box)
            axes.plot(*gazes[: number + 1].T, "o-", color=SKY, markersize=4, linewidth=1.2)
            axes.plot(*gazes[number + 1], "+", color="white", markersize=10, markeredgewidth=2)
    for number, axes in enumerate(grid[:, 0], 1):
        axes.set_ylabel(f"saccade {number}")
    return figure
