"""Steady tracks from foreground blobs, which split and merge as detections do not.

A box moves only as far as both of its opposite edges agree, so a blob that gains or loses a part
on one side does not move it. Objects that share a blob keep their sizes, and follow the edges of
the blob that are theirs. A box that cannot be reconciled with its blob ends, and a new track starts.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int

from vadjax.preprocess.moving.background import Mask
from vadjax.rows import Rows
from vadjax.tracks.boxes import Boxes, areas, carried, centres, grown, intersections, sides

MIN_AREA = 30  # Working pixels.
MAX_BLOBS = 250
CONFIRM_SECONDS = 0.2  # An object is reported once it has lasted this long,
CONFIRM_TRAVEL = 0.2  # and gone this share of its shorter side.
SETTLED_SECONDS = 0.6  # Until then its size follows its blob closely, and it shares with no other.
LOST_SECONDS = 0.4
MISFIT = 0.4  # An edge this share of the box's size from its blob's does not belong to it.
MISFIT_SECONDS = 0.4
_OUTWARD = np.array([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Followed(Rows):
    """The live tracks; `frame` is the last one in which each was seen.

    Attributes:
        origin: The centre at which the track began.
        age: Frames in which it was seen.
        misfit: Frames for which it has not fitted its blob.
    """

    track: Int[np.ndarray, " row"]
    box: Boxes
    velocity: Float[np.ndarray, "row 2"]
    origin: Float[np.ndarray, "row 2"]
    age: Int[np.ndarray, " row"]
    misfit: Int[np.ndarray, " row"]
    confirmed: Bool[np.ndarray, " row"]

    @classmethod
    def born(cls, frame: int, first_track: int, boxes: Boxes) -> "Followed":
        ones = np.ones(len(boxes), np.int32)
        track = first_track + np.arange(len(boxes), dtype=np.int32)
        velocity = np.zeros((len(boxes), 2))
        return cls(frame * ones, track, boxes, velocity, centres(boxes), ones, 0 * ones, ones < 0)


def find_blobs(mask: Mask) -> Boxes:
    pieces, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    large = [piece for piece in pieces if cv2.contourArea(piece) >= MIN_AREA]
    if len(large) > MAX_BLOBS:
        large = sorted(large, key=cv2.contourArea)[-MAX_BLOBS:]
    boxes = np.array([cv2.boundingRect(piece) for piece in large], float).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


class BlobTracker:
    def __init__(self, size: tuple[int, int], fps: float) -> None:
        self.border = np.array([0, 0, *size], float)
        self.fps = fps
        self.next_track = 1
        self.forget()

    def forget(self) -> None:
        self.live = Followed.born(0, 0, np.zeros((0, 4)))

    def push(self, frame: int, blobs: Boxes, camera: Float[np.ndarray, "2 3"] | None) -> Followed:
        """The tracks that are seen in this frame, confirmed or not."""
        live = self.live
        if camera is not None:
            live.box[:] = carried(live.box, camera)
            live.origin[:] = live.origin @ camera[:, :2].T + camera[:, 2]
        live.box[:] += np.concatenate([live.velocity, live.velocity], axis=1)
        ended = np.zeros(len(live), bool)
        if len(live) and len(blobs):
            claims, ended = self._claims(blobs)
            ended |= self._correct(frame, blobs, claims)
            blobs = blobs[~claims[~ended].any(axis=0)]
        ended |= frame - live.frame > 1 + live.confirmed * LOST_SECONDS * self.fps
        if ended.any():
            live = live[~ended]
        if len(blobs):
            live = Followed.join([live, Followed.born(frame, self.next_track, blobs)])
            self.next_track += len(blobs)
        self.live = live
        seen = live.frame == frame
        return live if seen.all() else live[seen]

    def _claims(
        self, blobs: Boxes
    ) -> tuple[Bool[np.ndarray, "row blob"], Bool[np.ndarray, " row"]]:
        """The blobs that make up each track, and the tracks that another has swallowed."""
        live, rows = self.live, np.arange(len(self.live))
        common = intersections(live.box, blobs)
        own, theirs = areas(live.box)[:, None], areas(blobs)
        fit = common / (own + theirs - common)
        # A track takes the blob that it fits best, or else the one that it lies in.
        claim = np.maximum(fit, 0.3 * common / own)
        main = claim.argmax(axis=1)
        found = claim[rows, main] > 0.12
        if (stray := ~found & (live.age <= 2)).any():
            # Until its speed is known, a fast object may have left its box altogether.
            alike = np.minimum(own, theirs) / np.maximum(own, theirs)
            gap = np.abs(centres(live.box)[:, None] - centres(blobs)) / sides(live.box)[:, None]
            chance = (alike > 0.5) * stray[:, None] * (2.5 - gap.max(axis=2))
            chance[:, main[found]] = 0
            caught = chance.max(axis=1) > 0
            main, found = np.where(caught, chance.argmax(axis=1), main), found | caught
        # Of the tracks in one blob, the settled ones stay, or else the largest.
        together = (main[:, None] == main) & found[:, None] & found
        settled = live.confirmed & (live.age > SETTLED_SECONDS * self.fps)
        rank = own[:, 0] * (1 + 2 * settled) - 1e-6 * rows
        outranked = together & (rank[:, None] < rank)
        swallowed = outranked.any(axis=1)
        if swallowed.any():
            inside = intersections(live.box, live.box) > 0.85 * own
            swallowed &= ~settled | (outranked & inside).any(axis=1)
        found &= ~swallowed
        claims = np.zeros(common.shape, bool)
        claims[rows, main] = found
        # Loose blobs inside a track's box are its parts.
        loose = ~claims.any(axis=0)
        if loose.any():
            within = intersections(grown(live.box, 0.1), blobs) * found[:, None] / theirs
            claims[within.argmax(axis=0), np.arange(len(blobs))] |= loose & (
                within.max(axis=0) > 0.6
            )
        return claims, swallowed

    def _correct(
        self, frame: int, blobs: Boxes, claims: Bool[np.ndarray, "row blob"]
    ) -> Bool[np.ndarray, " row"]:
        """Moves the tracks to their blobs, and tells which no longer fit."""
        live, seen = self.live, claims.any(axis=1)
        # With signs pointing outwards, the outermost edge is the largest on every side.
        edges = live.box * _OUTWARD
        target = np.where(claims[:, :, None], blobs * _OUTWARD, -np.inf).max(axis=1)
        target = np.where(seen[:, None], target, edges)
        company = claims @ claims.T
        outermost = np.where(company[:, :, None], edges, -np.inf).max(axis=1) <= edges
        error = (target - edges) * (outermost | (target < edges))
        known = error != 0
        known |= outermost
        at_border = (target >= self.border) & known & seen[:, None]
        size = sides(live.box)
        young = live.age[:, None] <= 2
        limit = MISFIT * np.concatenate([size, size], axis=1) + 1
        error *= _OUTWARD
        trusted = known & ~at_border
        low, high = error[:, :2], error[:, 2:]
        agreed = np.minimum(np.maximum(low, np.minimum(high, 0)), np.maximum(high, 0))
        single = error * (trusted & ((np.abs(error) < limit) | young))
        shift = np.where(trusted[:, :2] & trusted[:, 2:], agreed, single[:, :2] + single[:, 2:])
        move = np.concatenate([shift, shift], axis=1)
        rest = (error - move) * known
        fits = (np.abs(rest) < limit) | at_border
        growing = (live.age <= SETTLED_SECONDS * self.fps)[:, None]
        rate = np.where(growing, min(1.0, 10 / self.fps), min(0.5, 4 / self.fps))
        live.box[:] += move + rest * np.where(at_border | ~live.confirmed[:, None], 1, rate * fits)
        live.box[:, 2:] = np.maximum(live.box[:, 2:], live.box[:, :2] + 1)
        gain = np.maximum(1 / live.age, min(0.5, 4 / self.fps))
        live.velocity[:] += gain[:, None] * shift
        live.frame[seen] = frame
        live.age[:] += seen
        live.misfit[:] = (live.misfit + 1) * ~fits.all(axis=1) * live.confirmed
        if not live.confirmed.all():
            travel = np.hypot(*(centres(live.box) - live.origin).T)
            went = (travel > np.maximum(CONFIRM_TRAVEL * size.min(axis=1), 2)) & live.velocity.any(
                axis=1
            )
            live.confirmed[:] |= went & (live.age > max(2, CONFIRM_SECONDS * self.fps))
        return live.misfit > MISFIT_SECONDS * self.fps
