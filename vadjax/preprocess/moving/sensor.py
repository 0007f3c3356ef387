"""Frames to the tracks of whatever moves."""

import logging

import numpy as np

from vadjax.clip import Clip
from vadjax.motion.ego import STILL
from vadjax.preprocess.moving.background import Background, Mask
from vadjax.preprocess.moving.blobs import BlobTracker, find_blobs
from vadjax.preprocess.sensor import Camera, TrackSensor
from vadjax.tracks.boxes import Boxes, clipped, sides
from vadjax.tracks.table import Tracks
from vadjax.tracks.tracing import cut, trace
from vadjax.video.frame import Frame

log = logging.getLogger(__name__)

START_FRAMES = 5  # The first background is the median of this many.
ROAMING_SECONDS = 3.0  # A camera that has moved for this long in all gets a warning.


class ForegroundSensor(TrackSensor):
    """Holds the first frames back to learn a background, then gives `_look` every foreground."""

    def __init__(self, clip: Clip) -> None:
        super().__init__(clip)
        self.background = Background(clip)
        self.moved = 0

    def push(self, frame: Frame, camera: Camera) -> list[Tracks]:
        return super().push(frame._replace(image=self.background.shrink(frame.image)), camera)

    def _work(self, final: bool) -> list[Tracks]:
        if not (final or self.background.started or len(self.waiting) > self.delay):
            return []
        waiting = self._take()
        if not self.background.started:
            moves = (number for number, (_, camera) in enumerate(waiting) if _moves(camera))
            steady = max(1, next(moves, len(waiting)))
            picks = np.linspace(0, steady - 1, min(steady, START_FRAMES)).astype(int)
            self.background.start([waiting[pick][0].image for pick in picks])
        return [rows for frame, camera in waiting for rows in self._look(frame, self._ego(camera))]

    def _ego(self, camera: Camera) -> Camera | None:
        """The camera's motion in working pixels, or None where it rests."""
        if not _moves(camera):
            return None
        self.moved += 1
        if self.moved == round(ROAMING_SECONDS * self.clip.fps):
            log.warning(
                "%s: the camera moves. The motion preset allows for that, but takes whatever "
                "stands out from the ground for an object; --config.extract.preset=fast does not",
                self.clip.name,
            )
        return camera / np.array([1, 1, self.background.scale])

    def _look(self, frame: Frame, camera: Camera | None) -> list[Tracks]:
        raise NotImplementedError

    def _outlined(self, mask: Mask, boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
        scale = self.background.scale
        patches = [cut(mask, box) for box in (boxes / scale).tolist()]
        return trace(patches, boxes, self.dropped, scale)


class MotionSensor(ForegroundSensor):
    """Rows wait in `held` for `delay` frames, so that a track confirmed late keeps its start."""

    def __init__(self, clip: Clip) -> None:
        super().__init__(clip)
        self.tracker = BlobTracker(self.background.size, clip.fps)
        self.held = Tracks.empty()
        self.seen = self.given = 0

    def flush(self) -> list[Tracks]:
        return super().flush() + self._release(self.seen)

    def _look(self, frame: Frame, camera: Camera | None) -> list[Tracks]:
        live = self.tracker.live
        mask = self.background.push(frame.image, camera, live.box[live.confirmed])
        if self.background.cut:
            self.tracker.forget()
        seen = self.tracker.push(frame.number, find_blobs(mask), camera)
        boxes = clipped(seen.box * self.background.scale, self.clip.size).astype(np.float32)
        # Negative numbers mark the tracks that are not confirmed yet.
        rows = Tracks(
            seen.frame.copy(),
            -seen.track,
            np.full(len(seen), "object"),
            boxes,
            *self._outlined(mask, boxes),
        )
        self.held = Tracks.join([self.held, rows])
        track = self.held.track
        track[(track[:, None] == -seen.track[seen.confirmed]).any(axis=1)] *= -1
        self.seen += 1
        return self._release(self.seen - self.delay)

    def _release(self, stop: int) -> list[Tracks]:
        tables = []
        while self.given < stop:
            self.given += 1
            count = int(np.searchsorted(self.held.frame, self.given))
            rows, self.held = self.held[:count], self.held[count:]
            tables.append(rows[(rows.track > 0) & (sides(rows.box).min(axis=1) > 0)])
            if lost := count - len(tables[-1]):
                self.dropped["did not last or move"] += lost
        return tables


def _moves(camera: Camera) -> bool:
    return bool((camera != STILL).any())
