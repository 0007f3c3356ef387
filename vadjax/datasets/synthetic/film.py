"""A script as a camera sees it: frames, and the truth that goes with them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Int, UInt8

from vadjax.datasets.dataset import Truth
from vadjax.datasets.synthetic import backdrop, view, world
from vadjax.datasets.synthetic.world import Actor, Script, value_at
from vadjax.metrics.truth import Masks, TrueRegions
from vadjax.video.frame import Frame
from vadjax.video.write import video_writer

# The sensor's noise: its standard deviation in grey levels, and how many patterns there are.
_NOISE, _NOISE_OFFSETS = 1.6, 1 << 16
# The light that a soft shadow lets through, with this many pixels to its half width and depth.
_SHADOW_UNIT = 10
_DOWN, _ACROSS = np.mgrid[-22:23, -15:16] / _SHADOW_UNIT
_SHADOW = np.dstack([255.5 - 61 * np.exp(-(_ACROSS**4) - _DOWN**2)] * 3).astype(np.uint8)
# Polygons are drawn in sixteenths of a pixel.
_SHIFT = 4


class _Camera(NamedTuple):
    """Takes a point of the view, as a complex number, to `origin + gain * point` in pixels."""

    origin: complex
    gain: float


@dataclass(frozen=True)
class Film:
    """`seconds` of a script. Another `fps` or `size` shows the same events."""

    script: Script
    seconds: float
    fps: float = 15.0
    size: tuple[int, int] = (480, 270)

    def __len__(self) -> int:
        return round(self.seconds * self.fps)

    def frames(self) -> Iterator[Frame]:
        script, (width, height) = self.script, self.size
        rng = np.random.default_rng((script.seed, 2))
        noise = rng.standard_normal(width * height * 3 + _NOISE_OFFSETS, np.float32)
        noise = np.rint(_NOISE * noise)
        brighter, darker = (np.maximum(part, 0).astype(np.uint8) for part in (noise, -noise))
        plaza, times = self._plaza(), np.arange(len(self)) / self.fps
        last, empty = None, plaza
        for number, clock in enumerate(world.crowd_clock(script.pace, times).tolist()):
            time = number / self.fps
            camera = self._camera(time)
            if camera != last:
                last, empty = camera, self._empty(plaza, camera)
            image = self._populated(empty.copy(), camera, time, clock)
            if (light := value_at(script.light, time)) != 1:
                cv2.convertScaleAbs(image, image, light)
            offset = rng.integers(_NOISE_OFFSETS)
            window = slice(offset, offset + image.size)
            cv2.add(image, brighter[window].reshape(image.shape), image)
            cv2.subtract(image, darker[window].reshape(image.shape), image)
            yield Frame(number, time, image)

    def write(self, path: Path) -> None:
        with video_writer(path, self.fps, self.size, quality=20) as append:
            for frame in self.frames():
                append(frame.image)

    def truth(self) -> Truth:
        """A frame is anomalous if any of an anomaly is in view. Masks include what others hide."""

        @cache
        def drawn() -> tuple[Masks, TrueRegions]:
            rows: list[tuple[int, ...]] = []
            masks = Masks.of(self._mask(number, rows) for number in range(len(self)))
            return masks, TrueRegions.of(rows)

        return Truth(len(self), masks=lambda: drawn()[0], regions=lambda: drawn()[1])

    def _mask(self, number: int, rows: list[tuple[int, ...]]) -> UInt8[np.ndarray, "height width"]:
        """One frame's mask. Its regions are added to `rows`."""
        time, mask = number / self.fps, np.zeros(self.size[::-1], np.uint8)
        for track, actor in world.cast(self.script, time):
            if actor.anomalous:
                own = np.zeros_like(mask)
                for polygon in _outline(actor, self._camera(time)):
                    cv2.fillConvexPoly(own, polygon, 1, cv2.LINE_8, _SHIFT)
                left, top, width, height = cv2.boundingRect(own)
                if width:
                    rows.append((track, number, left, top, left + width - 1, top + height - 1))
                mask |= own
        return mask

    def _camera(self, time: float) -> _Camera:
        script, (width, height) = self.script, self.size
        # Unrelated frequencies, so that the tremble never repeats.
        tremble = complex(
            math.sin(14.3 * time) + math.sin(33.1 * time + 1),
            math.sin(17.9 * time + 2) + math.sin(29.3 * time),
        )
        centre = complex((width - 1) / 2 - value_at(script.pan, time) * width, (height - 1) / 2)
        origin = centre + value_at(script.shake, time) * height * tremble
        return _Camera(origin, height * value_at(script.zoom, time))

    def _plaza(self) -> UInt8[np.ndarray, "height width 3"]:
        """The backdrop, shrunk ahead of time so that sampling it does not alias."""
        ratio = min(1.25 * self.size[1] / backdrop.PIXELS_PER_VIEW, 1)
        plaza = backdrop.backdrop(self.script.background)
        return cv2.resize(plaza, None, fx=ratio, fy=ratio, interpolation=cv2.INTER_AREA)

    def _empty(self, plaza: np.ndarray, camera: _Camera) -> UInt8[np.ndarray, "height width 3"]:
        height, width = plaza.shape[:2]
        gain = camera.gain * backdrop.HEIGHT / (backdrop.PIXELS_PER_VIEW * height)
        shift = camera.origin - gain * complex(width - 1, height - 1) / 2
        matrix = np.array([[gain, 0, shift.real], [0, gain, shift.imag]])
        return cv2.warpAffine(plaza, matrix, self.size, borderMode=cv2.BORDER_REFLECT)

    def _populated(
        self, image: np.ndarray, camera: _Camera, time: float, clock: float
    ) -> np.ndarray:
        def visible(x: float, depth: float) -> bool:
            foot, metre = _stand(x, depth, camera)
            return -1.5 * metre < foot.real < self.size[0] + 1.5 * metre

        actors = world.walkers(self.script, clock, visible)
        actors += [actor for _, actor in world.cast(self.script, time)]
        actors.sort(key=lambda actor: -actor.depth)
        for actor in actors:
            _cast_shadow(image, actor, camera)
        for actor in actors:
            for polygon, colour in zip(_outline(actor, camera), actor.figure.colours, strict=True):
                cv2.fillConvexPoly(image, polygon, colour, cv2.LINE_AA, _SHIFT)
        return image


