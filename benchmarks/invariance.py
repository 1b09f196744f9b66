"""`retinotopic-mnist` on turned and scaled digits, beside its controls and a plain CNN.

python benchmarks/invariance.py RUN   # the CNN is trained in that folder, and resumes
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx, struct

import fovea_jax as fj
from fovea_jax.layers.basic import centred, relu_init
from fovea_jax.models.retinotopic.training import class_loss, training_pictures
from fovea_jax.storage.runs import Run

SHOWN = [
    ("plain", None),
    *(("rotation", a) for a in (20, 45, 95, 180)),
    ("scale", 0.5),
    ("scale", 2),
]


class PlainCNN(nnx.Module):
    """RetinotopicNet's convolutions on Cartesian pixels, pooled so that any canvas will do."""

    def __init__(self, rngs: nnx.Rngs) -> None:
        def conv(inputs: int, outputs: int, stride: int = 1, gain: float = 1) -> nnx.Conv:
            size = (stride + 2,) * 2
            return nnx.Conv(inputs, outputs, size, stride, kernel_init=relu_init(gain), rngs=rngs)

        self.early = nnx.List([conv(1, 32, 2, 0.7), conv(32, 32), conv(32, 64, 2)])
        self.deep = nnx.List(conv(64, 64, gain=0.5) for _ in range(3))
        self.widen = nnx.Linear(64, 256, kernel_init=relu_init(), rngs=rngs)
        self.hidden = nnx.Linear(256, 832, rngs=rngs)
        self.norm = nnx.LayerNorm(832, rngs=rngs)
        self.output = nnx.Linear(832, 10, kernel_init=relu_init(0.2), rngs=rngs)

    def __call__(self, image: Any) -> Any:
        x = centred(image) - centred(0 * image)  # So that the padding is the background.
        for conv in self.early:
            x = jax.nn.relu(conv(x))
        for conv in self.deep:
            x = x + conv(jax.nn.relu(x))
        return self.output(jax.nn.relu(self.norm(self.hidden(self.widen(x).max((0, 1))))))


class Glance(struct.PyTreeNode):
    """A sensor that gives the whole image, and an agent that classifies it."""

    network: PlainCNN

    def prepare(self, image: Any, size: Any = None) -> Any:
        return image

    def look(self, scene: Any, gaze: Any) -> fj.Glimpse:
        return fj.Glimpse(gaze, None, scene)

    def init(self, key: Any, task: fj.Task) -> None:
        return None

    def step(self, key: Any, state: None, glimpse: fj.Glimpse) -> tuple[None, fj.Decision]:
        probabilities = jax.nn.softmax(self.network(glimpse.features))
        return None, fj.Decision(glimpse.gaze, probabilities, glimpse.gaze, jnp.bool_(True))


def loss(key: Any, network: PlainCNN, source: fj.Source, progress: Any) -> dict[str, Any]:
    """RetinotopicNet's class loss, with one turn."""
    display = source.draw(key)
    return {"loss": class_loss(network(display.image)[None], display.labels[0])}


def print_row(name: str, table: list[dict], saccades: int) -> None:
    """The accuracy in some conditions, and the worst over all angles and over all scales."""
    cells = {(r["condition"], r["value"]): r for r in table if r["saccades"] == saccades}
    worst = [
        min((row for key, row in cells.items() if key[0] == kind), key=lambda row: row["accuracy"])
        for kind in ("rotation", "scale")
    ]
    shown = [f"{100 * cells[key]['accuracy']:.{1 if key[1] else 2}f}" for key in SHOWN]
    shown += ["{accuracy:.1%} ({low:.1%} to {high:.1%}) at {value}".format(**row) for row in worst]
    print(f"| {name} | {' | '.join(shown)} |".replace("%", ""), flush=True)


def main() -> None:
    """Train the CNN on as many batches of the same pictures, and print a Markdown table."""
    model, test = fj.load_model("retinotopic-mnist"), fj.load_dataset("mnist", "test")
    config, run = model.config, Run(Path(sys.argv[1]))
    source = training_pictures(config, fj.load_dataset("mnist"))
    stage = replace(config.greedy, steps=config.greedy.steps + config.joint.steps)
    plain = Glance(fj.fit(jax.random.key(0), PlainCNN(nnx.Rngs(0)), loss, source, stage, run=run))
    counts = [sum(leaf.size for leaf in jax.tree.leaves(part)) for part in (model.agent, plain)]
    print("Parameters: {:,} and {:,}\n".format(*counts))
    print("| |", " | ".join(f"{kind} {value or ''}" for kind, value in SHOWN), "| worst | worst |")
    own = fj.evaluate_classifier(model, test)
    print_row("four saccades", own, 4)
    print_row("no saccade", own, 0)
    print_row("random saccades", fj.evaluate_classifier(fj.with_control(model, "random"), test), 4)
    glancing = model.replace(sensor=plain, agent=plain)
    print_row("plain CNN", fj.evaluate_classifier(glancing, test, saccades=0), 0)


if __name__ == "__main__":
    main()
