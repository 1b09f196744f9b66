"""A sheet of print, drawn with Pillow, which records its digits and the blanks to write more in.

Lengths are in pixels of the finished sheet. Ink is white on black.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int, UInt8
from PIL import Image, ImageDraw, ImageFont

from fovea_jax.data.datasets import Dataset
from fovea_jax.stimuli.base import NO_LABEL
from fovea_jax.stimuli.pages.typefaces import Families, any_typeface, font_of_height

SIDE = 176
FINE = 2  # Sheets are drawn this many times too large, then turned and shrunk.
DIGITS, LURES = 10, 22  # The rows that a sheet has for each.
BLANK = -2  # The label of a place where a digit is yet to be written.
TALLEST_BLANK = 28  # Taller digits are drawn with the sheet.
LIKE_DIGITS = "oOlIiSsgqbBZzDGtJQ"
UNLIKE_DIGITS = "aceefhkmnnprruvwxyd"


class Sheets(NamedTuple):
    """Each sheet's first `DIGITS` marks are digits or blanks. The rest are letters like digits."""

    ink: UInt8[np.ndarray | Array, "sheets side side"]
    sizes: Int[np.ndarray | Array, "sheets 2"]
    boxes: Float[np.ndarray | Array, "sheets marks 4"]
    """The centre, width and height of each mark. An unused row has no width."""
    labels: Int[np.ndarray | Array, "sheets marks"]


