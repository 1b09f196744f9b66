"""Write the tutorial's folders from the photographs that scikit-image and scikit-learn ship.

python examples/photographs.py FOLDER
"""

import sys
from pathlib import Path

import skimage.data
import sklearn.datasets
from PIL import Image

TRAINING = ("astronaut", "hubble_deep_field", "immunohistochemistry", "retina", "rocket")
HELD_OUT = ("chelsea", "coffee")

china, flower = sklearn.datasets.load_sample_images().images
motorcycle = skimage.data.stereo_motorcycle()[0]
folders = {
    "photos": {name: getattr(skimage.data, name)() for name in TRAINING}
    | {"china": china, "motorcycle": motorcycle},
    "unseen": {name: getattr(skimage.data, name)() for name in HELD_OUT} | {"flower": flower},
}
for folder, photographs in folders.items():
    path = Path(sys.argv[1], folder)
    path.mkdir(parents=True, exist_ok=True)
    for name, pixels in photographs.items():
        Image.fromarray(pixels).save(path / f"{name}.png")
