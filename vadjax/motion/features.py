"""Block features. Any function like these can be named in `config.motion.feature`."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from vadjax.video.picture import Grey, Mask
from vadjax.video.sizes import Size


class Motion(NamedTuple):
    """One frame at the working size, with the camera's motion taken out.

    Attributes:
        flow: Each pixel's velocity along x and y, in working pixels a second. It is zero in a
            frame from a resting camera in which no block is occupied.
        occupancy: The share of each block that is foreground (the paper's equation 1).
    """

    grey: Grey
    flow: Float[np.ndarray, "height width 2"]
    foreground: Mask
    occupancy: Float[np.ndarray, "down across"]

    def block_mean(self, pixels: np.ndarray) -> Float[np.ndarray, "down across ..."]:
        return block_mean(pixels, (self.occupancy.shape[1], self.occupancy.shape[0]))


def block_mean(pixels: np.ndarray, grid: Size) -> Float[np.ndarray, "down across ..."]:
    return cv2.resize(np.asarray(pixels, np.float32), grid, interpolation=cv2.INTER_AREA)


def magnitude(motion: Motion) -> Float[np.ndarray, "down across"]:
    """The paper's feature: the mean length of the block's flow vectors."""
    return motion.block_mean(cv2.magnitude(*cv2.split(motion.flow)))


def speed(motion: Motion) -> Float[np.ndarray, "down across"]:
    """The length of the foreground's mean flow, in which noise and swinging limbs cancel.

    It is scaled by the fourth root of the occupancy, since a few pixels are weak evidence.
    """
    moving = cv2.copyTo(motion.flow, motion.foreground.view(np.uint8))
    return np.linalg.norm(motion.block_mean(moving), axis=-1) / (motion.occupancy + 1e-3) ** 0.75
