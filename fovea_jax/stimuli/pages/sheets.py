"""Sheets of print, drawn once with Pillow: forms, prose, scribbles, and blanks to write digits in.

Lengths are in pixels of the finished sheet. Ink is white on black.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int, UInt8
from PIL import Image, ImageDraw, ImageFont

from fovea_jax.data.datasets import Dataset
from fovea_jax.stimuli.base import NO_LABEL
from fovea_jax.stimuli.pages.glyphs import smooth_curve
from fovea_jax.stimuli.pages.typefaces import Families, any_typeface, font_of_height

SIDE = 176
FINE = 2  # Sheets are drawn this many times too large, then turned and shrunk.
DIGITS, LURES = 10, 22  # The rows that a sheet has for each.
BLANK = -2  # The label of a place where a digit is yet to be written.
TALLEST_BLANK = 28  # Taller digits are drawn with the sheet.
LIKE_DIGITS = "oOlIiSsgqbBZzDGtJQ"
UNLIKE_DIGITS = "aceefhkmnnprruvwxyd"
LONE_MARKS = "AEFHKMNPRUVWXYacehkmnruvwx#%*+=?@<>"


class Sheets(NamedTuple):
    """Each sheet's first `DIGITS` marks are digits or blanks. The rest are letters like digits."""

    ink: UInt8[np.ndarray | Array, "sheets side side"]
    sizes: Int[np.ndarray | Array, "sheets 2"]
    boxes: Float[np.ndarray | Array, "sheets marks 4"]
    """The centre, width and height of each mark. An unused row has no width."""
    labels: Int[np.ndarray | Array, "sheets marks"]


class _Sheet:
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
        if fits := fits and len(self.digits) < DIGITS:
            self.digits.append((*centre, width, height, label))
        return fits

    def font(self, height: float) -> ImageFont.FreeTypeFont:
        return font_of_height(self.typefaces[self.chance(0.25)], FINE * height)

    def line(self, points: list | np.ndarray, width: float, grey: int = 255) -> None:
        points = (FINE * np.ravel(points)).tolist()
        self.pen.line(points, grey, max(1, round(FINE * width)), joint="curve")

    def box(self, x: float, y: float, width: float, height: float, stroke: float) -> None:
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

    def scatter(self, count: int, height: float) -> None:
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
        picture = self.picture.rotate(self.angle, Image.Resampling.BILINEAR).reduce(FINE)
        lures = [m for m in self.lures if 0 <= m[0] < self.size[0] and 0 <= m[1] < self.size[1]]
        marks = np.tile(np.array([0, 0, 0, 0, NO_LABEL], np.float32), (DIGITS + LURES, 1))
        for first, rows in ((0, self.digits), (DIGITS, self.rng.permutation(lures)[:LURES])):
            marks[first : first + len(rows)] = np.reshape(rows, (-1, 5))
        labels = marks[:, 4].astype(np.int32)
        return Sheets(np.asarray(picture), self.size.astype(np.int32), marks[:, :4], labels)


def _lone_digits(sheet: _Sheet) -> None:
    """A few digits on plain, lined or squared paper, which may be hardly larger than they are."""
    height = sheet.digit_height() if sheet.chance(0.7) else sheet.between(30, 170)
    if sheet.chance(0.5):
        sheet.angle, side = 0.0, sheet.between(max(height, 8) * 1.1, SIDE * 1.1)
        sheet.size = np.clip([side * sheet.between(0.7, 1.5), side], 8, SIDE).astype(int)
    sheet.scatter(sheet.rng.integers(1, 9), height)
    if sheet.chance(0.2):
        ink, pitch = sheet.picture.copy(), max(height * sheet.between(0.5, 2), 6)
        grey, squared = int(sheet.rng.uniform(30, 130)), sheet.chance(0.5)
        for place in np.arange(sheet.rng.uniform(0, pitch), SIDE, pitch):
            sheet.line([0, place, SIDE, place], 0.04 * pitch, grey)
            if squared:
                sheet.line([place, 0, place, SIDE], 0.04 * pitch, grey)
        sheet.picture.paste(255, (0, 0), ink)


def _form(sheet: _Sheet) -> None:
    """Ruled rows of cells, which hold words, digits, tick boxes or nothing."""
    rng, height = sheet.rng, sheet.digit_height()
    pitch, stroke = height * rng.uniform(1.25, 3), height * sheet.between(0.03, 0.14)
    font, grey = sheet.font(height * sheet.between(0.4, 1.25)), int(rng.uniform(90, 256))
    style, filled = (
        rng.choice(["grid", "lines", "boxes"], p=[0.55, 0.25, 0.2]),
        rng.uniform(0.25, 0.8),
    )
    widths = [
        pitch * (rng.uniform(0.75, 1.2) if sheet.chance(0.6) else rng.uniform(1.5, 5))
        for _ in range(40)
    ]
    edges = np.cumsum([rng.uniform(-pitch, 2 * pitch), *widths])
    edges = edges[: np.searchsorted(edges, SIDE) + 1]
    tops = np.arange(rng.uniform(-pitch, pitch), SIDE * rng.uniform(0.7, 1.5), pitch)
    for top in rng.permutation(tops[tops < SIDE]):
        if style != "boxes":
            for y in (top, top + pitch):
                sheet.line([edges[0], y, edges[-1], y], stroke, grey)
        for left, width in zip(edges, np.diff(edges), strict=False):
            if style == "grid":
                sheet.line([left, top, left, top + pitch], stroke, grey)
            word = sheet.word()
            if font.getlength(word) / FINE < 0.9 * width and sheet.chance(0.7):
                baseline = top + pitch / 2 + font.size / FINE * rng.uniform(0.25, 0.45)
                sheet.text(left + rng.uniform(0.03, 0.1) * width, baseline, word, font)
                continue
            if style == "boxes":
                sheet.box(
                    left + 0.06 * pitch,
                    top + 0.06 * pitch,
                    width - 0.12 * pitch,
                    0.88 * pitch,
                    stroke,
                )
            if sheet.chance(filled):
                _fill_cell(sheet, (left, top, width, pitch), height)


