"""The looks at a clip, and the compact code of their features."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, UInt8

from vadjax.core.rows import Rows

LOOK_SECONDS = 1.0
CELL_PIXELS = 16
# The network's padding puts a cell's centre this far into it, and not half way.
CELL_CENTRE = 0.2
FINE_CHANNELS, CHANNELS = 128, 384
_LEVELS = 15


@dataclass(frozen=True, eq=False)
class Looks(Rows):
    """A row for each frame that was looked at. It stands for all frames up to the next row.

    Attributes:
        code: Each cell's features at four bits a channel. The grid divides the frame evenly.
    """

    code: UInt8[np.ndarray, "row down across byte"]

    @classmethod
    def empty(cls) -> "Looks":
        return cls(np.zeros(0, np.int32), np.zeros((0, 1, 1, CHANNELS // 2), np.uint8))

    @classmethod
    def blind(cls, frame: int, grid: tuple[int, int]) -> "Looks":
        """A code of zeros: nothing can be trusted from here to the next look."""
        return cls(np.array([frame], np.int32), np.zeros((1, *grid[::-1], CHANNELS // 2), np.uint8))


def turn_of(time: float | np.ndarray) -> np.ndarray:
    """A look is due at the first frame of each turn."""
    return np.floor(np.asarray(time) / LOOK_SECONDS + 1e-6)


def encode(
    fine: Float[np.ndarray, "*cell 128"], coarse: Float[np.ndarray, "*cell 256"]
) -> UInt8[np.ndarray, "*cell 192"]:
    """Keeps each stage's direction. A projection of the same size blurs distances far more."""
    stages = [x / np.maximum(x.max(axis=-1, keepdims=True), 1e-6) for x in (fine, coarse)]
    levels = np.rint(_LEVELS * np.concatenate(stages, axis=-1)).astype(np.uint8)
    return levels[..., : CHANNELS // 2] << 4 | levels[..., CHANNELS // 2 :]


def decode(code: UInt8[np.ndarray, "*cell 192"]) -> Float[np.ndarray, "*cell 384"]:
    """Vectors of length 1, in which the two stages weigh the same."""
    features = np.concatenate([code >> 4, code & _LEVELS], axis=-1, dtype=np.float32)
    for stage in (features[..., :FINE_CHANNELS], features[..., FINE_CHANNELS:]):
        stage /= np.sqrt(np.maximum(2 * np.vecdot(stage, stage), 1))[..., None]
    return features
