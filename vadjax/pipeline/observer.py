"""Frames in, chunks of `Footage` out: it runs the sensors and lines up what they return."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from vadjax.clip import Clip
from vadjax.footage import Footage, Sensor
from vadjax.motion.ego import CameraTracker
from vadjax.motion.table import Blocks
from vadjax.tracks.table import Tracks
from vadjax.video.frame import Frame
from vadjax.video.sizes import reduced_size

_BATCH_FRAMES = 32
_BATCH_PIXELS = 20_000_000


def batches(frames: Iterable[Frame], size: tuple[int, int]) -> Iterator[list[Frame]]:
    """Enough frames at a time to spread each call's cost, in bounded memory."""
    count, rest = min(_BATCH_FRAMES, _BATCH_PIXELS // (size[0] * size[1]) + 1), iter(frames)
    while batch := list(itertools.islice(rest, count)):
        yield batch


class Observer:
    """Frames must be numbered from 0 without gaps. A returned chunk may be empty.

    Attributes:
        picture: The size of the frames that its sensors need.
    """

    def __init__(
        self, clip: Clip, tracks: Sensor[Tracks] | None, blocks: Sensor[Blocks] | None
    ) -> None:
        self._clip, self._camera = clip, CameraTracker(clip)
        self._track_sensor, self._block_sensor = tracks, blocks
        wanted = [sensor.picture for sensor in (tracks, blocks) if sensor]
        self.picture = max(wanted, default=reduced_size(clip.size))
        self._start = 0
        self._times: list[float] = []
        self._moves: list[np.ndarray] = []
        self._tracks: list[Tracks] = []
        self._blocks: list[Blocks] = []
        self._worker = ThreadPoolExecutor(1)
        self._measuring: deque[Future[list[Blocks]]] = deque()

    def push(self, frames: Sequence[Frame]) -> Footage:
        for frame in frames:
            move = self._camera.push(frame.image)
            self._times.append(frame.time)
            self._moves.append(move)
            if self._block_sensor:
                self._measuring.append(self._worker.submit(self._block_sensor.push, frame, move))
            if self._track_sensor:
                self._tracks += self._track_sensor.push(frame, move)
        # Tracks come some frames late, so those frames' blocks can be made while the caller works.
        while self._measuring and not (
            self._track_sensor and len(self._blocks) >= len(self._tracks)
        ):
            self._blocks += self._measuring.popleft().result()
        return self._ready()

    def flush(self) -> Footage:
        self._tracks += self._track_sensor.flush() if self._track_sensor else []
        while self._measuring:
            self._blocks += self._measuring.popleft().result()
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
