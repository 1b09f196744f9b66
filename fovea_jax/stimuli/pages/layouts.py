"""What is on a sheet: lone digits, a form, prose or shapes. Lengths are in pixels."""

import numpy as np

from fovea_jax.data.datasets import Dataset
from fovea_jax.stimuli.pages.glyphs import smooth_curve
from fovea_jax.stimuli.pages.sheets import FINE, SIDE, Sheet, Sheets
from fovea_jax.stimuli.pages.typefaces import Families

LONE_MARKS = "AEFHKMNPRUVWXYacehkmnruvwx#%*+=?@<>"  # Alone, none of them looks like a digit.


def _lone_digits(sheet: Sheet) -> None:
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


def _form(sheet: Sheet) -> None:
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


def _fill_cell(sheet: Sheet, cell: tuple[float, ...], height: float) -> None:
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


def _prose(sheet: Sheet) -> None:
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


def _shapes(sheet: Sheet) -> None:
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
        sheet = Sheet(rng, glyphs, families)
        if sheet.chance(0.2):
            sheet.size = np.minimum(rng.integers(40, int(SIDE * 1.3), 2), SIDE)
        [*LAYOUTS][rng.choice(len(LAYOUTS), p=[*LAYOUTS.values()])](sheet)
        return sheet.finish()

    return Sheets(*map(np.stack, zip(*(one() for _ in range(count)), strict=True)))
