"""The set-size experiment's figures, for `fovea figures`."""

from collections.abc import Iterator

from fovea_jax.experiments.searches import run_task
from fovea_jax.progress import Progress
from fovea_jax.report.searches import search_figure
from fovea_jax.report.style import Plate
from fovea_jax.stimuli.items import KINDS
from fovea_jax.storage.models import load_model


def set_size_plates(*, trials: int, progress: Progress) -> Iterator[Plate]:
    """Fixations against set size in each of the item tasks."""
    model = load_model("shapes")
    for task in KINDS:
        searches = run_task(model, task, trials=trials, progress=progress)
        caption = f"Fixations against set size, for the model shapes in the task {task}."
        yield Plate(f"set-size-{task}", caption, search_figure(searches), searches.cells)