def _stand(x: float, depth: float, camera: _Camera) -> tuple[complex, float]:
    """The pixel of a place on the ground, and the pixels to a metre there."""
    point = complex(x * view.scale(depth), view.ground_y(depth))
    return camera.origin + camera.gain * point, camera.gain * view.scale(depth)


def _outline(actor: Actor, camera: _Camera) -> Int[np.ndarray, "part corner 2"]:
    foot, metre = _stand(actor.x, actor.depth, camera)
    polygons = actor.figure.polygons
    facing = polygons.conj() if actor.heading > 0 else -polygons
    points = (facing * (metre * (1 << _SHIFT)) + foot * (1 << _SHIFT)).view(float)
    return points.astype(np.int32).reshape(*polygons.shape, 2)


def _cast_shadow(image: UInt8[np.ndarray, "height width 3"], actor: Actor, camera: _Camera) -> None:
    foot, metre = _stand(actor.x, actor.depth, camera)
    ahead = actor.figure.polygons.real
    back, front = float(ahead.min()), float(ahead.max())
    x, y = foot.real + metre * (actor.heading * (back + front) / 2 + 0.12), foot.imag - 0.02 * metre
    wide, deep = metre * (0.5 * (front - back) + 0.2), metre * (0.1 + 0.05 * (front - back))
    left, top = max(int(x - 1.5 * wide), 0), max(int(y - 2.2 * deep), 0)
    patch = image[top : max(int(y + 2.2 * deep) + 2, 0), left : max(int(x + 1.5 * wide) + 2, 0)]
    if patch.size:
        across, down = wide / _SHADOW_UNIT, deep / _SHADOW_UNIT
        matrix = [[across, 0, x - left - 1.5 * wide], [0, down, y - top - 2.2 * deep]]
        light = cv2.warpAffine(_SHADOW, np.array(matrix), patch.shape[1::-1], borderValue=[255] * 3)
        cv2.multiply(patch, light, patch, 1 / 255)
