"""BoT-SORT (Aharon et al., 2022) without appearance, for detections some frames apart.

Its Kalman filter gives each of a box's four coordinates noise in proportion to the box's size, so
one 2x2 covariance a track, in units of that size, serves all four.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from vadjax.core.rows import Rows
from vadjax.preprocess.neural.keyframes import Detections, Rgb
from vadjax.tracks.boxes import Boxes, carried, grown, iou
from vadjax.video.picture import Affine

LOST_SECONDS = 1.0
POSITION_NOISE = (1 / 20) ** 2
# BoT-SORT's 1/160 is for a step of one frame; speeds change more between key frames.
SPEED_NOISE = (1 / 40) ** 2
_STEP = np.array([[1.0, 1.0], [0.0, 1.0]])


@dataclass(frozen=True, eq=False)
class Filters(Rows):
    """`frame` is the last one in which each track was seen, and `velocity` is for one step."""

    track: Int[np.ndarray, " row"]
    category: np.ndarray
    box: Boxes
    velocity: Float[np.ndarray, "row 4"]
    covariance: Float[np.ndarray, "row 2 2"]

    @classmethod
    def born(cls, frame: int, first_track: int, box: Boxes, category: np.ndarray) -> "Filters":
        count = len(box)
        covariance = np.tile(np.diag([4 * POSITION_NOISE, 100 * SPEED_NOISE]), (count, 1, 1))
        track = first_track + np.arange(count)
        return cls(
            np.full(count, frame),
            track,
            category,
            box.astype(float),
            np.zeros((count, 4)),
            covariance,
        )

    def predict(self, camera: Affine) -> None:
        self.box[:] = carried(self.box + self.velocity, camera)
        self.covariance[:] = _STEP @ self.covariance @ _STEP.T + np.diag(
            [POSITION_NOISE, SPEED_NOISE]
        )

    def correct(self, rows: Int[np.ndarray, " match"], box: Float[np.ndarray, "match 4"]) -> None:
        covariance, error = self.covariance[rows], box - self.box[rows]
        gain = covariance[:, 0] / (covariance[:, 0, :1] + POSITION_NOISE)
        self.box[rows] += gain[:, :1] * error
        self.velocity[rows] += gain[:, 1:] * error
        self.covariance[rows] -= gain[:, :, None] * covariance[:, None, 0]


class BotSort:
    """Detections that score at least `confident` start tracks; weaker ones only carry them on."""

    def __init__(self, fps: float, confident: float) -> None:
        self.patience, self.confident = LOST_SECONDS * fps, confident
        self.live = Filters.born(0, 0, np.zeros((0, 4)), np.zeros(0, str))
        self.next_track, self.frame = 1, 0

    def state(self) -> dict[str, Any]:
        return {"live": self.live.columns(), "next_track": self.next_track, "frame": self.frame}

    def restore(self, state: dict[str, Any]) -> None:
        self.live = Filters(**state["live"])
        self.next_track, self.frame = state["next_track"], state["frame"]

    def update(
        self, frame: int, found: Detections, image: Rgb, camera: Affine
    ) -> tuple[Int[np.ndarray, " row"], Int[np.ndarray, " row"]]:
        from scipy.optimize import linear_sum_assignment

        live = self.live[
            (frame - self.live.frame <= self.patience) | (self.live.frame == self.frame)
        ]
        recent, strong = live.frame == self.frame, found.score >= self.confident
        # A lost track keeps its size.
        live.velocity[~recent] = np.tile(
            (live.velocity[~recent, :2] + live.velocity[~recent, 2:]) / 2, 2
        )
        live.predict(camera)
        alike = live.category[:, None] == found.category
        overlap = iou(live.box, found.box) * alike
        # The last round, on widened boxes, keeps a runner who has left the predicted box.
        reach = iou(grown(live.box, 1), grown(found.box, 1)) * alike
        rounds = (
            (overlap * found.score * strong, 0.2),
            (overlap * recent[:, None], 0.4),
            (reach * recent[:, None] * strong, 0.1),
        )
        owner = np.full(len(found.box), -1)
        for similarity, least in rounds:
            open_pairs = (similarity >= least) & (owner < 0) & (live.frame < frame)[:, None]
            rows, columns = linear_sum_assignment(similarity * open_pairs, maximize=True)
            made = open_pairs[rows, columns]
            rows, columns = rows[made], columns[made]
            live.correct(rows, found.box[columns])
            live.frame[rows], owner[columns] = frame, live.track[rows]
        new = strong & (owner < 0)
        born = Filters.born(frame, self.next_track, found.box[new], found.category[new])
        owner[new] = born.track
        self.live, self.frame = Filters.join([live, born]), frame
        self.next_track += len(born)
        return np.flatnonzero(owner >= 0), owner[owner >= 0]
