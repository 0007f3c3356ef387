"""Tiny files for building data sets in their real layouts."""

import cv2
import numpy as np

from vadjax.config import default_config
from vadjax.datasets import load_dataset
from vadjax.video.write import video_writer

WIDTH, HEIGHT = 48, 32


def load(name, root="", **settings):
    config = default_config()
    config.data.update(name=name, root=str(root), **settings)
    return load_dataset(config)


def text(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return path


def array(path, values):
    np.save(text(path), values)


def video(path, frames=4, fps=20):
    with video_writer(path, fps, (WIDTH, HEIGHT)) as append:
        for _ in range(frames):
            append(np.zeros((HEIGHT, WIDTH, 3), np.uint8))
    return path


def folder(path, pictures=4, pattern="{:03d}.png", first=0):
    """`pictures` is a count, or the pictures themselves."""
    path.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(masks(pictures) if np.isscalar(pictures) else pictures, first):
        cv2.imencode(f".{pattern.rpartition('.')[2]}", picture)[1].tofile(
            path / pattern.format(number)
        )
    return path


def masks(frames, marked=(), value=1):
    """Empty masks, with the box (10, 5, 19, 14) in the `marked` frames."""
    pictures = np.zeros((frames, HEIGHT, WIDTH), np.uint8)
    pictures[list(marked), 5:15, 10:20] = value
    return pictures


def cells(items):
    """A MATLAB cell array of one row."""
    row = np.empty((1, len(items)), object)
    for place, item in enumerate(items):
        row[0, place] = np.asarray(item)
    return row


def names(clips):
    return [clip.name for clip in clips]


def anomalous(truth):
    return np.flatnonzero(truth.labels).tolist()
