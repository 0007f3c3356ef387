"""The paper's neighbourhood rules. On scores they hold for every threshold at once."""

import cv2
import numpy as np
from jaxtyping import Bool, Float

BlockMap = Float[np.ndarray, "down across"]
BlockMask = Bool[np.ndarray, "*frame down across"]

RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def lasting(before: BlockMask, now: BlockMask, after: BlockMask) -> BlockMask:
    """Temporal consistency: the occupied blocks that are so in a neighbouring frame too."""
    return now & (before | after)


def supported(before: BlockMap, now: BlockMap, after: BlockMap) -> BlockMap:
    """Spatial consistency, among the scores that last: a block gets no more than a neighbour.

    A score lasts as far as the frames before and after repeat it, which silences flow errors.
    Half of a neighbour's counts too, for what crosses a block within three frames.
    """
    for other in (before, after):
        now = np.minimum(now, np.maximum(other, cv2.dilate(other, RING) / 2))
    return np.minimum(now, cv2.dilate(now, RING))
