"""The plaza's perspective.

On the ground, `x` is metres to the right of the middle and `depth` is metres from the near edge.
In the view, lengths are frame heights and the origin is the frame's centre.
"""

from typing import TypeVar

import numpy as np

Length = TypeVar("Length", float, np.ndarray)

FOCAL_LENGTH = 2.3
CAMERA_DISTANCE = 14.0
CAMERA_HEIGHT = 8.5
HORIZON = -0.94
# Where the ground meets the buildings.
WALL_DEPTH = 11.5
WIDE_HALF_WIDTH = 8 / 9


def scale(depth: Length) -> Length:
    """The size in the view of one metre at this depth."""
    return FOCAL_LENGTH / (CAMERA_DISTANCE + depth)


def ground_y(depth: Length) -> Length:
    return HORIZON + CAMERA_HEIGHT * scale(depth)


def edge_x(depth: float) -> float:
    """How far the ground reaches to either side in a 16:9 frame."""
    return WIDE_HALF_WIDTH / scale(depth)
