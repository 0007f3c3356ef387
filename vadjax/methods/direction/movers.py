"""Neighbouring blocks that go the same way, followed from step to step."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8

from vadjax.motion.table import HEADINGS

STEPS_PER_SECOND = 10
_MOVING = 0.1  # The least occupancy whose heading can be believed.
_LEAST_BLOCKS = 2
_SAME_WAY = HEADINGS // 8
_LOST_SECONDS = 0.25


@dataclass(eq=False)
class Mover:
    """Places are x + iy in blocks.

    Attributes:
        cells: Its blocks, as indices of the flattened grid.
        heading: A unit vector.
        step: Its last step's seconds, and blocks along `heading`; 0 if it changed its size.
        path: The sum of its steps, and `against` that of those that went the wrong way.
    """

    cells: Int[np.ndarray, " cell"]
    centre: complex
    heading: complex
    time: float
    step: tuple[float, float] = (0.0, 0.0)
    path: tuple[float, float] = (0.0, 0.0)
    against: tuple[float, float] = (0.0, 0.0)


def stride_at(fps: float) -> int:
    return max(round(fps / STEPS_PER_SECOND), 1)


def movers_in(
    occupancy: Float[np.ndarray, "down across"],
    heading: UInt8[np.ndarray, "down across"],
    time: float,
) -> list[Mover]:
    """Largest first, and with no past."""
    moving = occupancy >= _MOVING
    if np.count_nonzero(moving) < _LEAST_BLOCKS:
        return []
    # Blocks lie on the even rows and columns, with their links between them.
    down, across = moving.shape
    lattice = np.zeros((2 * down - 1, 2 * across - 1), np.uint8)
    lattice[::2, ::2] = moving
    for links, on, way in ((lattice, moving, heading), (lattice.T, moving.T, heading.T)):
        links[1::2, ::2] = on[1:] & on[:-1] & (way[1:] - way[:-1] + _SAME_WAY <= 2 * _SAME_WAY)
    cells = np.flatnonzero(moving)
    labels = cv2.connectedComponents(lattice, connectivity=4)[1][::2, ::2].ravel()[cells]
    angle, sizes = heading.ravel()[cells] * (2 * math.pi / HEADINGS), np.bincount(labels)
    parts = 1, cells % across, cells // across, np.cos(angle), np.sin(angle)
    weights = occupancy.ravel()[cells]
    mass, x, y, right, below = (np.bincount(labels, weights * part).tolist() for part in parts)
    return [
        Mover(
            cells[labels == label],
            complex(x[label], y[label]) / mass[label],
            complex(right[label], below[label]) / (math.hypot(right[label], below[label]) + 1e-9),
            time,
        )
        for label in np.argsort(-sizes, kind="stable")[: (sizes >= _LEAST_BLOCKS).sum()].tolist()
    ]


def followed(before: list[Mover], now: list[Mover], time: float, period: float) -> list[Mover]:
    """Gives each of `now` the past of what it overlaps most. Returns them, and those just lost."""
    before = [mover for mover in before if time - mover.time <= period + _LOST_SECONDS]
    owners = {cell: mover for mover in before[::-1] for cell in mover.cells.tolist()}
    lost = dict.fromkeys(before)
    for mover in now:
        under = [owners[cell] for cell in mover.cells.tolist() if cell in owners]
        alike = [old for old in dict.fromkeys(under) if (mover.heading / old.heading).real > 0.7]
        if old := max(alike, key=under.count, default=None):
            # A merge, a split or a flicker moves the centre, but nobody.
            if 0.6 < len(mover.cells) / len(old.cells) < 1 / 0.6:
                mover.step = period, ((mover.centre - old.centre) / old.heading).real
            mover.path, mover.against = added(old.path, mover.step), old.against
        for old in alike:
            lost.pop(old, None)
    return [*now, *lost]


def added(one: tuple[float, float], other: tuple[float, float]) -> tuple[float, float]:
    return one[0] + other[0], one[1] + other[1]
