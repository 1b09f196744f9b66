"""Full-sized pictures of digits, with their truth. They share no code with the training pages."""

import io
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

WORDS = """Name Date Room Floor Total Score Amount Quantity Item Code Phone Number Address Signature
Order School Class Student Office use only Please write one digit in each box Section Boxes sold
Balance Goods Stock Invoice Job Age Weight Size Colour Bill Loss Gross Oil Soil Log Book of to is
for the and all good below Sample Batch Zone Island Question Results Notes Visit Hours""".split()  # noqa: SIM905


class Digit(NamedTuple):
    """What was drawn, and the box of its ink."""

    label: int
    x: float
    y: float
    width: float
    height: float


def placed(label: int, corner: np.ndarray, glyph: Image.Image) -> Digit:
    """The truth about a glyph that was pasted with its top-left at `corner`."""
    x, y = corner + np.array(glyph.size) / 2 - 0.5
    return Digit(label, x, y, glyph.width, glyph.height)


class Maker:
    """Draws with one split's handwritten digits and fonts."""

    def __init__(self, digits: Any, families: list, seed: int) -> None:
        self.digits, self.families, self.rng = digits, families, np.random.default_rng(seed)

    def font(self, size: float) -> ImageFont.FreeTypeFont:
        """From any family, in any style."""
        family = self.families[self.rng.integers(len(self.families))]
        return ImageFont.truetype(family[self.rng.integers(len(family))], size)

    def glyph(self, height: float, *, written: bool) -> tuple[Image.Image, int]:
        """A digit whose ink's longer side is `height`, and its label."""
        if written:
            item = self.rng.integers(len(self.digits.labels))
            ink, label = Image.fromarray(self.digits.images[item, ..., 0]), self.digits.labels[item]
        else:
            ink, label = Image.new("L", (600, 600)), self.rng.integers(10)
            ImageDraw.Draw(ink).text((300, 300), str(label), 255, self.font(300), anchor="mm")
        ink = ink.crop(ink.getbbox())
        shape = [max(1, round(side * height / max(ink.size))) for side in ink.size]
        return ink.resize(shape, Image.Resampling.BICUBIC), int(label)

    def photographed(self, ink: Image.Image, *, dark: bool, blur: float) -> np.ndarray:
        """Ink on shaded paper, blurred, grainy, and through a JPEG file."""
        rng = self.rng
        coverage = np.asarray(ink.filter(ImageFilter.GaussianBlur(blur)), np.float32) / 255
        paper, pen = rng.uniform(0.7, 1), rng.uniform(0, 0.35)
        paper, pen = (paper, pen) if dark else (1 - paper, 1 - pen)
        light = Image.fromarray(rng.uniform(0.65, 1, (3, 3)).astype(np.float32))
        light = np.asarray(light.resize(ink.size, Image.Resampling.BICUBIC))
        grain = rng.uniform(0, 0.02) * rng.standard_normal(coverage.shape, np.float32)
        image, file = light * (paper + coverage * (pen - paper)) + grain, io.BytesIO()
        Image.fromarray((255 * image.clip(0, 1)).astype(np.uint8)).save(file, "JPEG", quality=85)
        return np.asarray(Image.open(file))

    def one_digit(self) -> tuple[np.ndarray, list[Digit]]:
        """One digit of 20 to 240 pixels, by its frame or by its ink, on 300 to 900 of paper."""
        rng = self.rng
        size = rng.integers(300, 901, 2)
        height = np.exp(rng.uniform(np.log(20 / 1.4), np.log(240)))
        glyph, label = self.glyph(height, written=rng.random() < 0.5)
        corner, ink = rng.integers(0, size - glyph.size), Image.new("L", tuple(size))
        ink.paste(glyph, tuple(corner))
        digit = placed(label, corner, glyph)
        return self.photographed(ink, dark=rng.random() < 0.5, blur=rng.uniform(0, 0.8)), [digit]

    def form(self) -> tuple[np.ndarray, list[Digit]]:
        """20 to 40 digits in a ruled form among printed words, seen a little askew."""
        rng, width = self.rng, int(self.rng.integers(760, 1020))
        ink, unit = Image.new("L", (width, width * 4 // 3)), width / 1000
        pen, font = ImageDraw.Draw(ink), self.font(unit * rng.uniform(20, 32))
        rows, columns, written = (
            int(rng.integers(10, 14)),
            int(rng.integers(4, 7)),
            rng.random() < 0.75,
        )
        xs = unit * np.array([70, *np.linspace(rng.uniform(430, 520), 930, columns + 1)])
        ys = unit * np.linspace(250, rng.uniform(1050, 1200), rows + 1)

        def words(x: float, y: float, room: float, font: ImageFont.FreeTypeFont) -> None:
            chosen = list(rng.choice(WORDS, 12))
            while font.getlength(" ".join(chosen)) > room:
                chosen.pop()
            pen.text((x, y), " ".join(chosen), 255, font, anchor="lm")

        words(xs[0], 110 * unit, 800 * unit, self.font(unit * rng.uniform(36, 56)))
        for y in (190 * unit, ys[-1] + 50 * unit):
            words(xs[0], y, 850 * unit, font)
        grey, stroke = int(rng.uniform(130, 256)), int(rng.integers(1, 4))
        for y in ys:
            pen.line([xs[0], y, xs[-1], y], grey, stroke)
        for x in xs:
            pen.line([x, ys[0], x, ys[-1]], grey, stroke)
        for y in (ys[:-1] + ys[1:]) / 2:
            words(xs[0] + 12 * unit, y, rng.uniform(0.5, 0.92) * (xs[1] - xs[0]), font)
        cell, digits = np.array([xs[2] - xs[1], ys[1] - ys[0]]), []
        height = cell.min() * rng.uniform(0.42, 0.7)
        for place in rng.permutation(rows * columns)[: rng.integers(20, 41)]:
            glyph, label = self.glyph(height * rng.uniform(0.85, 1.15), written=written)
            origin = np.array([xs[1 + place % columns], ys[place // columns]])
            corner = (origin + (cell - glyph.size) * rng.uniform(0.2, 0.8, 2)).astype(int)
            ink.paste(255, tuple(corner), glyph)
            digits.append(placed(label, corner, glyph))
        return self._askew(ink, digits)

    def _askew(self, ink: Image.Image, digits: list[Digit]) -> tuple[np.ndarray, list[Digit]]:
        """The page in perspective, on a darker desk."""
        rng, (width, height) = self.rng, ink.size
        turn, tilt = rng.normal(0, 0.04), rng.normal(0, 0.06, 2) / width
        to_middle = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]])
        view = np.array([[1.06, -turn, 0], [turn, 1.06, 0], [*tilt, 1]])
        to_page = np.linalg.inv(to_middle) @ view @ to_middle
        terms = tuple((to_page / to_page[2, 2]).ravel()[:8])
        desk = int(rng.uniform(60, 220))
        ink = ink.transform(
            ink.size, Image.Transform.PERSPECTIVE, terms, Image.Resampling.BICUBIC, fillcolor=desk
        )
        seen = np.array([(d.x, d.y, 1) for d in digits]) @ np.linalg.inv(to_page).T
        digits = [d._replace(x=x / w, y=y / w) for d, (x, y, w) in zip(digits, seen, strict=True)]
        return self.photographed(ink, dark=True, blur=rng.uniform(0.4, 1.3)), digits


def enlarged(display: np.ndarray, side: int) -> np.ndarray:
    """A square display at another size, so that its clutter grows with its target."""
    picture = Image.fromarray(display[..., 0]).resize((side, side), Image.Resampling.LANCZOS)
    return np.asarray(picture).clip(0, 1)
