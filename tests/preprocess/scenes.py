"""Small drawn scenes whose boxes are known exactly."""

from dataclasses import dataclass

import cv2
import numpy as np

from vadjax.config import default_config
from vadjax.core.clip import Clip
from vadjax.core.tracks import Tracks
from vadjax.preprocess import track_sensor
from vadjax.sensors.camera import CameraTracker
from vadjax.tracks.boxes import iou
from vadjax.video.frame import Frame
from vadjax.video.write import video_writer

SIZE, FPS = (240, 160), 10.0


def texture(seed, width, height, mean, contrast):
    noise = np.random.default_rng(seed).normal(size=(height, width, 1)).astype(np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), 1.5)[..., None]
    return np.clip(mean + contrast * smooth / smooth.std(), 0, 255)


@dataclass
class Walker:
    """`x` gives the left edge for a frame number. The default size is that of Ped2's people."""

    x: object
    y: int = 60
    size: tuple = (15, 35)
    colour: tuple = (40, 50, 110)
    contrast: float = 15
    shadow: int = 0

    def box(self, frame):
        left = round(self.x(frame))
        return np.array([left, self.y, left + self.size[0], self.y + self.size[1]], float)


def film(walkers, frames, light=lambda _: 1, pan=lambda _: 0, place=lambda _: 0, grey=False):
    width, height = SIZE
    rng = np.random.default_rng(1)
    grounds = [texture(seed, width + 200, height, mean, 12) for seed, mean in [(0, 160), (9, 110)]]
    for frame in range(frames):
        image = np.repeat(grounds[place(frame)], 3, axis=2) * (1, 0.95, 0.9)
        for number, walker in enumerate(walkers):
            left, top, right, bottom = walker.box(frame).astype(int) + np.array([100, 0] * 2)
            if left >= 0 and right <= width + 200:
                image[bottom - 8 : bottom, right : right + walker.shadow] *= 0.65
                look = texture(number + 1, *walker.size, np.array(walker.colour), walker.contrast)
                image[top:bottom, left:right] = look
        image = image[:, 100 + pan(frame) :][:, :width] * light(frame)
        image = image + rng.standard_normal((height, width, 1), np.float32)
        image = np.repeat(image.mean(axis=2, keepdims=True), 3, axis=2) if grey else image
        yield np.clip(image, 0, 255).astype(np.uint8)


def sensed(images, clip=None):
    clip = clip or Clip("scene", FPS, SIZE)
    sensor, camera, tables = track_sensor(clip, default_config()), CameraTracker(clip), []
    for number, image in enumerate(images):
        tables += sensor.push(Frame(number, number / clip.fps, image), camera.push(image))
    return Tracks.join(tables + sensor.flush())


def following(tracks, box_at, frames, least=0.5):
    """The track that covers a box in each frame, or 0."""
    found = []
    for frame in frames:
        rows = tracks.between(frame, frame + 1)
        overlap = iou(box_at(frame)[None], rows.box)[0]
        found.append(int(rows.track[overlap.argmax()]) if overlap.max(initial=0) >= least else 0)
    return found


def recorded(path, images, **facts):
    with video_writer(path, FPS, SIZE, quality=12) as write:
        for image in images:
            write(image)
    return Clip(path.stem, FPS, SIZE, video=path, **facts)


def configured(folder, **settings):
    config = default_config()
    config.extract.update(dir=str(folder), **settings)
    return config
