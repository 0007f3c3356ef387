"""Ready tracks from a MOT or MOTS file, in place of detection."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from vadjax.clip import Clip
from vadjax.errors import InputError
from vadjax.motion.picture import Affine
from vadjax.preprocess.moving.sensor import ForegroundSensor
from vadjax.preprocess.sensor import TrackSensor, check_crowd, watched_rows
from vadjax.tracks.mot import DROPS, read_tracks
from vadjax.tracks.table import Tracks
from vadjax.video.frame import Frame
from vadjax.video.sizes import reduced_size

log = logging.getLogger(__name__)


def ready_tracks(clip: Clip, dropped: Counter[str]) -> Tracks:
    """The file's rows for the clip. The file counts the frames of the whole video."""
    assert clip.tracks is not None
    tracks = read_tracks(clip.tracks, clip.size, dropped)
    tracks = tracks.between(clip.start, np.iinfo(np.int32).max if clip.stop is None else clip.stop)
    check_crowd(np.unique(tracks.frame, return_counts=True)[1].max(initial=0), clip.tracks)
    return watched_rows(replace(tracks, frame=tracks.frame - clip.start), clip, dropped)


def warn_of_drops(clip: Clip, dropped: Counter[str]) -> None:
    counts = [f"{dropped[reason]} ({reason})" for reason in DROPS if dropped[reason]]
    if clip.tracks and counts:
        log.warning("%s: rows left out: %s", clip.tracks, ", ".join(counts))


def check_length(tracks: Tracks, clip: Clip, frames: int) -> None:
    if len(tracks) and tracks.frame[-1] >= frames:
        raise InputError(
            f"{clip.tracks} has tracks up to frame {clip.start + tracks.frame[-1] + 1}, but clip "
            f"{clip.name} ends at frame {clip.start + frames}; are they another clip's?"
        )


class ReadySensor(TrackSensor):
    """Hands out the file's rows, frame by frame. Its subclasses outline them."""

    def __init__(self, clip: Clip) -> None:
        super().__init__(clip)
        self.picture, self.tracks = reduced_size(clip.size), ready_tracks(clip, self.dropped)

    def rows_of(self, frame: int) -> Tracks:
        return self.tracks.between(frame, frame + 1)

    def _work(self, final: bool) -> list[Tracks]:
        return [self.rows_of(frame.number) for frame, _ in self._take()]

    def flush(self) -> list[Tracks]:
        check_length(self.tracks, self.clip, self.pushed)
        return super().flush()


class ForegroundInBoxes(ForegroundSensor, ReadySensor):
    """Outlines the foreground in each ready box."""

    def _look(self, frame: Frame, camera: Affine | None) -> list[Tracks]:
        rows = self.rows_of(frame.number)
        mask = self.background.push(frame.image, camera, rows.box / self.background.scale)
        return [self._outlined(rows, mask)]