class Sheet:
    """One sheet, while it is being drawn."""

    def __init__(self, rng: np.random.Generator, glyphs: Dataset, families: Families) -> None:
        self.rng, self.glyphs = rng, glyphs
        self.typefaces = [any_typeface(rng, families) for _ in range(2)]
        self.picture = Image.new("L", (FINE * SIDE, FINE * SIDE))
        self.pen = ImageDraw.Draw(self.picture)
        self.size = np.array([SIDE, SIDE])
        self.angle = rng.normal(0, 3.5) if self.chance(0.6) else 0.0
        self.digits: list[tuple] = []
        self.lures: list[tuple] = []

    def chance(self, probability: float) -> bool:
        """True with that probability."""
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        """A random length, as likely in any octave as in another."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def digit_height(self) -> float:
        """Mostly one that the fovea can read."""
        return self.between(10, 24) if self.chance(0.75) else self.between(4.5, 70)

    def turned(self, x: float, y: float) -> np.ndarray:
        """Where a point will be once the sheet has been turned."""
        cos, sin = np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle))
        return np.array([[cos, sin], [-sin, cos]]) @ [x - SIDE / 2, y - SIDE / 2] + SIDE / 2 - 0.5

    def claim(self, x: float, y: float, width: float, height: float, label: int) -> bool:
        """Record a digit, unless it would be cut off or the sheet's rows are used up."""
        centre, half = self.turned(x, y), np.array([width, height]) / 2
        fits = (centre - half >= -1).all() and (centre + half <= self.size).all()
        if fits := bool(fits) and len(self.digits) < DIGITS:
            self.digits.append((*centre, width, height, label))
        return fits

    def font(self, height: float) -> ImageFont.FreeTypeFont:
        """One of the sheet's two typefaces, with digits this tall."""
        return font_of_height(self.typefaces[self.chance(0.25)], FINE * height)

    def line(self, points: list | np.ndarray, width: float, grey: int = 255) -> None:
        """A stroke through points."""
        points = (FINE * np.ravel(points)).tolist()
        self.pen.line(points, grey, max(1, round(FINE * width)), joint="curve")

    def box(self, x: float, y: float, width: float, height: float, stroke: float) -> None:
        """The outline of a rectangle, from its top-left corner."""
        corners = (FINE * np.array([x, y, x + width, y + height])).tolist()
        radius = FINE * min(width, height) * self.rng.uniform(0, 0.25) * self.chance(0.3)
        self.pen.rounded_rectangle(corners, radius, None, 255, max(1, round(FINE * stroke)))

    def text(self, x: float, baseline: float, text: str, font: ImageFont.FreeTypeFont) -> float:
        """Print a word or a number, record its digits and lures, and return where it ends."""
        for letter in text:
            if x > SIDE:
                break
            advance, shown = font.getlength(letter) / FINE, True
            if letter.isdigit() or letter in LIKE_DIGITS:
                left, top, right, bottom = np.array(font.getbbox(letter, anchor="ls")) / FINE
                if letter.isdigit():  # Pillow's box includes the spaces at each side.
                    ink = font.getmask(letter).getbbox() or (0, 0, 1, 1)
                    left, right = left + ink[0] / FINE, left + ink[2] / FINE
                box = x + (left + right) / 2, baseline + (top + bottom) / 2
                if letter.isdigit():
                    shown = self.claim(*box, right - left, bottom - top, int(letter))
                elif 7 < bottom - top < 30:
                    self.lures.append((*self.turned(*box), right - left, bottom - top, NO_LABEL))
            if shown:
                self.pen.text((FINE * x, FINE * baseline), letter, 255, font, anchor="ls")
            x += advance
        return x

    def word(self) -> str:
        """Random letters, of which at least one could not be taken for a digit."""
        rng = self.rng
        letters = rng.choice([*"oooollliiissttggbqz", *UNLIKE_DIGITS], rng.integers(2, 8))
        letters[rng.integers(len(letters))] = rng.choice([*UNLIKE_DIGITS[:-1]])
        word = "".join(letters)
        if self.chance(0.4):
            word = rng.choice([*"OISBDGZJTQACEFHLMNPRW"]) + word
        word = word.upper() if self.chance(0.15) else word
        return word + rng.choice([*".,:;)!?"]) if self.chance(0.2) else word

    def number(self) -> str:
        """One digit or a few, perhaps with punctuation between them."""
        figures = [str(digit) for digit in self.rng.integers(10, size=self.rng.geometric(0.55))]
        return (self.rng.choice([*".,-:"]) if self.chance(0.2) else "").join(figures)

    def handwriting(self, x: float, y: float, width: float, height: float) -> None:
        """A digit about (x, y), no wider than `width`."""
        if height <= TALLEST_BLANK:
            self.claim(x, y, min(width, TALLEST_BLANK), height, BLANK)
            return
        item = self.rng.integers(len(self.glyphs.labels))
        ink = Image.fromarray(np.asarray(self.glyphs.images[item, ..., 0]))
        ink = ink.crop(ink.getbbox())
        width = min(width, height * ink.width / ink.height)
        if self.claim(x, y, width, height, int(self.glyphs.labels[item])):
            shape = round(FINE * width) + 1, round(FINE * height)
            ink = ink.resize(shape, Image.Resampling.BICUBIC)
            if self.chance(0.6):  # A large digit has sharp edges, which enlarging has lost.
                ink = ink.point([int(np.clip(5 * (grey - 80), 0, 255)) for grey in range(256)])
            corner = round(FINE * (x - width / 2)), round(FINE * (y - height / 2))
            self.picture.paste(255, corner, ink)

    def written_number(self, x: float, y: float, room: float, height: float) -> float:
        """One digit or a few, close together, from x on. Returns where they end."""
        pitch = height * self.rng.uniform(0.65, 1.25)
        count = min(self.rng.geometric(0.5), max(int(room / pitch), 1))
        for place in range(count):
            shift = self.rng.normal(0, 0.05 * height, 2)
            own = height * self.rng.uniform(0.88, 1.12)
            self.handwriting(x + (place + 0.5) * pitch + shift[0], y + shift[1], 0.9 * pitch, own)
        return x + count * pitch

    def free_place(self, height: float) -> np.ndarray | None:
        """A random centre for a digit, if there is no ink or other digit there."""
        slack = np.maximum(self.size - height, 0)
        place = (self.size - slack) / 2 + slack * np.clip(self.rng.uniform(-0.1, 1.1, 2), 0, 1)
        around = FINE * np.concatenate([place - 0.65 * height, place + 0.65 * height])
        apart = (
            abs(self.turned(*place) - d[:2]).max() > 0.55 * (height + d[3]) for d in self.digits
        )
        return place if all(apart) and not self.picture.crop(tuple(around)).getbbox() else None

    def scatter(self, count: int | np.integer, height: float) -> None:
        """Lone digits of about one height, wherever there is room."""
        for _ in range(count):
            own = min(height * self.between(0.8, 1.25), self.size[1] - 1)
            if (place := self.free_place(own)) is None:
                continue
            if self.chance(0.75):
                self.handwriting(place[0], place[1], own, own)
            else:
                digit = str(self.rng.integers(10))
                self.text(place[0] - 0.4 * own, place[1] + own / 2, digit, self.font(own))

    def finish(self) -> Sheets:
        """One row of `Sheets`."""
        picture = self.picture.rotate(self.angle, Image.Resampling.BILINEAR).reduce(FINE)
        lures = [m for m in self.lures if 0 <= m[0] < self.size[0] and 0 <= m[1] < self.size[1]]
        marks = np.tile(np.array([0, 0, 0, 0, NO_LABEL], np.float32), (DIGITS + LURES, 1))
        for first, rows in ((0, self.digits), (DIGITS, self.rng.permutation(lures)[:LURES])):
            marks[first : first + len(rows)] = np.reshape(rows, (-1, 5))
        labels = marks[:, 4].astype(np.int32)
        return Sheets(np.asarray(picture), self.size.astype(np.int32), marks[:, :4], labels)
