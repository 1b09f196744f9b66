"""Single trials, recorded look by look for pictures."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fovea_jax.evaluation.batches import trace_trials
from fovea_jax.models.model import Model
from fovea_jax.programs import Program, briefly
from fovea_jax.sensors.base import Glimpse
from fovea_jax.sensors.retina import Retina, reconstruct
from fovea_jax.stimuli.base import Display, Source
from fovea_jax.task import Decision
from fovea_jax.wrappers.lesions import intact

# In larger scenes, or at a zoom, only this many samples about the gaze are drawn.
LARGEST_RECONSTRUCTION, SURROUNDINGS = 512, 128


class Trial(NamedTuple):
    """A display without its padding, and the glimpse and decision of each look at it."""

    display: Display
    glimpses: list[Glimpse]
    decisions: list[Decision]

    @property
    def gazes(self) -> np.ndarray:
        """Where the looks were taken."""
        return np.stack([glimpse.gaze for glimpse in self.glimpses])

    @property
    def size(self) -> tuple[int, int]:
        """The display's (width, height)."""
        return self.display.image.shape[1], self.display.image.shape[0]


def _everything(glimpse: Glimpse, decision: Decision) -> tuple[Glimpse, Decision]:
    return glimpse, decision


def _row(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def record_trial(model: Model, source: Source, *, index: int, saccades: int, seed: int) -> Trial:
    """The trial that `run_trials` makes at this index."""
    which = {"first": index, "trials": 1, "batch": 1}
    with briefly():
        (batch,) = trace_trials(
            jax.random.key(seed), model, source, saccades=saccades, keep=_everything, **which
        )
    display, trace = _row(batch, 0)
    glimpses, decisions = zip(*(_row(trace, look) for look in range(saccades + 1)), strict=True)
    image = display.image[: display.size[1], : display.size[0]]
    return Trial(display._replace(image=image), list(glimpses), list(decisions))


@Program
def _reconstruction(retina: Retina, glimpse: Glimpse, *, size: tuple[int, int]) -> Any:
    seen = reconstruct(retina, glimpse, size=size) - 0.5
    return 0.5 + 0.5 * seen / (abs(seen).max() + 1e-9)


def sensor_view(model: Model, glimpse: Glimpse, size: tuple[int, int]) -> np.ndarray | None:
    """A glimpse's features as an image, if they can be shown as one."""
    sensor = intact(model.sensor)
    if isinstance(sensor, Retina):
        is_zoomed = glimpse.zoom is not None and glimpse.zoom != 1
        if is_zoomed or max(size) > LARGEST_RECONSTRUCTION:
            glimpse, size = (
                glimpse._replace(gaze=jnp.full(2, SURROUNDINGS / 2)),
                (SURROUNDINGS, SURROUNDINGS),
            )
        glimpse = glimpse._replace(zoom=None)
        with briefly():
            return np.asarray(_reconstruction(sensor, glimpse, size=size))
    features = np.asarray(glimpse.features)
    if features.ndim != 3 or features.shape[2] not in (1, 3):
        return None
    # Beside a fovea, samples are differences from the fill.
    return features if glimpse.fovea is None else features + 0.5


def answer_text(model: Model, decision: Decision) -> str:
    """The most probable class and its probability."""
    return f"{model.classes[decision.probabilities.argmax()]} ({decision.probabilities.max():.0%})"


def target_text(model: Model, display: Display) -> str:
    """The classes that were really shown."""
    return ", ".join(model.classes[label] for label in display.labels if label >= 0) or "none"
