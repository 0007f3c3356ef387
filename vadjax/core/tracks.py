"""The tracked objects of a clip."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from vadjax.core.rows import Rows

OUTLINE_POINTS = 256


@dataclass(frozen=True, eq=False)
class Tracks(Rows):
    """A row for each object and frame, sorted by frame.

    Attributes:
        category: The detector's class name, such as "person"; "object" where it knows none.
        box: x_min, y_min, x_max, y_max in source pixels, float32.
        outline: float16 (x, y) pixels from the box's top left corner, clockwise and evenly spaced.
            It has `OUTLINE_POINTS` points, or none in a clip that has boxes only.
        boundary: How many points the traced boundary had; 0 where the row has no valid outline.
        features: A float32 vector that came with ready tracks, such as a pose. Mostly it is empty.
    """

    track: Int[np.ndarray, " row"]
    category: np.ndarray
    box: Float[np.ndarray, "row 4"]
    outline: Float[np.ndarray, "row point 2"]
    boundary: Int[np.ndarray, " row"]
    features: Float[np.ndarray, "_ feature"] = field(default_factory=lambda: np.zeros((0, 0)))

    def __post_init__(self) -> None:
        if not self.features.shape[1]:
            object.__setattr__(self, "features", np.zeros((len(self), 0), np.float32))

    @classmethod
    def picked(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Stored tracks need not have features."""
        return super().picked({"features": np.zeros((0, 0)), **arrays})

    @classmethod
    def empty(cls, points: int = OUTLINE_POINTS) -> "Tracks":
        return cls(
            frame=np.zeros(0, np.int32),
            track=np.zeros(0, np.int32),
            category=np.zeros(0, str),
            box=np.zeros((0, 4), np.float32),
            outline=np.zeros((0, points, 2), np.float16),
            boundary=np.zeros(0, np.int32),
        )
