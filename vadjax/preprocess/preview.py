"""A video of a clip with its boxes, outlines and track numbers, to judge an extraction by."""

import colorsys
from pathlib import Path

import cv2
import numpy as np

from vadjax.core.clip import Clip
from vadjax.core.tracks import Tracks
from vadjax.video.read import read_frames
from vadjax.video.write import video_writer

MIN_SIDE, MAX_SIDE = 640, 1280  # The longer side is brought into this range.


def write_preview(path: Path, clip: Clip, tracks: Tracks) -> None:
    zoom = min(max(max(clip.size), MIN_SIDE), MAX_SIDE) / max(clip.size)
    width, height = (max(2, 2 * round(side * zoom / 2)) for side in clip.size)
    scale = np.divide((width, height), clip.size)
    with video_writer(path, clip.fps, (width, height)) as write:
        for frame in read_frames(clip, (width, height), lambda _: None):
            picture = frame.image.copy()
            _draw(picture, tracks.between(frame.number, frame.number + 1), scale)
            write(picture)


def _draw(picture: np.ndarray, rows: Tracks, scale: np.ndarray) -> None:
    for track, box, outline, boundary in zip(
        rows.track.tolist(), rows.box, rows.outline, rows.boundary, strict=True
    ):
        # Steps of the golden ratio keep neighbouring tracks' hues apart.
        colour = colorsys.hsv_to_rgb(track * 0.618 % 1, 0.8, 255)
        corner, opposite = (box.reshape(2, 2) * scale).astype(int).tolist()
        cv2.rectangle(picture, corner, opposite, colour)
        cv2.putText(
            picture, str(track), (corner[0], corner[1] - 3), cv2.FONT_HERSHEY_PLAIN, 1, colour
        )
        if boundary:
            points = ((outline + box[:2] + 0.5) * scale).astype(np.int32)
            cv2.polylines(picture, [points], True, colour, 1, cv2.LINE_AA)
