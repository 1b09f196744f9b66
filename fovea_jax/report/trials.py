"""Pictures of single searches."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.pictures import Result
from fovea_jax.image import as_image
from fovea_jax.models.model import Model
from fovea_jax.report.looks import Trial, answer_text, record_trial, sensor_view, target_text
from fovea_jax.report.style import GREEN, ORANGE, SKY, legend_below, panels, show
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.logpolar import LogPolarSensor
from fovea_jax.stimuli.base import Source
from fovea_jax.storage.files import replacing
from fovea_jax.task import Decision, Map
from fovea_jax.wrappers.lesions import intact

LOWEST_LOG10 = -6
MOST_FRAMES, FRAMES_A_SECOND = 60, 3
MOST_NUMBERED = 24  # A longer scanpath is drawn faintly, with only its first and last numbers.
MOST_IN_TITLE = 6
OUTLINED = {
    "fontsize": 9,
    "weight": "bold",
    "path_effects": [withStroke(linewidth=2, foreground="black")],
}


def _write(axes: Any, text: str, place: Any, colour: str, shift: tuple[int, int] = (3, 3)) -> Any:
    """Small text beside a place, legible on any picture."""
    style = {"textcoords": "offset points", "color": colour, "parse_math": False, **OUTLINED}
    return axes.annotate(text, place, shift, in_layout=False, **style)


def _outline(axes: Any, centre: Any, extent: Any, **style: Any) -> Any:
    (x, y), (width, height) = centre, extent
    corner = x - width / 2, y - height / 2
    return axes.add_patch(Rectangle(corner, width, height, fill=False, **style))


def draw_scanpath(axes: Any, gazes: np.ndarray, sides: Any = None) -> tuple[Any, list[list]]:
    """The gazes, numbered from 1, with a square of the given side about each.

    Returns the line, and the marks that belong to each look.
    """
    is_short, marks = len(gazes) <= MOST_NUMBERED, [[] for _ in gazes]
    weight = (
        {"markersize": 3.5, "linewidth": 1.3}
        if is_short
        else {"markersize": 2, "linewidth": 0.5, "alpha": min(0.5, 2 * MOST_NUMBERED / len(gazes))}
    )
    (line,) = axes.plot(*gazes.T, "o-", color=ORANGE, label="scanpath", **weight)
    axes.plot(*gazes[0], "+", color=SKY, markersize=10, markeredgewidth=2, label="first gaze")
    numbered = range(len(gazes)) if is_short else [*range(MOST_IN_TITLE), len(gazes) - 1]
    last_place, stacked = None, 0
    for look in numbered:
        # The numbers of looks at one place go one below another.
        again = (
            last_place is not None
            and np.hypot(*(gazes[look] - last_place)) < np.ptp(axes.get_xlim()) / 40
        )
        last_place, stacked = gazes[look], stacked + 1 if again else 0
        marks[look].append(_write(axes, str(look + 1), gazes[look], ORANGE, (4, 3 - 9 * stacked)))
        if sides is not None:
            style = {"color": SKY, "linewidth": 0.8, "linestyle": "--", "label": "zoom"}
            marks[look].append(_outline(axes, gazes[look], [sides[look]] * 2, **style))
    return line, marks


def draw_rings(axes: Any, positions: Any, label: str) -> Any:
    """Ring some places, and return the rings."""
    style = {"fillstyle": "none", "markersize": 24, "markeredgewidth": 1.5, "color": GREEN}
    axes.plot([], [], "o", **style | {"markersize": 9}, label=label)
    return axes.plot(*np.reshape(positions, (-1, 2)).T, "o", **style)[0]


def draw_fovea(axes: Any, glimpse: Glimpse) -> None:
    """Outline the pixels that the fovea holds."""
    assert glimpse.fovea is not None
    side, zoom = len(glimpse.fovea), 1 if glimpse.zoom is None else float(glimpse.zoom)
    middle = np.asarray(glimpse.gaze) + zoom * ((side - 1) / 2 - side // 2)
    _outline(axes, middle, (zoom * side, zoom * side), color=SKY, label="fovea")


def draw_trial(axes: Any, trial: Trial, looks: int | None = None) -> None:
    """The display, its targets, and the first `looks` gazes."""
    show(axes, trial.display.image)
    draw_rings(axes, trial.display.positions[trial.display.labels >= 0], "target")
    draw_scanpath(axes, trial.gazes[:looks])


def draw_patch(axes: Any, patch: Any) -> None:
    """A log-polar patch. Row i is centred on its angle."""
    half = 180 / len(patch)
    show(axes, patch, aspect="auto", extent=(-0.5, patch.shape[1] - 0.5, 360 - half, -half))
    axes.set(xlabel="log radius (ring)", ylabel="angle (degrees)", yticks=[0, 90, 180, 270])


def _draw_found(axes: Any, target: Any) -> list:
    """A target's box and label, or a ring if its size is unknown."""
    if getattr(target, "width", None) is None:
        return [draw_rings(axes, (target.x, target.y), "found")]
    box = _outline(
        axes,
        (target.x, target.y),
        (target.width, target.height),
        color=GREEN,
        linewidth=1.5,
        label="found",
        zorder=3,
    )
    return [box, _write(axes, target.label, box.get_xy(), "white", (-8, 0))]


