"""The content of Figures 1 and 3 to 7 of Daucé, Albiges and Perrinet (2020), from a paper model."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from fovea_jax.data.datasets import Dataset
from fovea_jax.evaluation.batches import run_trials
from fovea_jax.evaluation.statistics import Table, judge
from fovea_jax.geometry import pixel_grid, site_offsets
from fovea_jax.models.model import Model
from fovea_jax.models.paper.config import PaperConfig
from fovea_jax.models.paper.training import quartets, shifted_foveas, true_accuracies
from fovea_jax.models.published import accuracy_plates
from fovea_jax.progress import Progress
from fovea_jax.report.looks import Trial, answer_text, record_trial, sensor_view, target_text
from fovea_jax.report.page import look_rows
from fovea_jax.report.style import RED, Plate, legend_below, panels, series_style, show
from fovea_jax.report.trials import draw_fovea, draw_rings, draw_trial
from fovea_jax.sensors.colliculus import from_colliculus
from fovea_jax.stimuli.displays import ClutterDisplays
from fovea_jax.storage.models import load_model

SEED, SACCADES, CANDIDATES = 0, 3, 256
CELL = (2.6, 2.5)


def _draw_view(axes: Any, model: Model, trial: Trial, look: int) -> None:
    show(axes, sensor_view(model, trial.glimpses[look], trial.size))
    draw_fovea(axes, trial.glimpses[look])
    answer = answer_text(model, trial.decisions[look])
    axes.set_title(
        f"after {look} {'saccade' if look == 1 else 'saccades'}: {answer}", parse_math=False
    )


def _draw_sites(axes: Any, model: Model, values: Any, title: str, **scale: float) -> Any:
    offsets = site_offsets(model.sensor.config).reshape(-1, 2)
    dots = axes.scatter(*offsets.T, 1 + 0.035 * (offsets**2).sum(1), values, linewidths=0, **scale)
    axes.set(title=title, xlabel="x from the gaze (pixels)", ylabel="y from the gaze (pixels)")
    axes.set(aspect="equal", xlim=(-64, 64), ylim=(64, -64))
    return dots


def _site_values(model: Model, trial: Trial) -> dict[str, Any]:
    """At each site, at the first look."""
    offset, glimpse = trial.display.positions[0] - trial.gazes[0], trial.glimpses[0]
    chance, (x, y) = 1 / len(model.classes), site_offsets(model.sensor.config).reshape(-1, 2).T
    true = true_accuracies(model.sensor, model.agent.accuracy_map, offset, chance=chance)
    energy = np.sqrt((glimpse.features**2).sum((2, 3, 4)))
    return {"x": x, "y": y, "true": np.asarray(true)} | {
        "predicted": trial.decisions[0].extras.accuracy,
        "energy": (energy / energy.mean(1, keepdims=True)).ravel(),
    }


def _site_rows(values: dict[str, np.ndarray], **about: Any) -> Table:
    rows = enumerate(np.column_stack(list(values.values())).tolist())
    return [about | {"site": site} | dict(zip(values, row, strict=True)) for site, row in rows]


def _figure1(model: Model, trial: Trial) -> Plate:
    figure, ((display, eye, before, after),) = panels(1, 4, size=(3, 2.8))
    draw_trial(display, trial, 2)
    display.set_title("display")
    for index, name in enumerate("xy"):
        style = series_style(index) | {"drawstyle": "steps-post", "label": f"gaze {name}"}
        eye.plot(trial.gazes[:, index], **style)
        level = {"color": style["color"], "linestyle": ":", "label": f"target {name}"}
        eye.axhline(trial.display.positions[0, index], **level)
    eye.set(title="eye trace", xlabel="time (saccades)", ylabel="position (pixels)")
    eye.set_xticks(range(SACCADES + 1))
    _draw_view(before, model, trial, 0)
    _draw_view(after, model, trial, 1)
    legend_below(figure)
    caption = "The task: a display, the eye's trace, and the retina's view before and after."
    return Plate("figure1", caption, figure, look_rows(model, trial))


def _figure3(model: Model, trials: list[Trial]) -> Plate:
    (figure, grid), table = panels(len(trials), 5, size=CELL), []
    for name, trial, (display, view, *maps, fovea) in zip("ABCDE", trials, grid, strict=False):
        draw_trial(display, trial, 2)
        display.set_title(f"{name}: target {target_text(model, trial.display)}", parse_math=False)
        _draw_view(view, model, trial, 0)
        values = _site_values(model, trial)
        for axes, kind in zip(maps, ("true", "predicted"), strict=True):
            _draw_sites(axes, model, values[kind], kind, vmin=0, vmax=1)
        show(fovea, trial.glimpses[1].fovea)
        right = trial.decisions[1].probabilities.argmax() == trial.display.labels[0]
        verdict = f"{answer_text(model, trial.decisions[1])}, {'right' if right else 'wrong'}"
        fovea.set_title(verdict, parse_math=False)
        table += _site_rows(values, sample=name)
    figure.colorbar(grid[0, 2].collections[0], ax=grid, label="accuracy (0 to 1)", shrink=0.4)
    legend_below(figure)
    caption = "The first two successes and three failures after one saccade, at contrast 0.7."
    return Plate("figure3", caption, figure, table)


def _figure5a(model: Model, trial: Trial) -> Plate:
    figure, (grid,) = panels(1, SACCADES + 1, size=(3, 3.1))
    for look, axes in enumerate(grid):
        _draw_view(axes, model, trial, look)
        draw_rings(axes, trial.display.positions, "target")
    legend_below(figure)
    caption = "Corrective saccades: the retina's view and What's answer at each look."
    return Plate("figure5a", caption, figure, look_rows(model, trial))


def _figure6(model: Model, digits: Dataset) -> Plate:
    figure, (grid,) = panels(1, 5, size=CELL)
    assert isinstance(model.config, PaperConfig)
    sample = jax.jit(partial(shifted_foveas, config=model.config))
    foveas, labels = sample(jax.random.key(SEED), quartets(model.config, digits), 0.5)
    for axes, fovea, label in zip(grid, foveas, labels, strict=False):
        show(axes, fovea)
        axes.set_title(f"training input: {model.classes[label]}", parse_math=False)
    accuracy = np.asarray(model.agent.accuracy_map)
    reach = len(accuracy) // 2
    colours = grid[4].imshow(accuracy, vmin=0, vmax=1, extent=np.array([-1, 1, 1, -1]) * reach)
    grid[4].set(title="accuracy map", xlabel="shift in x (pixels)", ylabel="shift in y (pixels)")
    figure.colorbar(colours, ax=grid[4], label="accuracy (0 to 1)")
    shifts = (pixel_grid(*accuracy.shape) - reach).reshape(-1, 2).tolist()
    table = [
        {"x": x, "y": y, "accuracy": a} for (x, y), a in zip(shifts, accuracy.flat, strict=True)
    ]
    caption = (
        "What's shifted training inputs, halfway through its curriculum, and its accuracy map."
    )
    return Plate("figure6", caption, figure, table)


def _figure7(model: Model, trial: Trial) -> Plate:
    figure, ((display, retina, predicted), (shifted, true, back)) = panels(2, 3, size=(3.7, 2.9))
    values, gaze, size = _site_values(model, trial), trial.gazes[0], trial.size
    draw_trial(display, trial, 1)
    display.plot(values["x"] + gaze[0], values["y"] + gaze[1], ".", ms=2, c=RED, label="sites")
    display.set_title("display")
    dots = _draw_sites(retina, model, values["energy"], "retina")
    figure.colorbar(dots, ax=retina, label="energy (times the ring's mean)")
    _draw_sites(predicted, model, values["predicted"], "Where's prediction", vmin=0, vmax=1)
    _draw_sites(true, model, values["true"], "Where's teacher", vmin=0, vmax=1)
    accuracy = np.asarray(model.agent.accuracy_map)[::-1, ::-1]
    (x, y), reach = trial.display.positions[0], len(accuracy) / 2
    shifted.imshow(np.full(size[::-1], 1 / len(model.classes)), vmin=0, vmax=1)
    shifted.set_autoscale_on(False)
    shifted.imshow(accuracy, vmin=0, vmax=1, extent=(x - reach, x + reach, y + reach, y - reach))
    projection = from_colliculus(model.sensor.config, values["predicted"], gaze, size=size)
    colours = back.imshow(projection, vmin=0, vmax=1)
    back.plot(*trial.gazes[1], "x", color=RED, markersize=9, mew=2, label="saccade's landing")
    for axes, title in ((shifted, "accuracy map, at the target"), (back, "prediction, in space")):
        axes.set(title=title, xlabel="x (pixels)", ylabel="y (pixels)")
    figure.colorbar(colours, ax=[predicted, back], label="accuracy (0 to 1)", shrink=0.7)
    legend_below(figure)
    caption = "The Where pathway: from the display to the retina, the colliculus and a saccade."
    return Plate("figure7", caption, figure, _site_rows(values))


def paper_plates(digits: Dataset, *, trials: int, progress: Progress) -> Iterator[Plate]:
    """The figures, from the shipped weights."""
    paper = load_model("paper")
    digits = paper.relabelled(digits)
    source = ClutterDisplays(digits, contrast=0.7, eccentricity=30.0)
    batches = run_trials(jax.random.key(SEED), paper, source, trials=CANDIDATES, saccades=SACCADES)
    right = np.concatenate([judge(outcome, 1).right for outcome in batches])
    chosen = [*np.flatnonzero(right)[:2], *np.flatnonzero(~right)[:3]]
    samples = [record_trial(paper, source, index=i, saccades=SACCADES, seed=SEED) for i in chosen]
    yield _figure1(paper, samples[0])
    yield _figure3(paper, samples)
    yield _figure5a(paper, samples[1])
    yield _figure6(paper, digits)
    yield _figure7(paper, samples[0])
    yield from accuracy_plates("paper", digits, trials=trials, progress=progress)
