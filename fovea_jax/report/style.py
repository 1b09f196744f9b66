"""What all figures share. They are built without pyplot, so they change no global state."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fovea_jax.storage.files import replacing

# Okabe and Ito's colours, which stay distinct under colour blindness.
ORANGE, BLUE, GREEN, PINK, SKY, RED = (
    "#E69F00",
    "#0072B2",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
)
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, "#000000")


def panels(rows: int, columns: int, *, size: tuple[float, float], **shared: Any) -> tuple:
    """A figure with a grid of axes, each of about `size` inches."""
    figure = Figure((columns * size[0], rows * size[1] + 0.4), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def legend_below(figure: Figure) -> None:
    """One legend for all the panels."""
    entries = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=4, frameon=False)


def show(axes: Any, image: Any, **options: Any) -> None:
    """Draw a grey or colour image in [0, 1], in its own pixel coordinates."""
    axes.imshow(np.clip(image, 0, 1), cmap="gray", vmin=0, vmax=1, **options)
    axes.set_autoscale_on(False)


def save_figure(figure: Figure, path: Path) -> None:
    """Write a figure in the format that the path's suffix names."""
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)
