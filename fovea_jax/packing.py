"""Laying rectangles of falling sizes side by side in one array."""

import numpy as np
from jaxtyping import Int


def side_by_side(
    sizes: Int[np.ndarray, "rectangles 2"], *, gap: int = 0
) -> tuple[Int[np.ndarray, "rectangles 2"], tuple[int, int]]:
    """Each rectangle's top-left (x, y), and the (width, height) that holds them all.

    They fill columns as tall as the tallest, so a pyramid takes about half as much room again.
    """
    corners, x, y, right, height = [], 0, 0, 0, sizes[:, 1].max()
    for width, tall in sizes:
        if y + tall > height:
            x, y = right + gap, 0
        corners.append((x, y))
        y, right = y + tall + gap, max(right, x + width)
    return np.array(corners), (int(right), int(height))
