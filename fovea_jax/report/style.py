"""What all figures share. They are built without pyplot, so they change no global state."""

from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.statistics import Table
from fovea_jax.report.tables import write_csv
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
MARKERS = "osD^vP"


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
    longest = max(map(len, entries), default=0)
    columns = int(np.clip(figure.get_figwidth() // (0.6 + 0.085 * longest), 1, 5))
    legend = figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # Labels may hold users' own names.


def show(axes: Any, image: Any, **options: Any) -> None:
    """Draw a grey or colour image in [0, 1], in its own pixel coordinates."""
    if image is None:
        return axes.set_axis_off()
    axes.imshow(np.clip(image, 0, 1), cmap="gray", vmin=0, vmax=1, **options)
    axes.set(xlabel="x (pixels)", ylabel="y (pixels)", autoscale_on=False)


def series_style(index: int) -> dict[str, Any]:
    """A colour and a marker, so that series stay distinct in grey too."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def draw_series(axes: Any, rows: Table, x: str, y: str, *, times: float = 1, **style: Any) -> None:
    """A line through `rows`, with bars from their columns `low` to `high`."""
    middle, low, high = (times * np.array([r[n] for r in rows], float) for n in (y, "low", "high"))
    bars = abs(np.array([middle - low, high - middle]))
    axes.errorbar([row[x] for row in rows], middle, bars, markersize=4, elinewidth=1, **style)
    axes.spines[["top", "right"]].set_visible(False)


def log_axis(axis: Any) -> None:
    """Make `axes.xaxis` or `.yaxis` logarithmic, with ticks as plain numbers."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 10 * low else (1, 1.5, 2, 3, 5, 7)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def save_figure(figure: Figure, path: str | PathLike[str], *, dpi: int = 110) -> None:
    """Write a figure in the format that the path's suffix names, such as `.png` or `.pdf`."""
    suffix = Path(path).suffix.lower()
    if suffix[1:] not in figure.canvas.get_supported_filetypes():
        raise FoveaError(f"{path} must end in a picture's suffix, such as .png or .pdf.")
    # Journals refuse matplotlib's default Type 3 fonts.
    with replacing(Path(path)) as scratch, rc_context({"pdf.fonttype": 42}):
        figure.savefig(scratch, dpi=dpi)


def plate_files(*names: str) -> list[str]:
    """The names of the files that plates of these names are saved as."""
    return [f"{name}.{suffix}" for name in names for suffix in ("csv", "png", "pdf")]


class Plate(NamedTuple):
    """A figure with its caption, and the table behind it."""

    name: str
    caption: str
    figure: Figure
    table: Table

    def save(self, folder: Path) -> "Plate":
        """Write NAME.png, NAME.pdf and NAME.csv."""
        write_csv(self.table, folder / f"{self.name}.csv")
        for suffix in ("png", "pdf"):
            save_figure(self.figure, folder / f"{self.name}.{suffix}")
        return self
