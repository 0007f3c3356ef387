"""The reduced grey picture that motion is measured on, and maps between picture sizes."""

import math

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from vadjax.core.clip import Clip
from vadjax.video.sizes import Size

Grey = UInt8[np.ndarray, "height width"]
Mask = Bool[np.ndarray, "height width"]
Affine = Float[np.ndarray, "2 3"]

IDLE_LEVELS = 3  # A picture in which no pixel changes by more shows nothing new.


def reduced_grey(image: UInt8[np.ndarray, "full_height full_width 3"], size: Size) -> Grey:
    """The picture at `size`, at a cost that does not grow with the source's size."""
    double = (2 * size[0], 2 * size[1])
    if image.shape[1] > double[0]:
        # Sixteen source pixels a result are enough against aliasing; a full area average is slow.
        image = cv2.resize(image, double, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_LINEAR)


def is_unchanged(grey: Grey, previous: Grey) -> bool:
    return cv2.norm(grey, previous, cv2.NORM_INF) <= IDLE_LEVELS


def watched(clip: Clip, size: Size, margin: int = 0) -> Mask:
    """False within `margin` pixels of the areas that the clip ignores."""
    width, height = size
    mask = np.ones((height, width), bool)
    for left, top, right, bottom in clip.ignore:
        rows = slice(max(math.floor(top * height) - margin, 0), math.ceil(bottom * height) + margin)
        columns = slice(
            max(math.floor(left * width) - margin, 0), math.ceil(right * width) + margin
        )
        mask[rows, columns] = False
    return mask


def rescaled(affine: Affine, old: Size, new: Size) -> Affine:
    """The same motion, for pictures resized from `old` to `new`."""
    scale = np.divide(new, old)
    shift = (scale - 1) / 2  # Pixel centres lie half a pixel inside the picture's edge.
    linear = affine[:, :2] * scale[:, None] / scale
    return np.column_stack([linear, affine[:, 2] * scale + shift - linear @ shift])


def corner_travel(affine: Affine, size: Size) -> float:
    """How far the map moves the picture's corner that it moves most, in pixels."""
    corners = np.array([[0, size[0], 0, size[0]], [0, 0, size[1], size[1]], [1, 1, 1, 1]])
    return float(np.hypot(*(affine @ corners - corners[:2])).max())


def warped(picture: np.ndarray, affine: Affine, fill: np.ndarray) -> np.ndarray:
    """The picture after the motion, showing `fill` where new ground comes into view."""
    return cv2.warpAffine(
        picture, affine, picture.shape[::-1], dst=fill.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )
