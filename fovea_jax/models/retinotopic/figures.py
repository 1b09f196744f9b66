"""The illustrations of the log-polar transform in Kurbiel and Khaleghian (2020), redrawn."""

from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np

from fovea_jax.config import LogPolarConfig
from fovea_jax.data.datasets import Dataset
from fovea_jax.evaluation.sources import source_for
from fovea_jax.geometry import log_polar_offsets
from fovea_jax.report.looks import record_trial
from fovea_jax.report.page import look_rows
from fovea_jax.report.style import BLUE, ORANGE, SKY, Plate, legend_below, panels, show
from fovea_jax.report.trials import draw_patch, patches_figure
from fovea_jax.sensors.logpolar import inverse_log_polar, log_polar
from fovea_jax.stimuli.targets import similarity, warp
from fovea_jax.storage.models import load_model

SIDE = 112
GRID = LogPolarConfig(angles=96, radii=64, min_radius=2, max_radius=SIDE / 2)


def _square() -> Plate:
    """As complex numbers with y down, so that a positive angle is clockwise."""
    corners = 3 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j])
    square = np.interp(np.linspace(0, 4, 161), range(5), corners)
    changes = {
        "turned 30° clockwise": square * np.exp(1j * np.pi / 6),
        "enlarged 1.9 times": square * 1.9,
        "moved by (-2, -2)": square - 2 - 2j,
    }
    (figure, grid), table = panels(2, 3, size=(3.2, 2.8), sharex="row", sharey="row"), []
    for (name, changed), (plane, polar) in zip(changes.items(), grid.T, strict=True):
        for points, colour, label in ((square, BLUE, "square"), (changed, ORANGE, "changed")):
            plane.plot(points.real, points.imag, "o-", markevery=40, color=colour, label=label)
            log_radius, angle = np.log(abs(points)), np.angle(points, deg=True) % 360
            polar.plot(log_radius, angle, ".", markersize=2, color=colour)
            polar.plot(log_radius[::40], angle[::40], "o", color=colour)
            columns = np.column_stack([points.real, points.imag, log_radius, angle]).tolist()
            table += [
                {"change": name, "shape": label, "x": x, "y": y, "log_radius": r, "angle": a}
                for x, y, r, a in columns
            ]
        plane.set(title=name, xlabel="x (pixels)", ylabel="y (pixels)", aspect="equal")
        plane.set(xlim=(-7, 7), ylim=(7, -7))
        polar.set(xlabel="log radius (ln pixels)", ylabel="angle (degrees)", ylim=(360, 0))
    legend_below(figure)
    caption = "In log-polar space, a turn and an enlargement are shifts. A move is a distortion."
    return Plate("transform-square", caption, figure, table)


def _picture(digits: Dataset) -> Plate:
    digit, middle = jnp.asarray(digits.images[np.argmax(digits.labels == 3)] / 255), (SIDE - 1) / 2
    changes = {"upright": (0, 2.2), "turned 60°": (60, 2.2), "and enlarged 1.9 times": (60, 4.18)}
    figure, grid = panels(3, len(changes), size=(3, 2.7))
    radii, centre = log_polar_offsets(GRID)[0, :, 0], np.full(2, middle)
    halfway, around = float(np.sqrt(radii[0] * radii[-1])), np.linspace(0, 2 * np.pi, 90)
    for (name, (angle, scale)), (top, polar, back) in zip(changes.items(), grid.T, strict=True):
        image = warp(digit, similarity(np.radians(-angle), scale), side=SIDE)
        patch = log_polar(image, centre, GRID)
        show(top, image)
        ring = middle + halfway * np.array([np.cos(around), np.sin(around)])
        top.plot(*ring, color=SKY, label="half of the samples lie within this ring")
        draw_patch(polar, patch)
        polar.axvline((GRID.radii - 1) / 2, color=SKY)
        show(back, inverse_log_polar(patch, centre, GRID, size=(SIDE, SIDE), fill=0.5))
        for axes, title in ((top, name), (polar, "log-polar patch"), (back, "its inverse")):
            axes.set_title(title)
    legend_below(figure)
    table = [{"ring": ring, "radius": radius} for ring, radius in enumerate(radii.tolist())]
    caption = "The same on a picture. The transform magnifies the centre and compresses the rest."
    return Plate("transform-picture", caption, figure, table)


def transform_plates(digits: Dataset) -> Iterator[Plate]:
    """The transform's properties, and the saccades that make up for what it lacks."""
    yield _square()
    yield _picture(digits)
    cluttered = load_model("retinotopic-cluttered")
    source = source_for(cluttered, digits)
    trials = [record_trial(cluttered, source, index=i, saccades=4, seed=0) for i in range(3)]
    table = [{"trial": i} | row for i, t in enumerate(trials) for row in look_rows(cluttered, t)]
    caption = "RetinotopicNet in clutter: saccades bring the digit to the patch's centre."
    yield Plate("transform-saccades", caption, patches_figure(cluttered, trials), table)
