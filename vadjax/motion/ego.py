"""The camera's own motion from frame to frame."""

import numpy as np
from jaxtyping import Float, UInt8

from vadjax.clip import Clip

STILL = np.eye(2, 3, dtype=np.float32)


class CameraTracker:
    def __init__(self, clip: Clip) -> None:
        self.clip = clip

    def push(self, image: UInt8[np.ndarray, "height width 3"]) -> Float[np.ndarray, "2 3"]:
        """The affine map from the previous frame's pixels to this one's; `STILL` for no motion."""
        raise NotImplementedError
