"""Typefaces, grouped by family, so that a whole family is either trained on or held out."""

import functools
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fovea_jax.data.photos import held_out
from fovea_jax.errors import FoveaError

BUNDLED = ("DejaVuS*[!y].ttf", "STIXGeneral*.ttf", "cm[rb]10.ttf", "cmss10.ttf", "cmtt10.ttf")
MEASURED_AT = 100  # The font size at which a digit's height is measured.
Families = list[list[Path]]


def _by_family(files: list[Path]) -> Families:
    """The first word of the name decides, which keeps `PT Sans` with `PT Serif`."""
    families = defaultdict(list)
    for path in sorted(files):
        try:
            name = ImageFont.truetype(path).getname()[0] or path.stem
        except OSError as error:
            raise FoveaError(f"Cannot read the font {path} ({error}). Remove it.") from error
        families[name.split()[0].casefold()].append(path)
    return [families[name] for name in sorted(families)]


def font_families(folder: str, split: str) -> Families:
    """A split of the fonts in a folder. With no folder, all those that come with matplotlib."""
    if not folder:
        import matplotlib

        bundled = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
        return _by_family([path for pattern in BUNDLED for path in bundled.glob(pattern)])
    files = [
        p for p in Path(folder).expanduser().rglob("*") if p.suffix.lower() in (".ttf", ".otf")
    ]
    if not (families := held_out(_by_family(files), split)):
        raise FoveaError(f"{folder} has too few .ttf or .otf fonts for a {split} split.")
    return families


def any_typeface(rng: np.random.Generator, families: Families) -> Path:
    """A random font. A family of many styles counts for more, but not in proportion."""
    weights = np.sqrt([len(family) for family in families])
    family = families[rng.choice(len(families), p=weights / weights.sum())]
    return family[rng.integers(len(family))]


@functools.cache
def _digit_height(path: Path) -> float:
    _, top, _, bottom = ImageFont.truetype(path, MEASURED_AT).getbbox("8")
    return max(bottom - top, 1) / MEASURED_AT


def font_of_height(path: Path, height: float) -> ImageFont.FreeTypeFont:
    """The font at the size at which its 8 is `height` pixels tall."""
    size = max(height / _digit_height(path), 2)
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def printed(text: str, font: ImageFont.FreeTypeFont) -> Image.Image:
    """Text in white on black, cut to its ink."""
    left, top, right, bottom = (int(edge) for edge in font.getbbox(text))
    picture = Image.new("L", (right - left + 2, bottom - top + 2))
    ImageDraw.Draw(picture).text((1 - left, 1 - top), text, 255, font)
    return picture.crop(picture.getbbox())
