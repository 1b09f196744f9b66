"""Figures of psychophysical experiments."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.statistics import Row, Table, grouped, proportions
from fovea_jax.experiments.psychometric import psychometric_curve, psychometric_levels
from fovea_jax.experiments.tradeoffs import sign_change
from fovea_jax.report.accuracy import draw_accuracy
from fovea_jax.report.style import (
    BLUE,
    GREEN,
    ORANGE,
    draw_series,
    legend_below,
    log_axis,
    panels,
    series_style,
)

SIZE = (5.6, 3.6)


def _axis_label(column: str, unit: str) -> str:
    units = {"eccentricity": unit, "contrast": "0 to 1"}
    return f"{column} ({units[column]})" if column in units else column


def _group_label(group: Row, unit: str) -> str:
    def part(name: str, value: Any) -> str:
        text = value if isinstance(value, str) else f"{name} {value:g}"
        if name == "eccentricity":
            text += "°" if unit == "degrees" else " px"
        return text

    return ", ".join(part(*pair) for pair in group.items() if pair[1] is not None) or "all trials"


def _grouping(fits: Table) -> list[str]:
    """The columns by which the trials were grouped, which come first in a fit."""
    names = list(fits[0])
    return names[: names.index("along")]


def psychometric_figure(trials: Table, fits: Table) -> Figure:
    """Accuracy at each level, with the curves that `fit_psychometric` fitted to those trials."""
    figure, ((axes,),) = panels(1, 1, size=SIZE)
    along, unit = fits[0]["along"], fits[0]["unit"]
    groups = psychometric_levels(trials, along, _grouping(fits))
    for index, ((group, levels), fit) in enumerate(zip(groups, fits, strict=True)):
        style, label = series_style(index), _group_label(group, unit)
        draw_series(axes, levels, along, "correct", times=100, linestyle="", label=label, **style)
        tried = [row[along] for row in levels]
        x = (np.geomspace if along == "contrast" else np.linspace)(min(tried), max(tried), 200)
        axes.plot(x, 100 * psychometric_curve(fit, x), color=style["color"])
    if along == "contrast":
        log_axis(axes.xaxis)
    axes.set(xlabel=_axis_label(along, unit), ylabel="accuracy (%), with 95% interval")
    axes.set_ylim(0, 102)
    legend_below(figure)
    return figure


def threshold_figure(fits: Table) -> Figure:
    """Thresholds against the last column that they were grouped by, with a line for the others.

    Where the data leave an end of the interval open, the bar runs off the plot. Where they leave
    both open, there is only a cross on the x axis.
    """
    if not _grouping(fits):
        raise FoveaError("Thresholds need a column to be plotted against: fit them `by` one.")
    *others, x = _grouping(fits)
    fits = [fit | {x: "any" if fit[x] is None else fit[x]} for fit in fits]
    along, unit = fits[0]["along"], fits[0]["unit"]
    values = np.array([[fit[f"threshold{end}"] for end in ("", "_low", "_high")] for fit in fits])
    bounded = np.isfinite(values) & (values != 0)
    known = bounded[:, 1:].any(1)
    finite = values[bounded & (known[:, None] | ~known.any())]
    room = 0.1 * np.ptp(finite) + 0.01
    limits = finite.min() - room, finite.max() + room
    if along == "contrast":
        limits = finite.min() / 1.3, finite.max() * 1.3
    ends = [dict(zip(("low", "high"), row, strict=True)) for row in values[:, 1:].clip(*limits)]
    figure, ((axes,),) = panels(1, 1, size=SIZE)
    shown = [fit | end for fit, end, kept in zip(fits, ends, known, strict=True) if kept]
    if unknown := [fit[x] for fit, kept in zip(fits, known, strict=True) if not kept]:
        marks = {"color": "grey", "clip_on": False, "label": "no threshold in the range tried"}
        axes.plot(unknown, [limits[0]] * len(unknown), "x", **marks)
    for index, (group, rows) in enumerate(grouped(shown, others)):
        label = _group_label(group, unit)
        draw_series(axes, rows, x, "threshold", label=label, **series_style(index))
    if along == "contrast":
        log_axis(axes.yaxis)
    meaning = f"threshold {_axis_label(along, unit)},\nwith 95% interval"
    axes.set(xlabel=_axis_label(x, unit), ylabel=meaning, ylim=limits)
    legend_below(figure)
    return figure


def speed_accuracy_figure(table: Table) -> Figure:
    """The table of `speed_accuracy`."""
    figure, ((axes,),) = panels(1, 1, size=SIZE)
    names = {"deadline": "answer forced", "confidence": "stopping by itself"}
    for index, (group, rows) in enumerate(grouped(table, ["rule"])):
        draw_accuracy(axes, rows, "mean_saccades", "mean saccades", index, names[group["rule"]])
    legend_below(figure)
    return figure


def saccade_figure(saccades: Table) -> Figure:
    """The distributions of amplitude, direction and landing error in a recording's saccades."""
    if not saccades:
        raise FoveaError("No saccade was made, so there is none to draw.")
    figure, (grid,) = panels(1, 3, size=(3.6, 3))
    unit = saccades[0]["unit"]
    labels = {
        "amplitude": f"amplitude ({unit})",
        "direction": "direction (degrees; 0 right, 90 up)",
        "landing_error": f"landing from the target ({unit})",
    }
    for axes, (column, label) in zip(grid, labels.items(), strict=True):
        rows = [row for row in saccades if row[column] is not None]
        values, first = (np.array([row[n] for row in rows]) for n in (column, "saccade"))
        bins = np.histogram_bin_edges(values, 24, (0, 360) if column == "direction" else None)
        for chosen, colour, name in ((first == 1, BLUE, "first"), (first > 1, ORANGE, "later")):
            style = {"histtype": "step", "linewidth": 1.5, "color": colour}
            axes.hist(values[chosen], bins, label=f"{name} saccades", **style)
        axes.set(xlabel=label, ylabel="saccades (count)")
        axes.spines[["top", "right"]].set_visible(False)
    grid[1].set_xticks(range(0, 361, 90))
    legend_below(figure)
    return figure


