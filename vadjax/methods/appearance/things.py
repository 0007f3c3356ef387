"""From a turn's distances to things: one box, one score and one kind for each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from vadjax.methods.appearance.distances import Map
from vadjax.methods.appearance.kinds import (
    Box,
    Cells,
    has_travelled,
    is_lying,
    new_kind,
    staying_kind,
)
from vadjax.methods.appearance.reader import Reader, Reading
from vadjax.sensors.looks.table import CELL_CENTRE
from vadjax.tracks.boxes import intersections

MAX_THINGS = 4
HOLD = 0.88  # Where a thing has just alarmed, the level falls to this share: it stays one event.
EXTENT = 0.78  # A thing reaches as far as its distance stays above this share of its peak.
SUBCELLS = 4


class Thing(NamedTuple):
    """`box` is in cells. From a `score` of 1 it alarms."""

    box: Box
    score: float
    kind: str


class Places(NamedTuple):
    """What training says of a scene, besides its memory.

    Attributes:
        levels: The distances at which something new, and something that stays, alarm.
        trodden: The cells that things have passed through.
    """

    levels: Float[np.ndarray, " 2"]
    trodden: Cells


def things(reading: Reading, scene: Places, reader: Reader, before: Sequence[Thing]) -> list[Thing]:
    """All that alarm, or else the highest. `before` are those of the last few turns."""
    alarmed, share = [thing for thing in before if thing.score >= 1], np.ones_like(reading.new)
    for (left, top, right, bottom), _, _ in alarmed:
        share[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = HOLD
    new, stayed = reading.new / scene.levels[0] / share, reading.stayed / scene.levels[1] / share
    score, found = np.maximum(new, stayed), list[Thing]()
    while len(found) < MAX_THINGS and (score.max() >= 1 if found else score.any()):
        y, x = divmod(int(score.argmax()), score.shape[1])
        stays = stayed[y, x] >= min(new[y, x], 1)
        box, cells = extent(reading.stayed_cells if stays else reading.new_cells, y, x)
        if not any(_touch(box, other.box) for other in found):
            height = float(score[y, x])
            # A walker beside the usual route, on the same ground, is like walkers elsewhere.
            if (
                height >= 1
                and not stays
                and (least := reader.unlike_anywhere(cells)) < reader.familiar
            ):
                height = min(height, least / scene.levels[0])
            earlier = [thing for thing in before if _touch(box, thing.box)]
            lasting = bool((stayed[cells] >= 1).any())
            found.append(Thing(box, height, _kind(box, cells, lasting, earlier, scene, reader)))
        score[cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8)) > 0] = 0
    return found


def _kind(
    box: Box, cells: Cells, lasting: bool, earlier: Sequence[Thing], scene: Places, reader: Reader
) -> str:
    lay = [thing for thing in earlier if is_lying(box) and is_lying(thing.box)]
    if any(has_travelled(thing.box, box) for thing in lay if thing.score >= 1):
        return "new_object"  # What lies and moves on is a boat or a van.
    if any(thing.kind == "fall" for thing in lay):
        return "fall"
    if lasting:
        return staying_kind(box, cells, reader)
    if sum(thing.score >= 1 for thing in lay) > 1:
        return "new_object"  # It came as it is.
    return new_kind(box, cells, scene.trodden, reader)


def _touch(first: Box, second: Box) -> bool:
    return bool(intersections(first[None], second[None]).any())


def extent(distances: Map, y: int, x: int) -> tuple[Box, Cells]:
    """The box and the cells of the hill at or next to a cell. Its edge lies between the cells."""
    fine = cv2.resize(distances, None, fx=SUBCELLS, fy=SUBCELLS, interpolation=cv2.INTER_LINEAR)
    middles = np.s_[SUBCELLS // 2 :: SUBCELLS, SUBCELLS // 2 :: SUBCELLS]
    around = np.s_[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
    heights = fine[middles][around]
    high = fine >= EXTENT * heights.max()
    _, hills, bounds, _ = cv2.connectedComponentsWithStats(high.view(np.uint8), connectivity=4)
    hill = hills[middles][around].flat[heights.argmax()]
    left, top, width, height = bounds[hill, :4] / SUBCELLS
    box, grid = np.array([left, top, left + width, top + height]), distances.shape[::-1] * 2
    cells = hills[middles] == hill
    cells[y, x] = True
    return np.where(box == grid, box, np.maximum(box + CELL_CENTRE - 0.5, 0)), cells
