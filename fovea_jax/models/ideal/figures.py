"""The 2005 experiment's figures, for `fovea figures`."""

from collections.abc import Iterator

from fovea_jax.experiments.searches import run_task
from fovea_jax.progress import Progress
from fovea_jax.report.searches import search_plates
from fovea_jax.report.style import Plate
from fovea_jax.storage.models import load_model

FIGURE_4A = "Figure 4a of Najemnik and Geisler (2005): the ideal searcher here, and as published."


def grating_plates(*, trials: int, progress: Progress) -> Iterator[Plate]:
    """Run the paper's twelve cells, and draw them."""
    searches = run_task(load_model("ideal"), "gabor", trials=trials, progress=progress)
    first, *others = search_plates(searches)
    yield first._replace(name="gabor-figure4a", caption=FIGURE_4A)
    for plate in others:
        caption = f"{plate.caption} The ideal searcher seeks a grating."
        yield plate._replace(name=f"gabor-{plate.name}", caption=caption)