def false_detection_figure(trials: Table) -> Figure:
    """How often an answer was about a place that held no target."""
    figure, ((axes,),) = panels(1, 1, size=SIZE)
    table = proportions(trials, "false_detection", by=["contrast", "eccentricity"])
    table = [row | {"placed": row["eccentricity"] is not None} for row in table]
    for index, (group, rows) in enumerate(grouped(table, ["contrast", "placed"])):
        label = _group_label({"contrast": group["contrast"]}, trials[0]["unit"])
        if not group["placed"]:
            is_empty = group["contrast"] == 0
            label = "empty displays" if is_empty else label
            colour = "grey" if is_empty else series_style(index)["color"]
            axes.axhline(100 * rows[0]["false_detection"], color=colour, ls="--", label=label)
        else:
            style = series_style(index) | {"label": label}
            draw_series(axes, rows, "eccentricity", "false_detection", times=100, **style)
    axes.set_xlabel(_axis_label("eccentricity", trials[0]["unit"]))
    axes.set_ylabel("false detections (%), with 95% interval")
    legend_below(figure)
    return figure


def information_figure(table: Table) -> Figure:
    """The table of `information_gain`, and where the measured gain changes sign."""
    figure, ((axes,),) = panels(1, 1, size=SIZE)
    axes.axhline(0, color="grey", linewidth=0.8)
    for index, (group, rows) in enumerate(grouped(table, ["kind"])):
        rows = [
            row | {"eccentricity": "any"} if row["eccentricity"] is None else row for row in rows
        ]
        draw_series(axes, rows, "eccentricity", "gain", label=group["kind"], **series_style(index))
    if (frontier := sign_change(table)) is not None:
        axes.axvline(frontier, color=GREEN, linestyle="--", label=f"changes sign at {frontier:.2g}")
    axes.set_xlabel(_axis_label("eccentricity", table[0]["unit"]))
    axes.set_ylabel("gain from one saccade (nats),\nwith 95% interval")
    legend_below(figure)
    return figure
