"""How a convolution extends its input beyond the border."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float


class Padding(NamedTuple):
    """Of one axis, as `np.pad` takes it."""

    widths: tuple[int, int] = (0, 0)
    mode: Literal["constant", "edge", "wrap"] = "constant"

    def matrix(self, length: int) -> Float[np.ndarray, "padded length"]:
        """The padding as a linear map: `matrix @ x` is `x` padded."""
        return np.pad(np.eye(length, dtype=np.float32), (self.widths, (0, 0)), self.mode)


UNPADDED = Padding(), Padding()
"""For the rows, and for the columns."""
