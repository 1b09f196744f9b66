"""RetinotopicNet's accuracy: on a test set, and against rotation, scale and image size."""

from dataclasses import replace

import jax

from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.searches import tally_trials
from fovea_jax.evaluation.sources import Stimuli, source_for
from fovea_jax.evaluation.statistics import Table
from fovea_jax.models.model import Model
from fovea_jax.models.retinotopic.config import RetinotopicConfig
from fovea_jax.progress import Progress, silent
from fovea_jax.stimuli.base import Source
from fovea_jax.stimuli.placed import PlacedPictures
from fovea_jax.storage.journal import NO_JOURNAL, Journal

# Steps of 22.5 degrees would hide the worst angles, which fall between the network's strides.
# A half turn, where 6 and 9 meet, is the hardest of all.
ANGLES = tuple(sorted((*range(0, 45, 5), *range(45, 360, 25), 180)))
SCALES = (0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.4, 1.7, 2.0)
TRANSFORMED_TRIALS = 1000
ENLARGED_SIDE = 256


def conditions(pictures: PlacedPictures, *, zooms: bool) -> list[tuple[str, float, PlacedPictures]]:
    """The transformed test sets. A grid fixed in pixels gets a canvas with room to spare.

    A grid that `zooms` with the image keeps the picture's frame, which cuts off what is turned or
    enlarged beyond it, and is also tried on the whole image resized.
    """
    own = pictures.data.images.shape[1]
    if zooms:
        turned, sizes = pictures, [("size", ENLARGED_SIDE, pictures.replace(resize=ENLARGED_SIDE))]
    else:
        box = int(own * max(SCALES))
        roomy = replace(pictures.config, side=max(pictures.config.side, box))
        turned, sizes = pictures.replace(config=roomy, box=box), []
    turned = turned.replace(angle=(0.0, 0.0), scale=(1.0, 1.0))
    return [
        *(("rotation", a, turned.replace(angle=(float(a), float(a)))) for a in ANGLES),
        *(("scale", s, turned.replace(scale=(s, s))) for s in SCALES),
        *sizes,
    ]


def evaluate_classifier(
    model: Model,
    data: Stimuli,
    *,
    trials: int | None = None,
    saccades: int | None = None,
    transformed: bool = True,
    seed: int = 0,
    progress: Progress = silent,
    journal: Journal = NO_JOURNAL,
) -> Table:
    """One rollout for each picture, scored after each saccade.

    By default the `plain` and `size` conditions use every picture, and the others 1,000. A source
    other than `PlacedPictures` has only the `plain` condition, with 1,000 trials.
    """
    config = model.config
    if not isinstance(config, RetinotopicConfig):
        raise FoveaError("This evaluation is for retinotopic models: use `evaluate`.")
    pictures = source_for(model, data)
    saccades = config.saccades if saccades is None else saccades
    cells: list[tuple[str, float | None, Source]] = [("plain", None, pictures)]
    is_placed = isinstance(pictures, PlacedPictures)
    if transformed and is_placed:
        cells += conditions(pictures, zooms=bool(config.grid.image_side))
    table = []
    for done, (name, value, source) in enumerate(cells, 1):
        uses_every_picture = is_placed and name in ("plain", "size")
        count = len(pictures.data.labels) if uses_every_picture else TRANSFORMED_TRIALS
        tallies = tally_trials(
            jax.random.key(seed),
            model,
            source,
            trials=count if trials is None else trials,
            saccades=saccades,
            journal=journal,
        )
        about = {"condition": name, "value": value}
        rows = [about | {"saccades": look} | tally.accuracy() for look, tally in tallies.items()]
        journal.show(rows)
        table += rows
        progress("evaluate", done, len(cells), "")
    return table
