"""MultiMatch (Jarodzka, Holmqvist and Nyström, 2010), without simplification, for many pairs.

A scanpath is a sequence of saccades, each a vector. Two are aligned from their first saccades to
their last, advancing along either or both, so that the sum of |u_i - v_j| is least. Each measure is
1 minus the median over the aligned pairs of

    vector      |u_i - v_j| / (2 D), where D is the picture's diagonal;
    direction   the angle between u_i and v_j, over pi;
    length      ||u_i| - |v_j|| / D;
    position    the distance between their starting points, over D.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from fovea_jax.errors import FoveaError

MEASURES = ("vector", "direction", "length", "position")
FEWEST_FIXATIONS, MOST_FIXATIONS = 3, 4096
ENTRIES_AT_ONCE = 2**18  # Of the tables of costs, which bounds the memory.


def _least_costs(costs: Float[np.ndarray, "n m pairs"]) -> Float[np.ndarray, "n+1 m+1 pairs"]:
    """Entry (i + 1, j + 1) is the least total cost of an alignment that ends at (i, j)."""
    n, m, pairs = costs.shape
    totals = np.full((n + 1, m + 1, pairs), np.inf)
    totals[0, 0] = 0
    for diagonal in range(n + m - 1):  # Entries with one value of i + j need only earlier ones.
        i = np.arange(max(0, diagonal - m + 1), min(n, diagonal + 1))
        j = diagonal - i
        before = np.minimum(totals[i, j], np.minimum(totals[i, j + 1], totals[i + 1, j]))
        totals[i + 1, j + 1] = costs[i, j] + before
    return totals


def _alignment(
    totals: np.ndarray, i: Int[np.ndarray, " pairs"], j: Int[np.ndarray, " pairs"]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Walk back from (i, j). Gives each step's i and j, and whether that step is a real one."""
    pair, is_real, steps = np.arange(len(i)), np.ones(len(i), bool), []
    while is_real.any():
        steps.append((i, j, is_real))
        is_real = i + j > 0
        # Back along both, along the second, or along the first. A tie goes to the earliest.
        way = np.argmin([totals[i, j, pair], totals[i + 1, j, pair], totals[i, j + 1, pair]], 0)
        i, j = i - (is_real & (way != 1)), j - (is_real & (way != 2))
    firsts, seconds, real = map(np.array, zip(*steps, strict=True))
    return firsts, seconds, real


def _median(values: Float[np.ndarray, "measures steps pairs"], is_real: np.ndarray) -> np.ndarray:
    ordered, counts = np.sort(np.where(is_real, values, np.inf), 1), is_real.sum(0)
    pair = np.arange(len(counts))
    return (ordered[:, (counts - 1) // 2, pair] + ordered[:, counts // 2, pair]) / 2


def _as_complex(paths: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Fixations as x + iy, shaped (fixations, paths) and padded; and the length of each path."""
    lengths = np.array([len(path) for path in paths])
    points = np.zeros((len(paths), lengths.max()), complex)
    points[np.arange(lengths.max()) < lengths[:, None]] = np.concatenate(paths) @ [1, 1j]
    return points.T, lengths


def _similarities(
    firsts: Sequence[np.ndarray], seconds: Sequence[np.ndarray], diagonal: float
) -> Float[np.ndarray, "pairs 4"]:
    (starts, lengths), (other_starts, other_lengths) = _as_complex(firsts), _as_complex(seconds)
    saccades, other_saccades = np.diff(starts, axis=0), np.diff(other_starts, axis=0)
    totals = _least_costs(abs(saccades[:, None] - other_saccades))
    (i, j, is_real), pair = _alignment(totals, lengths - 2, other_lengths - 2), range(len(firsts))
    u, v = saccades[i, pair], other_saccades[j, pair]
    turn = abs(np.angle(u) - np.angle(v))
    differences = [
        abs(u - v) / (2 * diagonal),
        np.minimum(turn, 2 * np.pi - turn) / np.pi,
        abs(abs(u) - abs(v)) / diagonal,
        abs(starts[i, pair] - other_starts[j, pair]) / diagonal,
    ]
    return 1 - _median(np.array(differences), is_real).T


def _checked(paths: Sequence[ArrayLike]) -> list[np.ndarray]:
    arrays = [np.asarray(path, float) for path in paths]
    if any(array.ndim != 2 or array.shape[1] != 2 for array in arrays):
        raise FoveaError("Pass two lists of scanpaths, each an array shaped (fixations, 2).")
    if any(len(array) > MOST_FIXATIONS for array in arrays):
        raise FoveaError(f"MultiMatch takes scanpaths of at most {MOST_FIXATIONS:,} fixations.")
    if arrays and not np.isfinite(np.concatenate(arrays)).all():
        raise FoveaError("A scanpath holds a position that is not a number.")
    return arrays


def multimatch(
    firsts: Sequence[ArrayLike], seconds: Sequence[ArrayLike], size: ArrayLike
) -> Float[np.ndarray, "pairs 4"]:
    """The similarity of each pair of scanpaths in vector, direction, length and position.

    Args:
        firsts: scanpaths of any lengths, each an array of (x, y).
        seconds: as many others. A pair with fewer than three fixations in either gets NaN.
        size: the picture's width and height, in the units of the positions.
    """
    ones, others, size = _checked(firsts), _checked(seconds), np.asarray(size, float)
    if len(ones) != len(others):
        raise FoveaError(f"The lists must be of one length, not {len(ones)} and {len(others)}.")
    if size.shape != (2,) or not (size > 0).all():
        raise FoveaError(f"size must be a positive width and height, not {size.tolist()}.")
    alike = defaultdict(list)  # Pairs of like lengths are padded, and computed together.
    for number, (one, other) in enumerate(zip(ones, others, strict=True)):
        if min(len(one), len(other)) >= FEWEST_FIXATIONS:
            alike[len(one).bit_length(), len(other).bit_length()].append(number)
    similarities = np.full((len(ones), len(MEASURES)), np.nan)
    for bits, numbers in alike.items():
        at_once = max(1, ENTRIES_AT_ONCE >> sum(bits))
        for first in range(0, len(numbers), at_once):
            chosen = numbers[first : first + at_once]
            pairs = [ones[n] for n in chosen], [others[n] for n in chosen]
            similarities[chosen] = _similarities(*pairs, float(np.hypot(*size)))
    return similarities
