"""Draw the manual's pictures into docs/images, from the shipped weights.

python benchmarks/manual_pictures.py [NAME ...]

Each name is that of a function below. With none, all are drawn.
"""

import contextlib
import io
import itertools
import re
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from made_pictures import Maker
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

import fovea_jax as fj
from fovea_jax.report.style import BLUE, GREEN, ORANGE, show
from fovea_jax.stimuli.pages.typefaces import font_families

DOCS = Path(__file__).resolve().parents[1] / "docs"
IMAGES = DOCS / "images"


def run_page(name: str) -> dict:
    """Run a page's Python blocks, keep the pictures that they save, and return their variables."""
    blocks, variables = re.findall(r"```python\n(.*?)```", (DOCS / name).read_text(), re.S), {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("".join(blocks), variables)
        for picture in Path().glob("*.png"):
            shutil.copy(picture, IMAGES)
    return variables


def tutorial() -> None:
    """The three pictures of the first tutorial."""
    run_page("first-search.md")


def scotoma() -> None:
    """The thresholds that the page on experiments measures."""
    fj.save_figure(fj.threshold_figure(run_page("experiments.md")["fits"]), IMAGES / "scotoma.png")


def diagram() -> None:
    """What passes between the belief agent's parts in one look."""
    boxes = {  # Each one's column, row, colour and second line.
        "glimpse": (0, 1, "grey", "at a gaze\nand a zoom"),
        "Where": (1, 1.7, BLUE, "reads the retina:\nL for each place"),
        "What": (1, 0.3, GREEN, "reads the fovea:\nclass and presence"),
        "unread places": (2, 1.7, BLUE, "a map for each\noctave of size"),
        "candidates": (2, 0.3, GREEN, "mean readings of\neach place read"),
        "odds": (3, 1, "grey", "of a target,\nat every place"),
        "next gaze": (4, 2, ORANGE, "and zoom, for the\ngreatest gain"),
        "answer": (4, 1, ORANGE, "each candidate\nover one half"),
        "stop": (4, 0, ORANGE, "when little doubt\ncan be removed"),
    }
    arrows = [
        *itertools.pairwise(["glimpse", "Where", "unread places", "odds", "next gaze"]),
        *itertools.pairwise(["glimpse", "What", "candidates", "odds", "stop"]),
        ("odds", "answer"),
    ]
    figure, (width, height) = Figure((9.6, 3.7), layout="constrained"), (0.76, 0.8)
    axes = figure.add_subplot(xlim=(-0.45, 4.45), ylim=(-0.5, 2.95))
    axes.set_axis_off()

    def arrow(start: tuple, end: tuple, **style: Any) -> None:
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "black", **style})

    for name, (x, y, colour, text) in boxes.items():
        corner = x - width / 2, y - height / 2
        axes.add_patch(Rectangle(corner, width, height, color=colour, alpha=0.2))
        axes.text(x, y + 0.22, name, ha="center", va="center", weight="bold")
        axes.text(x, y - 0.12, text, ha="center", va="center")
    for start, end in arrows:
        (x, y, *_), (next_x, next_y, *_) = boxes[start], boxes[end]
        arrow((x + width / 2, y), (next_x - width / 2, next_y))
    arrow((1 + width / 2, 0.5), (2 - width / 2, 1.5), linestyle=":")
    axes.text(1.55, 1, "inhibits", va="center", style="italic")
    axes.plot([4, 4, 0], [2 + height / 2, 2.65, 2.65], color="black", linewidth=1)
    arrow((0, 2.65), (0, 1 + height / 2), shrinkA=0)
    axes.text(2, 2.72, "saccade", ha="center", style="italic")
    fj.save_figure(figure, IMAGES / "belief-agent.png")


def zoom() -> None:
    """One digit of unknown size, and every digit in a form."""
    maker = Maker(fj.load_dataset("sample", "test"), font_families("", "test"), seed=0)
    model, panels = fj.load_model("belief"), []
    for (picture, digits), many in ((maker.one_digit(), False), (maker.form(), True)):
        (result,) = fj.search_images(model, [picture], many=many)
        print(f"{len(result.targets)} of {len(digits)} in {len(result.scanpath) - 1} saccades")
        file = io.BytesIO()
        fj.scanpath_figure(picture, result).savefig(file, dpi=90)
        panels.append(Image.open(file))
    height = max(panel.height for panel in panels)
    both = Image.new("RGB", (sum(panel.width for panel in panels), height), "white")
    for panel, left in zip(panels, (0, panels[0].width), strict=True):
        both.paste(panel, (left, (height - panel.height) // 2))
    both.save(IMAGES / "zoom.jpg", quality=85)


def foveated() -> None:
    """scikit-image's cup of coffee, with the gaze on its spoon."""
    picture, gaze = skimage.data.coffee(), np.array([365.0, 280.0])
    eyes = {
        "the default": {},
        "half_resolution=0.3": {"half_resolution": 0.3},
        "a scotoma of 40 pixels": {"lesions": [partial(fj.scotoma, radius=40)]},
    }
    figure = Figure((12, 3), layout="constrained")
    for axes, (title, eye) in zip(figure.subplots(1, 3), eyes.items(), strict=True):
        show(axes, np.asarray(fj.foveate(picture, gaze, **eye)))
        axes.plot(*gaze, "+", color="white", markersize=12)
        axes.set(title=title, xticks=[], yticks=[], xlabel="", ylabel="")
    figure.savefig(IMAGES / "foveated.jpg", dpi=110)


def classic() -> None:
    """The ideal searcher over the published values."""
    searches = fj.run_task(fj.load_model("ideal"), "gabor", trials=500)
    fj.save_figure(fj.search_figure(searches), IMAGES / "classic.png")


def human() -> None:
    """The terms of `human`, along a path of its own, as it seeks a motorcycle's headlamp."""
    left, right, _ = skimage.data.stereo_motorcycle()
    lamp, model = left[118:192, 503:565], fj.load_model("human")
    (result,) = fj.search_images(model, [right], examples={"lamp": lamp}, saccades=2)
    path = fj.make_scanpath("garage", *result.scanpath.T)
    recordings = fj.read_recordings([path], pictures={"garage": right}, targets={"garage": lamp})
    prediction = fj.predict_fixations(model, recordings, recordings.scenes[0])
    fj.prediction_figure(prediction).savefig(IMAGES / "human.jpg", dpi=100)


DRAWINGS = tutorial, diagram, scotoma, zoom, foveated, classic, human
PICTURES = {draw.__name__: draw for draw in DRAWINGS}
if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        PICTURES[name]()
