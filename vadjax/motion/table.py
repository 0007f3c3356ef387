"""The block features of a clip."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from jaxtyping import Float, UInt8

from vadjax.core.rows import Rows

MIN_OCCUPANCY = 0.035  # Sensor noise alone fills a pixel or two of a block.
HEADINGS = 256  # In a full turn.
# A block is occupied above this share, by `motion.activity`.
OCCUPIED_ABOVE = {"feature": MIN_OCCUPANCY, "peak": 0.0}


@dataclass(frozen=True, eq=False)
class Blocks(Rows):
    """A row for each frame. The grid divides the whole frame evenly, whatever its size.

    Attributes:
        feature: The block's feature, by default its optical flow magnitude.
        occupancy: The share of the block that is foreground.
        heading: Where that foreground goes, in `HEADINGS`: 0 is right, and 64 is down. It means
            nothing in an empty block, and is 0 throughout in a table that is made without it.
        peak: The speed of the block's fastest pixel. It has no blocks unless `motion.activity` is
            "peak".
    """

    feature: Float[np.ndarray, "row down across"]
    occupancy: Float[np.ndarray, "row down across"]
    heading: UInt8[np.ndarray, "..."] = field(default_factory=lambda: np.zeros((), np.uint8))
    peak: Float[np.ndarray, "..."] = field(default_factory=lambda: np.zeros(()))

    def __post_init__(self) -> None:
        if not self.heading.ndim:
            object.__setattr__(self, "heading", np.broadcast_to(self.heading, self.feature.shape))
        if not self.peak.ndim:
            object.__setattr__(self, "peak", np.zeros((len(self), 0, 0), np.float32))

    @classmethod
    def picked(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return super().picked({"heading": np.zeros((), np.uint8), "peak": np.zeros(()), **arrays})
