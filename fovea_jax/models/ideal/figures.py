"""The 2005 experiment's figures, for `fovea figures`."""

from collections.abc import Iterator

from fovea_jax.experiments.searches import run_task
from fovea_jax.progress import Progress
from fovea_jax.report.searches import search_plates
from fovea_jax.report.style import Plate
from fovea_jax.storage.models import load_model

CAPTIONS = {
    "searches": "Figure 4a of Najemnik and Geisler (2005). Lines are the ideal searcher here; "
    "crosses are the paper's ideal.",
    "fixation-counts": "How many fixations the ideal searcher needs to find a grating.",
    "saccades": "The ideal searcher's saccades.",
    "fixation-density": "Where the ideal searcher looks, after its first fixation.",
}


def grating_plates(*, trials: int, progress: Progress) -> Iterator[Plate]:
    """Run the paper's twelve cells, and draw them."""
    searches = run_task(load_model("ideal"), "gabor", trials=trials, progress=progress)
    for plate in search_plates(searches):
        name = "figure4a" if plate.name == "searches" else plate.name
        yield plate._replace(name=f"gabor-{name}", caption=CAPTIONS[plate.name])
