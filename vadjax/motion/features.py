"""Block features. Any function like these can be named in `config.motion.feature`."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from vadjax.motion.picture import Grey, Mask, Size


class Motion(NamedTuple):
    """One frame at the working size, with the camera's motion taken out.

    Attributes:
        flow: Each pixel's velocity along x and y, in working pixels a second.
        grid: The number of blocks across and down.
    """

    grey: Grey
    flow: Float[np.ndarray, "height width 2"]
    foreground: Mask
    grid: Size

    def block_mean(self, pixels: np.ndarray) -> Float[np.ndarray, "down across ..."]:
        return cv2.resize(np.asarray(pixels, np.float32), self.grid, interpolation=cv2.INTER_AREA)


def magnitude(motion: Motion) -> Float[np.ndarray, "down across"]:
    """The paper's feature: the mean length of the block's flow vectors."""
    return motion.block_mean(cv2.magnitude(*cv2.split(motion.flow)))


def speed(motion: Motion) -> Float[np.ndarray, "down across"]:
    """The length of the block's mean flow, in which noise and swinging limbs cancel."""
    return np.linalg.norm(motion.block_mean(motion.flow), axis=-1)