def _searched_picture(image: Any, result: Result) -> tuple[Figure, Any, list[list]]:
    """The figure, the scanpath's line, and the marks of each look. The last has the answer too."""
    if result.scanpath is None:
        raise FoveaError("An unreadable picture has no scanpath to draw.")
    image = as_image(image)
    height, width, _ = image.shape
    figure, ((axes,),) = panels(1, 1, size=(6, float(np.clip(6 * height / width, 2.5, 8))))
    step = max(1, max(height, width) // 1024)
    pixels = as_image(image[::step, ::step], channels=3)
    show(axes, pixels, extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    sides = None if result.zooms is None or not result.fovea else result.fovea * result.zooms
    line, marks = draw_scanpath(axes, result.scanpath, sides)
    for target in result.targets:
        marks[-1] += _draw_found(axes, target)
    found = ", ".join(f"{target.label} ({target.confidence:.0%})" for target in result.targets)
    title = f"{len(result.targets)} found" if len(result.targets) > MOST_IN_TITLE else found
    marks[-1].append(axes.set_title(title or result.status, parse_math=False, wrap=True))
    legend_below(figure)
    return figure, line, marks


def scanpath_figure(image: np.ndarray, result: Result) -> Figure:
    """A picture with a search's scanpath and what it found."""
    return _searched_picture(image, result)[0]


def save_animation(image: np.ndarray, result: Result, path: str | PathLike[str]) -> None:
    """The same as a GIF: the scanpath grows, by several looks a frame if long, to the answer."""
    if Path(path).suffix.lower() != ".gif":
        raise FoveaError(f"An animation is a .gif file, not {path}.")
    figure, line, marks = _searched_picture(image, result)
    gazes, writer = line.get_xydata(), PillowWriter(FRAMES_A_SECOND)
    with replacing(Path(path)) as scratch, writer.saving(figure, scratch, dpi=80):
        for looks in np.unique(np.linspace(1, len(gazes), MOST_FRAMES).round().astype(int)):
            line.set_data(gazes[:looks].T)
            line.axes.set_title(f"saccade {looks - 1}", loc="left")
            for look, artists in enumerate(marks):
                for artist in artists:
                    artist.set_alpha(float(look < looks))
            writer.grab_frame()


def _chosen_map(decision: Decision) -> tuple[str, Map] | None:
    """The agent's belief, or else any map that it gives."""
    maps = decision.maps or {}
    return next(((name, maps[name]) for name in ("belief", *maps) if name in maps), None)


def _draw_map(axes: Any, name: str, chart: Map, size: tuple[int, int]) -> Any:
    """A grid of places as a mesh, and any other set as dots. Returns what holds the colours."""
    positions = np.asarray(chart.positions)
    values = np.maximum(chart.log_probabilities / np.log(10), LOWEST_LOG10)
    is_grid = positions.ndim == 3 and (np.diff(positions[..., 0], axis=0) == 0).all()
    if is_grid:
        colours = axes.pcolormesh(*positions.transpose(2, 0, 1), values, vmin=LOWEST_LOG10, vmax=0)
    else:
        colours = axes.scatter(
            *positions.reshape(-1, 2).T, 14, np.ravel(values), vmin=LOWEST_LOG10, vmax=0
        )
    axes.set(title=name, aspect="equal", xlim=(-0.5, size[0] - 0.5), ylim=(size[1] - 0.5, -0.5))
    axes.set(xlabel="x (pixels)", ylabel="y (pixels)")
    return colours


def trial_figure(
    model: Model, source: Source, *, index: int = 0, saccades: int = 3, seed: int = 0
) -> Figure:
    """One search, with a row for each look: the display, what the sensor sees, a map, the fovea.

    A column that this sensor or agent has nothing for is left out.
    """
    trial = record_trial(model, source, index=index, saccades=saccades, seed=seed)
    if isinstance(intact(model.sensor), LogPolarSensor):
        return patches_figure(model, [trial])
    views = [sensor_view(model, glimpse, trial.size) for glimpse in trial.glimpses]
    charts = [_chosen_map(decision) for decision in trial.decisions]
    # Each column is as wide as its pictures are, beside the square fovea.
    wide = float(np.clip(trial.size[0] / trial.size[1], 0.8, 2))
    optional = (views[0], wide), (charts[0], wide), (trial.glimpses[0].fovea, 1)
    widths = [wide, *(width for part, width in optional if part is not None)]
    size = 0.7 + 1.75 * sum(widths) / len(widths), 2.6
    figure, grid = panels(saccades + 1, len(widths), size=size, width_ratios=widths)
    for look, row in enumerate(grid):
        glimpse, view, chart = trial.glimpses[look], views[look], charts[look]
        (scene, *others), title = row, f"after {look} saccade{'' if look == 1 else 's'}"
        answer = f"answer: {answer_text(model, trial.decisions[look])}"
        draw_trial(scene, trial, look + 1)
        if view is not None:
            show(others[0], view)
            others.pop(0).set_title("what the sensor sees")
        if chart is not None:
            colours = _draw_map(others.pop(0), *chart, trial.size)
            if look == saccades:
                label = "log10 probability of each place"
                figure.colorbar(colours, ax=grid[:, -1], label=label, shrink=0.6, aspect=40)
        if glimpse.fovea is None:
            title = f"{title}\n{answer}"
        else:
            draw_fovea(scene, glimpse)
            show(others[0], glimpse.fovea)
            others[0].set_title(answer, parse_math=False)
        scene.set_title(title, parse_math=False)
    for axes in grid[:-1].flat:
        axes.set_xlabel("")
    figure.suptitle(f"Target: {target_text(model, trial.display)}", parse_math=False)
    legend_below(figure)
    return figure


def patches_figure(model: Model, trials: list[Trial]) -> Figure:
    """RetinotopicNet's searches, one to a row: the scanpath, then the patch at each look."""
    figure, grid = panels(len(trials), len(trials[0].glimpses) + 1, size=(2.1, 2.1))
    for trial, (scene, *patches) in zip(trials, grid, strict=True):
        draw_trial(scene, trial)
        scene.set_title(f"target: {target_text(model, trial.display)}", parse_math=False)
        for axes, glimpse, decision in zip(patches, trial.glimpses, trial.decisions, strict=True):
            draw_patch(axes, glimpse.features)
            axes.set_title(answer_text(model, decision), parse_math=False)
    legend_below(figure)
    return figure
