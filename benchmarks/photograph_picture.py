"""Draw docs/images/photo.png, from scikit-image's two views of a motorcycle."""

from pathlib import Path

import jax
import numpy as np
import skimage.data
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import fovea_jax as fj
from fovea_jax.report.style import GREEN, save_figure, show
from fovea_jax.report.trials import draw_scanpath

BARE = {"xticks": [], "yticks": [], "xlabel": "", "ylabel": ""}
left, right, _ = skimage.data.stereo_motorcycle()
example = left[118:192, 503:565]
model = fj.load_model("photo").with_examples({"lamp": example})


@jax.jit
def watch(model: fj.Model, image: jax.Array) -> tuple:
    """Every glimpse and decision."""
    key = jax.random.key(0)
    return fj.search(key, model.sensor, model.agent, image, saccades=4, keep=lambda g, d: (g, d))


glimpses, decisions = jax.device_get(watch(model, fj.as_image(right)))
looks = 1 + int(np.append(decisions.stop[:-1], True).argmax())
figure = Figure(figsize=(10.5, 4.6), layout="constrained")
given, searched, seen = figure.subfigures(1, 3, width_ratios=(1.5, 6.2, 1.9))
axes = given.subplots()
show(axes, example / 255)
axes.set(title="the example,\nfrom another view", **BARE)

axes = searched.subplots()
show(axes, right / 255)
draw_scanpath(axes, glimpses.gaze[:looks], model.sensor.fovea * glimpses.zoom)
position, extent = decisions.position[looks - 1], decisions.extent[looks - 1]
axes.add_patch(Rectangle(position - extent / 2, *extent, fill=False, color=GREEN, linewidth=2.5))
axes.set(title=f"the scanpath, and the box found in {looks} looks", **BARE)

for look, (axes,) in enumerate(seen.subplots(looks, 1, squeeze=False)):
    show(axes, glimpses.fovea[look].clip(0, 1))
    axes.set(title=f"the fovea at look {look + 1}", **BARE)
save_figure(figure, Path("docs/images/photo.png"))
