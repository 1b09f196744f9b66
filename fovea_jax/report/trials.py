"""Pictures of single searches."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fovea_jax.agents.model import Model
from fovea_jax.agents.paper import Prediction
from fovea_jax.evaluation.batches import Request, set_trial
from fovea_jax.evaluation.pictures import Result
from fovea_jax.loop import search
from fovea_jax.report.style import GREEN, ORANGE, SKY, legend_below, panels, show
from fovea_jax.sensors.colliculus import from_colliculus
from fovea_jax.sensors.retina import Retina, reconstruct
from fovea_jax.stimuli.base import Source

LOWEST_LOG10 = -6
LARGEST_RECONSTRUCTION = 512  # In larger scenes, only the surroundings of the gaze are drawn.


def draw_scanpath(axes: Any, gazes: np.ndarray) -> None:
    """The gazes in order, the first one marked."""
    axes.plot(*gazes.T, "o-", color=ORANGE, markersize=3.5, linewidth=1.3, label="scanpath")
    axes.plot(*gazes[0], "+", color=SKY, markersize=10, markeredgewidth=2, label="first gaze")


def _ring(axes: Any, positions: Any, label: str) -> None:
    style = {"fillstyle": "none", "markersize": 24, "markeredgewidth": 1.5, "color": GREEN}
    axes.plot(*np.reshape(positions, (-1, 2)).T, "o", **style)
    axes.plot([], [], "o", **style | {"markersize": 9}, label=label)


def scanpath_figure(image: np.ndarray, result: Result) -> Figure:
    """A picture with a search's scanpath and what it found."""
    height, width, _ = image.shape
    figure, grid = panels(1, 1, size=(6, float(np.clip(6 * height / width, 2.5, 8))))
    axes, step = grid[0, 0], max(1, max(height, width) // 1024)
    show(axes, image[::step, ::step], extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    if result.scanpath is not None:
        draw_scanpath(axes, result.scanpath)
    for target in result.targets:
        _ring(axes, (target.x, target.y), "found")
    found = ", ".join(f"{target.label} ({target.confidence:.0%})" for target in result.targets)
    axes.set_title(found or result.status, parse_math=False, wrap=True)
    axes.set(xlabel="x (pixels)", ylabel="y (pixels)")
    legend_below(figure)
    return figure


def _reconstruction(retina: Retina, glimpse: Any, size: tuple[int, int]) -> Any:
    seen = reconstruct(retina, glimpse, size=size) - 0.5
    return 0.5 + 0.5 * seen / (abs(seen).max() + 1e-9)


@partial(jax.jit, static_argnames="saccades")
def _record(key: Any, model: Model, source: Source, index: int, *, saccades: int) -> tuple:
    key, display, task = set_trial(key, model, source, Request(), index)

    def keep(glimpse: Any, decision: Any) -> dict[str, Any]:
        kept = {"glimpse": glimpse, "decision": decision, "seen": glimpse.features}
        if isinstance(model.sensor, Retina) and max(task.canvas) > LARGEST_RECONSTRUCTION:
            kept["seen"] = _reconstruction(
                model.sensor, glimpse._replace(gaze=jnp.full(2, 64.0)), (128, 128)
            )
        elif isinstance(model.sensor, Retina):
            kept["seen"] = _reconstruction(model.sensor, glimpse, task.canvas)
        elif glimpse.fovea is not None:
            kept["seen"] = glimpse.features + 0.5
        if isinstance(decision.extras, Prediction):
            activity, retina = decision.extras.accuracy, model.sensor.config
            kept["map"] = from_colliculus(retina, activity, glimpse.gaze, size=task.canvas)
        return kept

    looks = search(
        key, model.sensor, model.agent, display.image, task, saccades=saccades, keep=keep
    )
    return display, looks


def _draw_map(axes: Any, look: dict[str, Any]) -> tuple[Any, str]:
    if "map" in look:
        axes.set_title("colliculus")
        return axes.imshow(look["map"], vmin=0, vmax=1), "predicted accuracy"
    if "belief" not in (look["decision"].maps or {}):
        axes.set_axis_off()
        return None, ""
    positions, log_probabilities = look["decision"].maps["belief"]
    values = np.maximum(log_probabilities / np.log(10), LOWEST_LOG10)
    axes.set(title="belief", aspect="equal")
    axes.invert_yaxis()
    mesh = axes.pcolormesh(*positions.transpose(2, 0, 1), values, vmin=LOWEST_LOG10, vmax=0)
    return mesh, "log10 probability of the target in each cell"


def trial_figure(
    model: Model, source: Source, *, index: int = 0, saccades: int = 3, seed: int = 0
) -> Figure:
    """One search, with a row for each look: display, what the sensor sees, the map, the fovea."""
    recorded = _record(jax.random.key(seed), model, source, index, saccades=saccades)
    display, looks = jax.device_get(recorded)
    if looks["glimpse"].fovea is None:
        return patches_figure(model, source, trials=index + 1, saccades=saccades, seed=seed)
    figure, grid = panels(saccades + 1, 4, size=(2.5, 2.35))
    for number, (scene, seen, chart, fovea) in enumerate(grid):
        look = jax.tree.map(lambda leaf, row=number: leaf[row], looks)
        glimpse, decision = look["glimpse"], look["decision"]
        show(scene, display.image[: display.size[1], : display.size[0]])
        _ring(scene, display.positions[display.labels >= 0], "target")
        draw_scanpath(scene, looks["glimpse"].gaze[: number + 1])
        side = len(glimpse.fovea)
        corner = tuple(glimpse.gaze - side // 2 - 0.5)
        scene.add_patch(Rectangle(corner, side, side, fill=False, color=SKY, label="fovea"))
        scene.set(title=f"after {number} saccade{'s' * (number != 1)}", ylabel="y (pixels)")
        show(seen, look["seen"])
        seen.set_title("what the sensor sees")
        colours, meaning = _draw_map(chart, look)
        show(fovea, glimpse.fovea)
        answer = model.classes[decision.probabilities.argmax()]
        fovea.set_title(f"answer: {answer} ({decision.probabilities.max():.0%})", parse_math=False)
        if number == saccades and colours is not None:
            figure.colorbar(colours, ax=grid[:, 3], label=meaning, shrink=0.6, aspect=40)
    for axes in grid[-1]:
        axes.set_xlabel("x (pixels)")
    truth = ", ".join(model.classes[label] for label in display.labels if label >= 0)
    figure.suptitle(f"Target: {truth or 'none'}", parse_math=False)
    legend_below(figure)
    return figure


def patches_figure(
    model: Model, source: Source, *, trials: int = 3, saccades: int = 4, seed: int = 0
) -> Figure:
    """RetinotopicNet's searches, one to a row: the scanpath, then the patch at each look."""
    figure, grid = panels(trials, saccades + 2, size=(1.9, 2.1))
    for index, (scene, *patches) in enumerate(grid):
        recorded = _record(jax.random.key(seed), model, source, index, saccades=saccades)
        display, looks = jax.device_get(recorded)
        show(scene, display.image)
        draw_scanpath(scene, looks["glimpse"].gaze)
        scene.set_title(f"target: {model.classes[display.labels[0]]}", parse_math=False)
        scene.set(xlabel="x (pixels)", ylabel="y (pixels)")
        for axes, patch, answer in zip(
            patches, looks["seen"], looks["decision"].probabilities, strict=True
        ):
            show(axes, patch, aspect="auto", extent=(-0.5, patch.shape[1] - 0.5, 360, 0))
            axes.set_title(
                f"{model.classes[answer.argmax()]} ({answer.max():.0%})", parse_math=False
            )
            axes.set(xlabel="log radius (ring)", yticks=[0, 180, 360] if axes is patches[0] else [])
        patches[0].set_ylabel("angle (degrees)")
    legend_below(figure)
    return figure
