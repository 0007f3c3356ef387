"""The block features of a clip."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from vadjax.core.rows import Rows

MIN_OCCUPANCY = 0.035  # Sensor noise alone fills a pixel or two of a block.


@dataclass(frozen=True, eq=False)
class Blocks(Rows):
    """A row for each frame. The grid divides the whole frame evenly, whatever its size.

    Attributes:
        feature: The block's feature, by default its optical flow magnitude.
        occupancy: The share of the block that is foreground.
    """

    feature: Float[np.ndarray, "row down across"]
    occupancy: Float[np.ndarray, "row down across"]
