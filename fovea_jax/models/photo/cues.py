"""From examples to cues, once for all the pictures that are searched.

Each example is read at a few sizes. For DINOv2 it lies on grey, since tokens mean little on a small
input. For the ResNet it is mirrored beyond its edges, which would otherwise be its main feature.
`matching.py` says how the results are used.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float
from PIL import Image

from fovea_jax.data.examples import Cutout
from fovea_jax.geometry import pixel_grid
from fovea_jax.models.photo.eye import Means
from fovea_jax.models.photo.matching import Templates, unit
from fovea_jax.models.photo.where import LAYOUT_STRIDE
from fovea_jax.pretrained.dinov2 import DINOv2
from fovea_jax.pretrained.resnet import ResNet

# Sizes are roots of areas, in samples.
WHAT_CANVAS, WHAT_SIZES = 224, (56, 112)
WHERE_CANVAS, WHERE_SIZES = 160, (34, 48, 66, 92, 128)
CENTRAL = 0.25  # A crop's edges show its background, so weights fall as a Gaussian of this share.
PROBES = 7  # Along each side.
MOST_LAYOUTS = 3  # Further examples add to the kind alone, so that a search takes no longer.
SHARED = 0.5  # The share of the probes' mean that is taken from each, to stress their layout.
UNIT_SIZE = 56
"""A template scores sqrt(its size / this) against itself, as small ones often match by chance."""


class Cues(NamedTuple):
    """One row for each class."""

    directions: Float[np.ndarray | Array, "classes token"]
    examples: Float[np.ndarray | Array, " classes"]
    """How many there were."""
    templates: Templates


class _Encoded(NamedTuple):
    """The unit features that lie on an example, and its opacity at each."""

    features: Float[np.ndarray, "rows columns width"]
    opacity: Float[np.ndarray, "rows columns"]


@jax.jit
def _tokens(network: DINOv2, means: Means, pixels: Array) -> Array:
    return unit(network(pixels / 255).patches, means.token)


@jax.jit
def _layout(backbone: ResNet, means: Means, pixels: Array) -> Array:
    return unit(backbone(pixels / 255)[1], means.layout)


def _encode(
    cutout: Cutout, size: int, read: Callable, *, canvas: int, stride: int, mirrored: bool
) -> _Encoded:
    """Read the example, scaled to whole features, in the middle of a square."""
    shape = np.array(cutout.colours.size)
    extent = shape * min(size / np.sqrt(shape.prod()), canvas / shape.max())
    counts = np.maximum(np.round(extent / stride), 1).astype(int)
    (columns, rows), (left, top) = counts.tolist(), ((canvas // stride - counts) // 2).tolist()
    scaled = np.asarray(cutout.colours.resize((stride * columns, stride * rows)))
    margins = [
        (stride * top, canvas - stride * (top + rows)),
        (stride * left, canvas - stride * (left + columns)),
        (0, 0),
    ]
    square = (
        np.pad(scaled, margins, "symmetric")
        if mirrored
        else np.pad(scaled, margins, constant_values=128)
    )
    features = np.asarray(read(square))[top : top + rows, left : left + columns]
    opacity = cutout.opacity.convert("F").resize((columns, rows), Image.Resampling.BOX)
    return _Encoded(features, np.asarray(opacity) / 255 + 1e-6)


def _shares(columns: int, rows: int) -> Float[np.ndarray, "rows columns 2"]:
    """The middle of each part of a grid, from -1/2 to 1/2 across the whole."""
    return (pixel_grid(columns, rows) + 0.5) / [columns, rows] - 0.5


def _mean_token(encoded: _Encoded) -> Float[np.ndarray, " width"]:
    squared = (_shares(*encoded.opacity.shape[::-1]) ** 2).sum(-1)
    weights = encoded.opacity * np.exp(-squared / (2 * CENTRAL**2))
    return np.tensordot(weights / weights.sum(), encoded.features, 2)


def _template(encoded: _Encoded) -> Templates:
    counts = np.array(encoded.opacity.shape[::-1])
    index = ((_shares(PROBES, PROBES).reshape(-1, 2) + 0.5) * counts).astype(int)
    features, weights = (part[index[:, 1], index[:, 0]] for part in encoded)
    weights = weights[:, None] / weights.sum()
    probes = weights * (features - SHARED * (weights * features).sum(0))
    middle, extent = (counts - 1) // 2, LAYOUT_STRIDE * counts
    probes *= np.sqrt(np.sqrt(extent.prod()) / UNIT_SIZE) / (probes * features).sum()
    box = np.concatenate([(extent - 1) / 2 - LAYOUT_STRIDE * middle, extent])
    return Templates(np.float32(probes), np.int32(index - middle), np.float32(box))  # pyright: ignore[reportArgumentType]


def _stacked(trees: Sequence) -> Templates:
    return jax.tree.map(lambda *rows: np.stack(rows), *trees)


def _padded(templates: Sequence[list[Templates]]) -> Templates:
    """Every class's templates in one array. A class with fewer repeats them."""
    most = max(map(len, templates))
    return _stacked([_stacked([own[i % len(own)] for i in range(most)]) for own in templates])


def encode_cues(
    examples: Iterable[tuple[str, Cutout]], network: DINOv2, backbone: ResNet, means: Means
) -> tuple[tuple[str, ...], Cues]:
    """The labels, in order of first appearance, and their cues."""
    by_what = partial(_encode, read=partial(_tokens, network, means), mirrored=False)
    by_what = partial(by_what, canvas=WHAT_CANVAS, stride=network.patch)
    by_where = partial(_encode, read=partial(_layout, backbone, means), mirrored=True)
    by_where = partial(by_where, canvas=WHERE_CANVAS, stride=LAYOUT_STRIDE)
    tokens, templates = defaultdict(list), defaultdict(list)
    for label, cutout in examples:
        tokens[label].append(np.mean([_mean_token(by_what(cutout, s)) for s in WHAT_SIZES], 0))
        if len(tokens[label]) <= MOST_LAYOUTS:
            templates[label] += [_template(by_where(cutout, size)) for size in WHERE_SIZES]
    mean_tokens = np.array([np.mean(own, 0) for own in tokens.values()], np.float32)
    directions = mean_tokens / (mean_tokens**2).sum(1, keepdims=True)
    counts = np.array([*map(len, tokens.values())], np.float32)
    return tuple(tokens), Cues(directions, counts, _padded([*templates.values()]))
