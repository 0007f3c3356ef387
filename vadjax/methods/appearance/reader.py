"""One clip against the memory, turn by turn: what is new to its place, and what has stayed."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8
from ml_collections import ConfigDict

from vadjax.methods.appearance.distances import (
    Map,
    apart,
    distance,
    excess,
    likeness_nearby,
    nearby,
    nearest,
    pooled,
)
from vadjax.methods.appearance.memory import FOREVER, Memory
from vadjax.methods.appearance.stays import REMEMBERED_TURNS, Sighting, sighted
from vadjax.sensors.looks.table import decode

USUAL_DISTANCE = 0.35  # That of most places on another day, in fair weather.
TRAVEL_CELLS = 2  # How far a new thing's edge may move from one turn to the next.
SAME_SHARE = 0.75  # The same thing is this much nearer its earlier self than anything that stays.
PATIENCE = 2.0  # A thing may stay this many times as long as its like did in training.
MIN_ADOPTED_DISTANCE = 0.25
QUIET_SHARE = 0.85  # Under this share of the level, a picture that stands is not read again.
CAPTION_ROWS = 2


class Reading(NamedTuple):
    """One turn's distances.

    Attributes:
        new: From all that the place has shown, if something there was new a turn ago too. Snow
            and insects do not last as long.
        stayed: From all that stayed as long there, once the same thing has stayed long enough.
        new_cells: The first, of single cells at this turn alone.
        stayed_cells: The second, of single cells: the least of late, so that no passer-by shows.
    """

    new: Map
    stayed: Map
    new_cells: Map
    stayed_cells: Map


class Reader:
    """Follows one clip, in constant memory.

    Attributes:
        recent: The latest sightings.
        familiar: Nearer than this to an example of any place, a thing is like those that pass.
    """

    def __init__(
        self,
        memory: Memory,
        examples: Float[np.ndarray, "down across channel example"],
        settings: ConfigDict,
    ) -> None:
        self._examples, self._stay, self._settings = examples, nearby(memory.stay), settings
        self._adopted = np.zeros(examples.shape[:3], np.float32)
        self._before = np.zeros(examples.shape[:2], np.float32)
        self._stayed_cells = deque[Map](maxlen=REMEMBERED_TURNS)
        self._settled: Reading | None = None
        self.recent: tuple[Sighting, ...] = ()
        self.familiar: float = settings.familiar

    def see(
        self,
        code: UInt8[np.ndarray, "down across byte"],
        among: Bool[np.ndarray, "down across nearby"] | None = None,
    ) -> None:
        """Takes a new look, and compares it with all examples or, in training, those `among`."""
        self._features, self._settled = decode(code), None
        self._likeness = likeness_nearby(self._features, self._examples)
        if among is not None:
            self._likeness *= among
        elif not self.recent:
            # A caption that training lacked is at the top or the bottom from the first frame.
            for rows in (np.s_[:CAPTION_ROWS], np.s_[-CAPTION_ROWS:]):
                self._adopted[rows] = self._features[rows]
        self._compare()

    def read(self, time: float) -> Reading:
        """A turn at which the latest look stands. Where nothing can change, it is the last one."""
        repeated = bool(self.recent) and self.recent[-1].features is self._features
        self.recent = sighted(self.recent, self._features, self._tolerance, time)
        if self._settled:
            return self._settled
        age = (time - self.recent[-1].since).astype(np.float32)
        unlike = self._unlike(self._stay > age[..., None] / PATIENCE)
        cells = excess(unlike)
        self._stayed_cells.append(cells)
        overdue = self.recent[-1].steady & (age >= self._settings.stay_seconds)
        reading = Reading(
            np.minimum(self._new, self._before),
            np.minimum(pooled(cells), cells) * overdue,  # Not the ground beside a passer-by.
            self._new_cells,
            np.min(self._stayed_cells, axis=0),
        )
        self._before = cv2.dilate(self._new, np.ones((2 * TRAVEL_CELLS + 1,) * 2, np.uint8))
        old = overdue & (age >= self._settings.adopt_seconds) & (unlike > MIN_ADOPTED_DISTANCE)
        if old.any():
            self._adopted[old] = self._features[old]
            self._compare()
        elif repeated:
            at_worst = pooled(excess(self._unlike(self._stay == FOREVER))).max()
            self._settled = reading if at_worst < QUIET_SHARE * self._settings.stay_level else None
        return reading

    def unlike_anywhere(self, cells: Bool[np.ndarray, "down across"]) -> float:
        """The mean distance of these cells from the examples of all places."""
        return float(distance((self._features[cells] @ self._examples).max(axis=(0, 1, 3))).mean())

    def _unlike(self, among: Bool[np.ndarray, "down across nearby"]) -> Map:
        return np.minimum(nearest(self._likeness, among), self._unlike_adopted)

    def _compare(self) -> None:
        self._unlike_adopted = apart(self._adopted, self._features)
        self._tolerance = SAME_SHARE * self._unlike(self._stay > 0)
        unlike = np.minimum(distance(self._likeness.max(axis=2)), self._unlike_adopted)
        self._new_cells = excess(unlike, USUAL_DISTANCE)
        self._new = pooled(self._new_cells)
