"""`retinotopic-mnist` beside its controls, and a plain CNN of the same size and training.

python benchmarks/invariance.py OUT.png
"""

import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

import fovea_jax as fj
from fovea_jax.agents.model import initial_weights
from fovea_jax.report.accuracy import transformation_figure
from fovea_jax.report.style import save_figure
from fovea_jax.training.retinotopic import class_loss, training_pictures


def plain_logits(network: Any, image: Any) -> Any:
    """The same layers on the picture itself, whose black border makes the padding immaterial."""
    return network.classify(jax.nn.relu(network.describe(network.early(image))))


class WholeImage(struct.PyTreeNode):
    """A sensor that sees every pixel."""

    def prepare(self, image: Any, size: Any = None) -> Any:
        """There is nothing to build."""
        return image

    def look(self, scene: Any, gaze: Any) -> fj.Glimpse:
        """The gaze makes no difference."""
        return fj.Glimpse(gaze, None, scene)


class PlainCNN(struct.PyTreeNode):
    """An agent that answers at once."""

    network: Any

    def init(self, key: Any, task: fj.Task) -> None:
        """It keeps nothing."""

    def step(self, key: Any, state: None, glimpse: fj.Glimpse) -> tuple[None, fj.Decision]:
        """Classify."""
        probabilities = jax.nn.softmax(plain_logits(self.network, glimpse.features))
        return None, fj.Decision(glimpse.gaze, probabilities, glimpse.gaze, jnp.bool_(True))


def train_plain(config: fj.RetinotopicConfig) -> PlainCNN:
    """The same pictures, steps and optimiser as the preset's two stages."""

    def loss(key: Any, network: Any, source: Any, progress: Any) -> dict[str, Any]:
        display = source.draw(key)
        return {"loss": class_loss(plain_logits(network, display.image), display.labels[0])}

    network = initial_weights(jax.random.key(0), config, classes=10, channels=1)["network"]
    source = training_pictures(config, fj.load_dataset("mnist"))
    for seed, stage in enumerate((config.greedy, config.joint)):
        network = fj.fit(jax.random.key(seed), network, loss, source, stage)
    return PlainCNN(network)


def main() -> None:
    """Print each one's plain accuracy and its worst angle and scale, and draw them all."""
    model, data = fj.load_model("retinotopic-mnist"), fj.load_dataset("mnist", "test")
    plain = model.replace(sensor=WholeImage(), agent=train_plain(model.config))
    tables = {
        "RetinotopicNet": fj.evaluate_classifier(model, data),
        "random saccades": fj.evaluate_classifier(fj.with_control(model, "random"), data),
        "no saccade": fj.evaluate_classifier(model, data, saccades=0),
        "plain CNN": fj.evaluate_classifier(plain, data, saccades=0),
    }
    for name, table in tables.items():
        last = [row for row in table if row["saccades"] == table[-1]["saccades"]]
        for condition in ("plain", "rotation", "scale"):
            rows = [row for row in last if row["condition"] == condition]
            print(name, min(rows, key=lambda row: row["accuracy"]))
    save_figure(transformation_figure(tables), Path(sys.argv[1]))


if __name__ == "__main__":
    main()
