"""Which pixels belong to something that moves."""

import cv2
import numpy as np
from jaxtyping import UInt8

from vadjax.video.picture import Affine, Grey, Mask, warped
from vadjax.video.sizes import Size

# In grey levels.
CHANGED = 5
MAX_NOISE = 20
UNLIKE_BACKGROUND = 15
SURELY_FOREGROUND = 40

BACKGROUND_SECONDS = 2.0
SQUARE = np.ones((3, 3), np.uint8)


def changed(grey: Grey, previous: Grey) -> Mask:
    """The pixels that differ by more than three standard deviations of the picture's noise."""
    difference = cv2.absdiff(grey, previous)
    noise = 4.4 * _quantiles(difference, 0.5)
    return difference > int(np.clip(noise, CHANGED, MAX_NOISE))


def relit(previous: Grey, grey: Grey) -> Grey:
    """`previous` in the light of `grey`, if most of the picture has turned brighter or darker."""
    now, before = grey[::4, ::4], previous[::4, ::4]
    if max(np.mean(now > before), np.mean(now < before)) < 0.6:
        return previous
    counts = np.bincount(before.ravel(), minlength=256)
    levels = _quantiles(grey, (counts.cumsum() - counts / 2) / before.size)
    return cv2.LUT(previous, levels.clip(0, 255).round().astype(np.uint8))


def _quantiles(grey: Grey, shares: float | np.ndarray) -> np.ndarray:
    counts = np.bincount(grey[::4, ::4].ravel(), minlength=256)
    return np.interp(shares, np.append(0, counts.cumsum()) / counts.sum(), np.arange(257) - 0.5)


class Background:
    """A running mean of the picture that follows the camera."""

    def __init__(self, grey: Grey) -> None:
        self.mean = grey.astype(np.float32)
        self.count = 1

    def push(self, grey: Grey, camera: Affine | None, seconds: float) -> Grey:
        """How far each pixel is from the background."""
        if camera is not None:
            self.mean = warped(self.mean, camera, grey.astype(np.float32))
        distance = cv2.absdiff(grey, self.mean.astype(np.uint8))
        self.count += 1
        rate = max(1 / self.count, min(seconds / BACKGROUND_SECONDS, 0.5))
        cv2.accumulateWeighted(grey, self.mean, rate)
        return distance


def matted(image: UInt8[np.ndarray, "full_height full_width 3"], distance: Grey) -> Mask:
    """KNN matting, from a trimap that the distance to the background gives."""
    from vadjax.motion.matting import knn_matte  # SciPy is slow to import.

    size: Size = distance.shape[1], distance.shape[0]
    sure = distance > SURELY_FOREGROUND
    likely = cv2.medianBlur(distance, 3) > UNLIKE_BACKGROUND
    unknown = cv2.dilate(likely.view(np.uint8), SQUARE).view(bool) & ~sure
    return knn_matte(cv2.resize(image, size, interpolation=cv2.INTER_AREA), sure, unknown) > 0.5
