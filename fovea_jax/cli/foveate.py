"""`fovea foveate`."""

from functools import partial

import numpy as np
from PIL import Image

from fovea_jax.cli.arguments import Foveate
from fovea_jax.cli.common import lesions_asked
from fovea_jax.data.images import read_image
from fovea_jax.data.photos import as_bytes
from fovea_jax.errors import FoveaError
from fovea_jax.image import split_alpha, with_channels
from fovea_jax.sensors.acuity import check_eye, foveate
from fovea_jax.storage.outputs import open_outputs

MOST_FRAMES, FRAME_MILLISECONDS = 200, 400
JPEG_QUALITY = 95


def _recorded_gazes(command: Foveate) -> np.ndarray:
    """The first scanpath in the table that is on a picture of this name."""
    from fovea_jax.data.scanpaths import read_scanpaths

    assert command.scanpath is not None
    paths = read_scanpaths(command.scanpath, pictures=command.picture.parent)
    names = command.picture.name.casefold(), command.picture.stem.casefold()
    for path in paths:
        if path.image.replace("\\", "/").rpartition("/")[2].casefold() in names:
            return path.gazes
    raise FoveaError(f"{command.scanpath} has no scanpath on {command.picture.name}.")


def _gazes(command: Foveate, size: np.ndarray) -> np.ndarray:
    if command.scanpath and command.gaze:
        raise FoveaError("Give --gaze or --scanpath, not both.")
    typed = np.reshape(command.gaze or size // 2, (-1, 2))
    if not ((typed >= -0.5) & (typed <= size - 0.5)).all():
        raise FoveaError(f"--gaze must be on the picture, which is {size[0]} x {size[1]} pixels.")
    gazes = _recorded_gazes(command) if command.scanpath else typed
    if len(gazes) > 1 and command.out.suffix.lower() != ".gif":
        raise FoveaError("Several gazes make an animation, so --out must end in .gif.")
    if len(gazes) > MOST_FRAMES:
        raise FoveaError(f"An animation has at most {MOST_FRAMES} gazes, not {len(gazes)}.")
    return gazes.astype(np.float32)


def run_foveate(command: Foveate) -> None:
    """Write the picture, or a GIF with a frame for each gaze."""
    out, image = command.out, read_image(command.picture, bits=command.bits)
    if Image.registered_extensions().get(out.suffix.lower()) not in Image.SAVE:
        raise FoveaError(f"{out} must end in a picture's suffix, such as .png, .jpg or .gif.")
    check_eye(command.pixels_per_degree, command.half_resolution)
    image = with_channels(image, split_alpha(image)[0].shape[2])
    gazes = _gazes(command, np.array(image.shape[1::-1]))
    seen = partial(
        foveate,
        pixels_per_degree=command.pixels_per_degree,
        half_resolution=command.half_resolution,
        lesions=lesions_asked(command, command.pixels_per_degree),
    )
    with open_outputs(out.parent, out.name, [], inputs=[command.picture]) as outputs:
        outputs.check_names([out.name])
        pixels = (as_bytes(np.asarray(one)) for one in map(partial(seen, image), gazes))
        first, *others = (Image.fromarray(p[..., 0] if p.shape[2] == 1 else p) for p in pixels)
        with outputs.adding(clear=True) as folder:
            save = partial(first.save, folder / out.name)
            if others:
                save(save_all=True, append_images=others, duration=FRAME_MILLISECONDS, loop=0)
            else:
                save(quality=JPEG_QUALITY)
    print(f"The picture is {out}")
