"""Drawn footage whose true motion is known."""

import cv2
import numpy as np

from vadjax.config import load_config
from vadjax.core.clip import Clip
from vadjax.motion.sensor import BlockSensor
from vadjax.motion.table import Blocks
from vadjax.sensors.camera import CameraTracker
from vadjax.video.frame import Frame

SIZE = (320, 240)
CLIP = Clip("drawn", 10.0, SIZE)


def texture(seed, size=SIZE, grain=2.0):
    noise = np.random.default_rng(seed).normal(size=size[::-1]).astype(np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), grain)
    grey = (120 + 35 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


def with_thing(picture, x, y, size=(40, 40), seed=99):
    picture = picture.copy()
    picture[y : y + size[1], x : x + size[0]] = texture(seed, size)
    return picture


def noisy(picture, seed, sigma=2.0):
    noise = np.random.default_rng(seed).normal(0, sigma, (*picture.shape[:2], 1))
    return (picture + noise).clip(0, 255).astype(np.uint8)


def pose(x=0.0, y=0.0, degrees=0.0, zoom=1.0, size=SIZE):
    affine = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, zoom)
    return np.vstack([affine + np.array([[0, 0, x], [0, 0, y]]), [0, 0, 1]])


def seen_from(picture, view):
    size = picture.shape[1::-1]
    return cv2.warpAffine(
        picture, view[:2], size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )


def crossing(step, count=4):
    """A thing that moves `step` pixels a frame, and covers `THING` throughout."""
    return [with_thing(texture(0), 100 + step * k, 100) for k in range(count)]


THING = np.s_[11:13, 12:14]


def tracked(pictures, clip=CLIP):
    tracker = CameraTracker(clip)
    return np.array([tracker.push(picture) for picture in pictures])


def sensed(pictures, clip=CLIP, times=None, **settings):
    config = load_config(None, {f"motion.{name}": value for name, value in settings.items()})
    sensor, tables = BlockSensor(clip, config), []
    times = np.arange(len(pictures)) / clip.fps if times is None else times
    for number, camera in enumerate(tracked(pictures, clip)):
        tables += sensor.push(Frame(number, times[number], pictures[number]), camera)
    return Blocks.join(tables + sensor.flush())
