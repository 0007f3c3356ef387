"""What the differencing benchmarks share: the data sets, and copies with a moving camera."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import cv2
import numpy as np
from ml_collections import ConfigDict

from vadjax.config import load_config
from vadjax.core.clip import Clip
from vadjax.core.storage import cache_folder
from vadjax.datasets import Dataset, load_dataset
from vadjax.video.read import read_frames
from vadjax.video.write import video_writer

# From a frame's number and a generator to the camera's x, y, degrees and zoom.
Route = Callable[[int, np.random.Generator], tuple[float, float, float, float]]


def shake(number: int, rng: np.random.Generator) -> tuple[float, float, float, float]:
    return rng.uniform(-3, 3), rng.uniform(-3, 3), rng.uniform(-0.3, 0.3), 1.0


def hover(number: int, rng: np.random.Generator) -> tuple[float, float, float, float]:
    """Drifts, rolls and changes height, as a drone does."""
    x, y, roll, height = np.sin(number / np.array([20, 13, 31, 47]))
    return 35 * x, 12 * y, 2 * roll, 1 - 0.15 * abs(height)


# Each camera's path, and the margin in pixels that keeps the whole scene in view.
CAMERAS: dict[str, tuple[Route, tuple[int, int]]] = {
    "shaken": (shake, (0, 0)),
    "hovering": (hover, (40, 20)),
}


def configured(name: str, **overrides: Any) -> ConfigDict:
    return load_config(f"arima_{name}", overrides)


@cache
def dataset(name: str, camera: str = "") -> Dataset:
    """With a `camera`, the pixel truth no longer fits, and only the frame labels are kept."""
    data = load_dataset(configured(name))
    if not camera:
        return data
    return replace(
        data,
        train=[refilmed(clip, name, camera) for clip in data.train],
        test=[refilmed(clip, name, camera) for clip in data.test],
        truth={
            clip: replace(truth, marked=truth.labels, masks=None, regions=None)
            for clip, truth in data.truth.items()
        },
    )


def refilmed(clip: Clip, name: str, camera: str) -> Clip:
    """Around the scene lies a still mirror image of its first frame."""
    route, margin = CAMERAS[camera]
    video = cache_folder() / "refilmed" / f"{name}_{camera}_{clip.name}.mp4"
    size = clip.size[0] + 2 * margin[0], clip.size[1] + 2 * margin[1]
    if not video.exists():
        video.parent.mkdir(parents=True, exist_ok=True)
        rng, pad = np.random.default_rng(list(clip.name.encode())), 128
        world = cv2.copyMakeBorder(next(read_frames(clip)).image, *[pad] * 4, cv2.BORDER_REFLECT)
        with video_writer(video, clip.fps, size, quality=12) as write:
            for frame in read_frames(clip):
                world[pad:-pad, pad:-pad] = frame.image
                x, y, degrees, zoom = route(frame.number, rng)
                view = cv2.getRotationMatrix2D(np.divide(world.shape[1::-1], 2), degrees, zoom)
                view[:, 2] += np.add((x, y), margin) - pad
                write(cv2.warpAffine(world, view, size))
    return replace(clip, video=video, size=size)


def percent(metrics: dict[str, Any], *names: str) -> str:
    values = (metrics.get(name) for name in names)
    return " / ".join(f"{100 * value:.1f}" for value in values if value is not None)
