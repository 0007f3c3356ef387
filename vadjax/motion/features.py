"""Block features. Any function like these can be named in `config.motion.feature`."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from vadjax.motion.table import HEADINGS
from vadjax.video.picture import Grey, Mask
from vadjax.video.sizes import Size


@dataclass(frozen=True, eq=False)
class Motion:
    """One frame at the working size, with the camera's motion taken out.

    Attributes:
        vectors: Velocities along x and y in working pixels a second, for each pixel or else for
            each block. They are zero if the camera rests and no block is occupied.
        occupancy: The share of each block that is foreground (the paper's equation 1).
    """

    grey: Grey
    vectors: Float[np.ndarray, "_ _ 2"]
    foreground: Mask
    occupancy: Float[np.ndarray, "down across"]

    def block_mean(self, pixels: np.ndarray) -> Float[np.ndarray, "down across ..."]:
        return block_mean(pixels, (self.occupancy.shape[1], self.occupancy.shape[0]))

    @cached_property
    def flow(self) -> Float[np.ndarray, "height width 2"]:
        """Each pixel's velocity."""
        return cv2.resize(self.vectors, self.grey.shape[::-1], interpolation=cv2.INTER_NEAREST)

    @cached_property
    def foreground_flow(self) -> Float[np.ndarray, "down across 2"]:
        """Each block's mean flow, with its background taken to stand still."""
        if self.vectors.shape[:2] == self.occupancy.shape:
            return self.vectors * self.occupancy[..., None]
        return self.block_mean(cv2.copyTo(self.vectors, self.foreground.view(np.uint8)))

    def peak(self) -> Float[np.ndarray, "down across"]:
        """The speed of each block's fastest pixel."""
        (down, across), speeds = self.occupancy.shape, cv2.magnitude(*cv2.split(self.flow))
        return speeds.reshape(down, len(speeds) // down, across, -1).max(axis=(1, 3))

    def heading(self) -> UInt8[np.ndarray, "down across"]:
        turns = np.arctan2(self.foreground_flow[..., 1], self.foreground_flow[..., 0]) / (2 * np.pi)
        return np.rint(turns * HEADINGS).astype(np.int16).astype(np.uint8)


def block_mean(pixels: np.ndarray, grid: Size) -> Float[np.ndarray, "down across ..."]:
    return cv2.resize(np.asarray(pixels, np.float32), grid, interpolation=cv2.INTER_AREA)


def magnitude(motion: Motion) -> Float[np.ndarray, "down across"]:
    """The paper's feature: the mean length of the block's flow vectors."""
    return motion.block_mean(cv2.magnitude(*cv2.split(motion.flow)))


def speed(motion: Motion) -> Float[np.ndarray, "down across"]:
    """The length of the foreground's mean flow, in which noise and swinging limbs cancel.

    It is scaled by the fourth root of the occupancy, since a few pixels are weak evidence.
    """
    return np.linalg.norm(motion.foreground_flow, axis=-1) / (motion.occupancy + 1e-3) ** 0.75
