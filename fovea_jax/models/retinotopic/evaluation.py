"""RetinotopicNet's accuracy: on a test set, and against rotation, scale and image size."""

from collections import defaultdict
from dataclasses import replace

import jax

from fovea_jax.data.datasets import Dataset
from fovea_jax.errors import FoveaError
from fovea_jax.evaluation.batches import run_trials
from fovea_jax.evaluation.statistics import Table, Tally
from fovea_jax.models.model import Model
from fovea_jax.models.retinotopic.config import RetinotopicConfig
from fovea_jax.progress import Progress, silent
from fovea_jax.stimuli.placed import PlacedPictures

# Steps of 22.5 degrees would hide the worst angles, which fall between the network's strides.
# A half turn, where 6 and 9 meet, is the hardest of all.
ANGLES = tuple(sorted((*range(0, 45, 5), *range(45, 360, 25), 180)))
SCALES = (0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.4, 1.7, 2.0)
TRANSFORMED_TRIALS = 1000
ENLARGED_SIDE = 256


def pictures_for(model: Model, data: Dataset) -> PlacedPictures:
    """The pictures of `data`, placed as in a model's training, without augmentation."""
    if not isinstance(model.config, RetinotopicConfig):
        raise FoveaError("This evaluation is for retinotopic models: use `evaluate`.")
    return jax.device_put(PlacedPictures(model.relabelled(data), model.config.placement))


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
    data: Dataset,
    *,
    trials: int | None = None,
    saccades: int | None = None,
    transformed: bool = True,
    seed: int = 0,
    progress: Progress = silent,
) -> Table:
    """One rollout for each picture, scored after each saccade.

    By default the `plain` and `size` conditions use every picture, and the others 1,000.
    """
    pictures, config = pictures_for(model, data), model.config
    assert isinstance(config, RetinotopicConfig)
    saccades = config.saccades if saccades is None else saccades
    cells = [("plain", None, pictures)]
    cells += conditions(pictures, zooms=bool(config.grid.image_side)) if transformed else []
    tallies = defaultdict(Tally)
    for done, (name, value, source) in enumerate(cells, 1):
        most = TRANSFORMED_TRIALS if name in ("rotation", "scale") else len(data.labels)
        # A picture shown twice would be the same trial, and would narrow the interval falsely.
        count = min(most if trials is None else trials, len(data.labels))
        key = jax.random.key(seed)
        for outcome in run_trials(
            key, model, source, trials=count, saccades=saccades, in_order=True
        ):
            for look in range(saccades + 1):
                tallies[name, value, look].add(outcome, look)
        progress("evaluate", done, len(cells), "")
    return [
        {"condition": name, "value": value, "saccades": look} | tally.accuracy()
        for (name, value, look), tally in tallies.items()
    ]
