"""The paper's neighbourhood rules. On scores they hold for every threshold at once."""

import cv2
import numpy as np
from jaxtyping import Bool, Float

BlockMap = Float[np.ndarray, "down across"]
BlockMask = Bool[np.ndarray, "*frame down across"]

SQUARE = np.ones((3, 3), np.uint8)
RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def lasting(before: BlockMask, now: BlockMask, after: BlockMask) -> BlockMask:
    """Temporal consistency: the occupied blocks that are so in a neighbouring frame too."""
    return now & (before | after)


def supported(before: BlockMap, now: BlockMap, after: BlockMap) -> BlockMap:
    """Spatial consistency: a block scores no more than its best neighbour.

    Nor more than the best block around it one frame before and one after, which silences flow
    errors and cuts and spares what travels.
    """
    return np.minimum(cv2.dilate(now, RING), now).clip(
        0, np.minimum(cv2.dilate(before, SQUARE), cv2.dilate(after, SQUARE))
    )
