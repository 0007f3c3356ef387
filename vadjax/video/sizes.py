"""The limits on a frame's size, and the size at which large frames are looked at."""

import math

import cv2
import numpy as np
from jaxtyping import UInt8

from vadjax.core.errors import InputError

Size = tuple[int, int]  # width, height

MIN_SIDE, MAX_SIDE = 16, 8192
# What a reduced picture keeps at least: the side of the report's video, and the sensors' area.
REDUCED_SIDE, REDUCED_PIXELS = 640, 130_000


def checked_size(image: UInt8[np.ndarray, "height width 3"], name: str) -> Size:
    return check_size((image.shape[1], image.shape[0]), name)


def check_size(size: Size, name: str) -> Size:
    width, height = size
    if min(width, height) < MIN_SIDE or max(width, height) > MAX_SIDE:
        raise InputError(
            f"{name} is {width}x{height}; each side must be {MIN_SIDE} to {MAX_SIDE} pixels"
        )
    return width, height


def reduced_size(size: Size) -> Size:
    """Smaller by a whole factor, as 720p, 1080p and 4K are to 640x360. Small frames stay."""
    factor = max(int(min(max(size) / REDUCED_SIDE, math.sqrt(math.prod(size) / REDUCED_PIXELS))), 1)
    return size[0] // factor, size[1] // factor


def resized(
    image: UInt8[np.ndarray, "height width *colour"], size: Size
) -> UInt8[np.ndarray, "new_height new_width *colour"]:
    if image.shape[1::-1] == size:
        return image
    if image.shape[1] > 2 * size[0]:
        # Sixteen source pixels a result are enough against aliasing; a full area average is slow.
        image = cv2.resize(image, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
    shrinks = image.shape[1] > size[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
