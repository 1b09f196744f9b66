"""Searches with no flags: one digit of any size, photographs with none, forms, and scaled clutter.

python benchmarks/any_size.py --fonts FOLDER --photographs FOLDER --unseen-photographs FOLDER
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np
import tyro
from made_pictures import Digit, Maker, enlarged
from scipy import stats

import fovea_jax as fj
from fovea_jax.stimuli.pages.textures import photograph_files
from fovea_jax.stimuli.pages.typefaces import font_families

SCENE_PER_TARGET = 16
Part = Literal["digits", "photographs", "forms", "discs", "clutter"]


def share(count: Any, total: Any) -> str:
    """A percentage, with its 95% Wilson interval."""
    low, high = stats.binomtest(int(count), max(int(total), 1)).proportion_ci(method="wilson")
    interval = f"{100 * low:.1f} to {100 * high:.1f}"
    return f"{100 * count / max(total, 1):.1f} ({interval}; {count} of {total})"


def mean(values: Iterable[float]) -> str:
    """A mean, with its 95% interval."""
    values = list(values)
    return f"{np.mean(values):.2f} ± {1.96 * stats.sem(values):.2f}"


def saccades(results: list) -> str:
    """How many were made."""
    return f"saccades {mean(len(result.scanpath) - 1 for result in results)}"


def is_hit(target: Any, digit: Digit) -> bool:
    """Whether it has the digit's label, and lies within 0.3 of its frame from its centre."""
    reach = 0.3 * 1.4 * max(digit.width, digit.height)
    return (
        target.label == str(digit.label)
        and np.hypot(target.x - digit.x, target.y - digit.y) <= reach
    )


def digits(model: fj.Model, maker: Maker, count: int) -> None:
    """One digit on shaded paper."""
    pictures, truths = zip(*(maker.one_digit() for _ in range(count)), strict=True)
    results = fj.search_images(model, list(pictures))
    found = [
        (r.targets[0], truth) for r, (truth,) in zip(results, truths, strict=True) if r.targets
    ]
    right = [(target, truth) for target, truth in found if is_hit(target, truth)]
    sure = sum(target.confidence >= 0.9 and not is_hit(target, truth) for target, truth in found)
    print("one digit: right and in place", share(len(right), count), "| absent", count - len(found))
    print("  wrong at 0.9 or more", share(sure, count), "|", saccades(results))
    if right and getattr(right[0][0], "height", None):
        errors = [abs(target.height / truth.height - 1) for target, truth in right]
        print(f"  median error of the height {np.median(errors):.1%}")


def photographs(model: fj.Model, name: str, files: list[Path]) -> None:
    """Any digit that a photograph really holds still counts as a false report."""
    results, every = (fj.search_images(model, files, many=many) for many in (False, True))
    print(f"{name}: found", share(sum(r.status == "found" for r in results), len(files)))
    print("  reports with --all", mean(len(r.targets) for r in every), "|", saccades(results))
    print("  in:", *(f"{Path(r.source).name} ({len(r.targets)})" for r in every if r.targets))


def forms(model: fj.Model, maker: Maker, count: int) -> None:
    """A digit reported twice is one hit and one false report."""
    pictures, truths = zip(*(maker.form() for _ in range(count)), strict=True)
    results = fj.search_images(model, list(pictures), many=True)
    pairs = zip(results, truths, strict=True)
    hits = sum(any(is_hit(t, digit) for t in r.targets) for r, truth in pairs for digit in truth)
    print("forms: precision", share(hits, sum(len(r.targets) for r in results)))
    print("  recall", share(hits, sum(map(len, truths))), "|", saccades(results))


def _drawn(source: Any, count: int, seed: int) -> Any:
    keys = jax.random.split(jax.random.key(seed), count)
    return jax.device_get(jax.jit(lambda s, k: jax.lax.map(s.draw, k))(source, keys))


def _right(results: list, labels: np.ndarray) -> str:
    pairs = zip(results, labels[:, 0], strict=True)
    return share(
        sum(r.targets[0].label == str(label) for r, label in pairs if r.targets), len(results)
    )


def discs(model: fj.Model, data: Any, count: int) -> None:
    """The first paper's displays at its nine eccentricities, and 512-pixel clutter, size untold."""
    for contrast in (0.7, 0.5, 0.3):
        sources = [
            fj.ClutterDisplays(data, contrast=contrast, eccentricity=40 * k / 9)
            for k in range(1, 10)
        ]
        shown = [_drawn(source, count // 9, seed) for seed, source in enumerate(sources)]
        images, labels = (
            np.concatenate([getattr(d, name) for d in shown]) for name in ("image", "labels")
        )
        print(
            f"discs at {contrast}: three saccades",
            _right(fj.search_images(model, images, saccades=3), labels),
        )
        if contrast == 0.7:
            results = fj.search_images(model, images)
            print("  stopping by itself", _right(results, labels), "|", saccades(results))
    empty = fj.search_images(
        model, _drawn(fj.ClutterDisplays(data, absent=1.0), count // 3, 9).image
    )
    print("empty discs: found", share(sum(r.status == "found" for r in empty), len(empty)))
    large = fj.ClutterDisplays(
        data, fj.DisplayConfig(width=512, height=512, disc=False), contrast=0.7
    )
    shown = _drawn(large, count // 10, 10)
    results = fj.search_images(model, shown.image)
    print("512-pixel clutter:", _right(results, shown.labels), "|", saccades(results))


def clutter(model: fj.Model, data: Any, count: int, sides: tuple[int, ...]) -> None:
    """A digit a sixteenth of the scene's side, in clutter that is scaled with it."""
    own = SCENE_PER_TARGET * data.images.shape[1]
    config = fj.DisplayConfig(width=own, height=own, disc=False)
    shown = _drawn(fj.ClutterDisplays(data, config, contrast=0.7), count, 11)
    for side in sides:
        results = [fj.search_images(model, [enlarged(image, side)])[0] for image in shown.image]
        print(f"scaled clutter, {side}:", _right(results, shown.labels), "|", saccades(results))


@dataclass(frozen=True)
class Options:
    """What to measure."""

    model: str = "belief"
    split: Literal["validation", "test"] = "test"
    fonts: str = ""
    """The folder that training drew on. This split's families were held out."""
    photographs: tuple[str, ...] = ()
    """The same for folders of photographs."""
    unseen_photographs: tuple[str, ...] = ()
    """Folders that training never saw, used whole."""
    parts: tuple[Part, ...] = ("digits", "photographs", "forms", "discs", "clutter")
    sides: tuple[int, ...] = (256, 512, 1024, 2048, 4096)
    """Of the scaled clutter."""
    effort: float = 1.0
    """Scales the number of trials."""


def main(options: Options) -> None:
    """Print each part's figures."""
    model, data = fj.load_model(options.model), fj.load_dataset("mnist", options.split)
    families, effort = font_families(options.fonts, options.split), options.effort
    if "digits" in options.parts:
        digits(model, Maker(data, families, 0), round(1000 * effort))
    if "photographs" in options.parts:
        for folders, split in (
            (options.photographs, options.split),
            (options.unseen_photographs, "all"),
        ):
            for folder in folders:
                photographs(model, folder, photograph_files([folder], split))
    if "forms" in options.parts:
        forms(model, Maker(data, families, 1), round(40 * effort))
    if "discs" in options.parts:
        discs(model, data, round(4500 * effort))
    if "clutter" in options.parts:
        clutter(model, data, round(100 * effort), options.sides)


if __name__ == "__main__":
    main(tyro.cli(Options))