def _fill_cell(sheet: _Sheet, cell: tuple[float, ...], height: float) -> None:
    (left, top, width, pitch), rng = cell, sheet.rng
    # Handwriting often touches or crosses the rule below it.
    y = top + pitch / 2 + (pitch - height) * np.clip(rng.normal(0.08, 0.22), -0.45, 0.6)
    x = left + width / 2 + max(width - 0.7 * height, 0) * np.clip(rng.normal(0, 0.17), -0.45, 0.45)
    if sheet.chance(0.08):
        sheet.box(x - 0.4 * height, y - 0.4 * height, 0.8 * height, 0.8 * height, 0.06 * height)
    elif sheet.chance(0.06):
        sheet.text(x - 0.4 * height, y + height / 2, rng.choice([*LONE_MARKS]), sheet.font(height))
    elif sheet.chance(0.2):
        number = sheet.number()[: max(int(width / 2 / height), 1)]
        sheet.text(x - 0.4 * height, y + height / 2, number, sheet.font(height))
    elif width > 2.2 * height and sheet.chance(0.6):
        sheet.written_number(left + rng.uniform(0.05, 0.3) * width, y, 0.65 * width, height)
    else:
        sheet.handwriting(x, y, min(height, 0.85 * width), height * rng.uniform(0.88, 1.12))


def _prose(sheet: _Sheet) -> None:
    """Lines of words, with a number here and there."""
    rng = sheet.rng
    height = sheet.between(10, 32) if sheet.chance(0.75) else sheet.between(3, 60)
    font, pitch, ruled = sheet.font(height), height * rng.uniform(1.5, 3.2), sheet.chance(0.2)
    margin, numbers = rng.uniform(-30, 50), rng.uniform(0, 0.4)
    for baseline in np.arange(rng.uniform(0.5, 2) * height, SIDE + height, pitch):
        x, end = margin + rng.uniform(0, height), SIDE * rng.uniform(0.3, 2)
        if ruled:
            sheet.line(
                [0, baseline + 0.1 * height, SIDE, baseline + 0.1 * height], 0.05 * height, 150
            )
        while x < min(end, SIDE):
            if not sheet.chance(numbers):
                x = sheet.text(x, baseline, sheet.word(), font)
            elif sheet.chance(0.6):
                x = sheet.text(x, baseline, sheet.number(), font)
            else:
                x = sheet.written_number(x, baseline - height / 2, SIDE, height)
            x += height * (rng.uniform(0.35, 0.7) if sheet.chance(0.8) else rng.uniform(1, 4))
    sheet.scatter(rng.integers(4), sheet.digit_height())


def _shapes(sheet: _Sheet) -> None:
    """Long scribbles, bars, blots, specks and lone letters, with digits in the gaps."""
    rng = sheet.rng
    for kind in rng.choice(["scribble", "rule", "bar", "blot", "box", "mark"], rng.integers(1, 9)):
        (x, y), stroke = rng.uniform(0, SIDE, 2), sheet.between(0.7, 6)
        width, height = sheet.between(6, 120), sheet.between(6, 120)
        if kind == "scribble":
            steps = rng.normal(0, sheet.between(14, 50), (rng.integers(5, 12), 2))
            sheet.line(smooth_curve(np.cumsum(steps, 0) + np.array([x, y])), stroke)
        elif kind == "rule":
            sheet.line([x, y, *rng.uniform(-SIDE, 2 * SIDE, 2)], stroke)
        elif kind == "bar":
            corners = FINE * np.array([x, y, x + max(width, 0.7 * height), y + height])
            sheet.pen.rounded_rectangle(
                corners.tolist(), rng.uniform(0, 10), int(rng.uniform(60, 256))
            )
        elif kind == "blot":
            across = sheet.between(1.5, 30)
            sheet.pen.ellipse((FINE * np.array([x, y, x + across, y + across])).tolist(), 255)
        elif kind == "box":
            sheet.box(x, y, max(width, height), height, min(stroke, height / 8))
        else:
            sheet.text(x, y, rng.choice([*LONE_MARKS]), sheet.font(sheet.between(10, 120)))
    sheet.scatter(rng.integers(7), sheet.digit_height())


LAYOUTS = {_lone_digits: 0.22, _form: 0.36, _prose: 0.3, _shapes: 0.12}


def draw_sheets(
    rng: np.random.Generator, glyphs: Dataset, families: Families, *, count: int
) -> Sheets:
    """That many sheets, each in a random one of the layouts."""

    def one() -> Sheets:
        sheet = _Sheet(rng, glyphs, families)
        if sheet.chance(0.2):
            sheet.size = np.minimum(rng.integers(40, SIDE * 1.3, 2), SIDE)
        [*LAYOUTS][rng.choice(len(LAYOUTS), p=[*LAYOUTS.values()])](sheet)
        return sheet.finish()

    return Sheets(*map(np.stack, zip(*(one() for _ in range(count)), strict=True)))
