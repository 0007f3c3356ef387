"""Frames in, chunks of `Footage` out: it runs the sensors and lines up what they return."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from vadjax.clip import Clip
from vadjax.footage import Footage, Measured, Sensor
from vadjax.motion.ego import CameraTracker
from vadjax.motion.table import Blocks
from vadjax.tracks.table import Tracks
from vadjax.video.frame import Frame

_BATCH_FRAMES = 64
_BATCH_PIXELS = 20_000_000


def batches(frames: Iterable[Frame], size: tuple[int, int]) -> Iterator[list[Frame]]:
    """Enough frames at a time to spread each call's cost, in bounded memory."""
    count, rest = min(_BATCH_FRAMES, _BATCH_PIXELS // (size[0] * size[1]) + 1), iter(frames)
    while batch := list(itertools.islice(rest, count)):
        yield batch


class Observer:
    """Frames must be numbered from 0 without gaps. A returned chunk may be empty."""

    def __init__(
        self, clip: Clip, tracks: Sensor[Tracks] | None, blocks: Sensor[Blocks] | None
    ) -> None:
        self._clip, self._camera = clip, CameraTracker(clip)
        self._track_sensor, self._block_sensor = tracks, blocks
        self._start = 0
        self._times: list[float] = []
        self._moves: list[np.ndarray] = []
        self._tracks: list[Tracks] = []
        self._blocks: list[Blocks] = []

    def push(self, frames: Sequence[Frame]) -> Footage:
        moves = [self._camera.push(frame.image) for frame in frames]

        def sense(sensor: Sensor[Measured] | None) -> list[Measured]:
            pairs = zip(frames, moves, strict=True)
            return [table for pair in pairs for table in sensor.push(*pair)] if sensor else []

        # Optical flow frees the interpreter, so tracking runs beside it.
        with ThreadPoolExecutor(1) as pool:
            blocks = pool.submit(lambda: sense(self._block_sensor))
            self._tracks += sense(self._track_sensor)
            self._blocks += blocks.result()
        self._times += [frame.time for frame in frames]
        self._moves += moves
        return self._ready()

    def flush(self) -> Footage:
        self._tracks += self._track_sensor.flush() if self._track_sensor else []
        self._blocks += self._block_sensor.flush() if self._block_sensor else []
        return self._ready()

    def _ready(self) -> Footage:
        count = min(
            len(self._tracks if self._track_sensor else self._times),
            len(self._blocks if self._block_sensor else self._times),
        )
        chunk = Footage(
            self._clip,
            self._start,
            np.array(self._times[:count], float),
            np.array(self._moves[:count], np.float32).reshape(count, 2, 3),
            Tracks.join(self._tracks[:count]) if self._track_sensor and count else None,
            Blocks.join(self._blocks[:count]) if self._block_sensor and count else None,
        )
        self._start += count
        for waiting in (self._times, self._moves, self._tracks, self._blocks):
            del waiting[:count]
        return chunk
