"""Pictures of single searches."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fovea_jax.data.images import unit_floats, with_channels
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.pictures import Result
from fovea_jax.models.model import Model
from fovea_jax.models.paper.agent import Prediction
from fovea_jax.report.looks import Trial, answer_text, record_trial, sensor_view, target_text
from fovea_jax.report.style import GREEN, ORANGE, SKY, legend_below, panels, show
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.colliculus import from_colliculus
from fovea_jax.stimuli.base import Source
from fovea_jax.storage.files import replacing
from fovea_jax.wrappers.lesions import intact

LOWEST_LOG10 = -6
MOST_FRAMES, FRAMES_A_SECOND = 60, 3


def draw_scanpath(axes: Any, gazes: np.ndarray) -> Any:
    """The gazes in order, the first one marked. Returns the line."""
    (line,) = axes.plot(*gazes.T, "o-", color=ORANGE, markersize=3.5, linewidth=1.3)
    line.set_label("scanpath")
    axes.plot(*gazes[0], "+", color=SKY, markersize=10, markeredgewidth=2, label="first gaze")
    return line


def draw_rings(axes: Any, positions: Any, label: str) -> None:
    """Ring some places."""
    style = {"fillstyle": "none", "markersize": 24, "markeredgewidth": 1.5, "color": GREEN}
    axes.plot(*np.reshape(positions, (-1, 2)).T, "o", **style)
    axes.plot([], [], "o", **style | {"markersize": 9}, label=label)


def draw_fovea(axes: Any, glimpse: Glimpse) -> None:
    """Outline the pixels that the fovea holds."""
    assert glimpse.fovea is not None
    side = len(glimpse.fovea)
    x, y = np.asarray(glimpse.gaze) - side // 2 - 0.5
    axes.add_patch(Rectangle((x, y), side, side, fill=False, color=SKY, label="fovea"))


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


def _searched_picture(image: np.ndarray, result: Result) -> tuple[Figure, Any]:
    if result.scanpath is None:
        raise FoveaError("An unreadable picture has no scanpath to draw.")
    height, width = np.shape(image)[:2]
    figure, ((axes,),) = panels(1, 1, size=(6, float(np.clip(6 * height / width, 2.5, 8))))
    step = max(1, max(height, width) // 1024)
    pixels = with_channels(unit_floats(np.asarray(image)[::step, ::step]), 3)
    show(axes, pixels, extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    line = draw_scanpath(axes, result.scanpath)
    for target in result.targets:
        draw_rings(axes, (target.x, target.y), "found")
    found = ", ".join(f"{target.label} ({target.confidence:.0%})" for target in result.targets)
    axes.set_title(found or result.status, parse_math=False, wrap=True)
    legend_below(figure)
    return figure, line


def scanpath_figure(image: np.ndarray, result: Result) -> Figure:
    """A picture with a search's scanpath and what it found."""
    return _searched_picture(image, result)[0]


def save_animation(image: np.ndarray, result: Result, path: str | PathLike[str]) -> None:
    """The same as a GIF: the scanpath grows, by several looks a frame if long, to the answer."""
    if Path(path).suffix.lower() != ".gif":
        raise FoveaError(f"An animation is a .gif file, not {path}.")
    figure, line = _searched_picture(image, result)
    gazes, writer = line.get_xydata(), PillowWriter(FRAMES_A_SECOND)
    answer = [line.axes.title, *(ring for ring in line.axes.lines if ring.get_color() == GREEN)]
    with replacing(Path(path)) as scratch, writer.saving(figure, scratch, dpi=80):
        for looks in np.unique(np.linspace(1, len(gazes), MOST_FRAMES).round().astype(int)):
            line.set_data(gazes[:looks].T)
            line.axes.set_title(f"saccade {looks - 1}", loc="left")
            for artist in answer:
                artist.set_alpha(float(looks == len(gazes)))
            writer.grab_frame()


def _draw_map(axes: Any, model: Model, trial: Trial, look: int) -> tuple[Any, str]:
    decision = trial.decisions[look]
    axes.set(xlabel="x (pixels)", ylabel="y (pixels)")
    if isinstance(decision.extras, Prediction):
        retina, gaze = intact(model.sensor).config, trial.glimpses[look].gaze
        values = from_colliculus(retina, decision.extras.accuracy, gaze, size=trial.size)
        axes.set_title("colliculus")
        return axes.imshow(values, vmin=0, vmax=1), "predicted accuracy"
    if "belief" not in (decision.maps or {}):
        axes.set_axis_off()
        return None, ""
    positions, log_probabilities = (decision.maps or {})["belief"]
    values = np.maximum(log_probabilities / np.log(10), LOWEST_LOG10)
    mesh = axes.pcolormesh(*positions.transpose(2, 0, 1), values, vmin=LOWEST_LOG10, vmax=0)
    width, height = trial.size
    axes.set(title="belief", aspect="equal", xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    return mesh, "log10 probability of the target in each cell"


def trial_figure(
    model: Model, source: Source, *, index: int = 0, saccades: int = 3, seed: int = 0
) -> Figure:
    """One search, with a row for each look: display, what the sensor sees, the map, the fovea."""
    trial = record_trial(model, source, index=index, saccades=saccades, seed=seed)
    if trial.glimpses[0].fovea is None:
        return patches_figure(model, [trial])
    figure, grid = panels(saccades + 1, 4, size=(2.6, 2.45))
    for look, (scene, seen, chart, fovea) in enumerate(grid):
        glimpse = trial.glimpses[look]
        draw_trial(scene, trial, look + 1)
        draw_fovea(scene, glimpse)
        scene.set_title(f"after {look} saccade{'s' * (look != 1)}")
        show(seen, sensor_view(model, glimpse, trial.size))
        seen.set_title("what the sensor sees")
        colours, meaning = _draw_map(chart, model, trial, look)
        show(fovea, glimpse.fovea)
        fovea.set_title(f"answer: {answer_text(model, trial.decisions[look])}", parse_math=False)
        if look == saccades and colours is not None:
            figure.colorbar(colours, ax=grid[:, 3], label=meaning, shrink=0.6, aspect=40)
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
