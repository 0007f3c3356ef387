"""Results drawn on the footage: outlines, block heat, and boxes where there is an alarm."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from vadjax.clip import Clip
from vadjax.regions import Regions
from vadjax.report.options import ReportOptions
from vadjax.scoring.loop import Scored
from vadjax.storage import atomic
from vadjax.tracks.table import Tracks
from vadjax.video.read import read_frames
from vadjax.video.write import video_writer

VIDEO, POSTER = "video.mp4", "poster.jpg"

Picture = UInt8[np.ndarray, "height width 3"]

_WIDTH = 640
# Blue, green, red.
_GROUND, _FIGURE = (38, 30, 24), (170, 156, 144)
_OUTLINE, _ALARM, _HEAT = (200, 225, 90), (70, 70, 245), (30, 150, 255)
# Heat shows from this share of the threshold, and boxes from this share of the frame's highest.
_HEAT_FROM, _BOX_FROM = 0.6, 0.8
_SUBPIXEL_BITS = 3


@contextmanager
def overlay_video(
    folder: Path, clip: Clip, threshold: float, options: ReportOptions
) -> Iterator[Callable[[Scored], None]]:
    """Yields a function to call with the clip's results in order. It also keeps the peak frame."""
    scale = min(_WIDTH / max(clip.size), 1)
    size = (round(clip.size[0] * scale / 2) * 2, round(clip.size[1] * scale / 2) * 2)
    factor = np.divide(size, clip.size)
    ground = np.full((size[1], size[0], 3), _GROUND, np.uint8)
    source = None if options.anonymize else read_frames(replace(clip, size=size))
    peak, poster = -np.inf, ground

    def draw(scored: Scored) -> None:
        nonlocal peak, poster
        frames = scored.frames
        for frame, score, alarm in zip(frames.frame, frames.score, frames.alarm, strict=True):
            picture = (next(source).image if source else ground).copy()
            for heat in scored.heat.between(frame, frame + 1).score:
                _draw_heat(picture, heat / max(threshold, 1e-9))
            _draw_tracks(picture, scored.tracks.between(frame, frame + 1), factor, source is None)
            if alarm:
                _draw_alarm(picture, scored.regions.between(frame, frame + 1), factor)
            if score > peak:
                peak, poster = score, picture
            append(picture)

    with video_writer(folder / VIDEO, clip.fps, size) as append:
        yield draw
    with atomic(folder / POSTER) as partial:
        partial.write_bytes(cv2.imencode(".jpg", poster)[1].tobytes())


def _draw_heat(picture: Picture, share: Float[np.ndarray, "down across"]) -> None:
    ys = np.linspace(0, picture.shape[0], share.shape[0] + 1).astype(int)
    xs = np.linspace(0, picture.shape[1], share.shape[1] + 1).astype(int)
    for row, column in np.argwhere(share > _HEAT_FROM):
        block = picture[ys[row] : ys[row + 1], xs[column] : xs[column + 1]]
        opacity = min(0.15 + 0.5 * (share[row, column] - _HEAT_FROM), 0.45)
        block[:] = (1 - opacity) * block + opacity * np.array(_HEAT)


def _draw_tracks(picture: Picture, tracks: Tracks, factor: np.ndarray, filled: bool) -> None:
    for box, outline, boundary in zip(tracks.box, tracks.outline, tracks.boundary, strict=True):
        points = outline + box[:2] if boundary else box[[[0, 1], [2, 1], [2, 3], [0, 3]]]
        fixed = [np.rint(points * factor * 2**_SUBPIXEL_BITS).astype(np.int32)]
        if filled and boundary:
            cv2.fillPoly(picture, fixed, _FIGURE, cv2.LINE_AA, _SUBPIXEL_BITS)
        else:
            cv2.polylines(picture, fixed, True, _OUTLINE, 1, cv2.LINE_AA, _SUBPIXEL_BITS)


def _draw_alarm(picture: Picture, regions: Regions, factor: np.ndarray) -> None:
    for box in regions.box[regions.score >= _BOX_FROM * regions.score.max(initial=0)]:
        corners = np.rint(box.reshape(2, 2) * factor + [[-2], [2]]).astype(int).tolist()
        cv2.rectangle(picture, *corners, _ALARM, 2)
