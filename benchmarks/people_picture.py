"""Draw docs/images/people.jpg, from one scene of Interiors.

python benchmarks/people_picture.py DATA/interiors
"""

import dataclasses
import io
import sys

from matplotlib.figure import Figure
from PIL import Image

import fovea_jax as fj
from fovea_jax.report.people import side_by_side_figure

WIDTH, SACCADES = 1300, 2


def _pixels(figure: Figure) -> Image.Image:
    file = io.BytesIO()
    figure.savefig(file, dpi=WIDTH / figure.get_figwidth())
    return Image.open(file)


def main(folder: str) -> None:
    model, recordings = fj.load_model("human"), fj.read_recordings(folder)
    scene = recordings.scenes[0]
    result = fj.compare({"human": model}, dataclasses.replace(recordings, scenes=[scene]))
    paths = {name: result.scanpaths[name][0] for name in ("people", "human")}
    trial = next(n for n, path in enumerate(paths["people"]) if len(path) > SACCADES)
    prediction = fj.predict_fixations(model, recordings, scene, trial)
    prediction = prediction._replace(gazes=prediction.gazes[: SACCADES + 1])
    above = _pixels(side_by_side_figure(recordings.picture(scene), paths, scene.box))
    below = _pixels(fj.prediction_figure(prediction, scene.box))
    both = Image.new("RGB", (WIDTH, above.height + below.height), "white")
    both.paste(above)
    both.paste(below, (0, above.height))
    both.save("docs/images/people.jpg", quality=85)


if __name__ == "__main__":
    main(sys.argv[1])
