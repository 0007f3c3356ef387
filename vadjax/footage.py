"""What methods see of a clip: measurements, and no pixels."""

from dataclasses import dataclass, replace
from typing import Literal, Protocol, TypeVar

import numpy as np
from jaxtyping import Float

from vadjax.clip import Clip
from vadjax.motion.table import Blocks
from vadjax.tracks.table import Tracks
from vadjax.video.frame import Frame
from vadjax.video.sizes import Size

Input = Literal["boxes", "outlines", "blocks"]
ALL_INPUTS: frozenset[Input] = frozenset({"boxes", "outlines", "blocks"})
Measured = TypeVar("Measured", Tracks, Blocks)

# No sensor holds a frame back for longer than this.
SENSOR_DELAY_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Footage:
    """Consecutive frames of a clip: all of it, a stretch of it, or one chunk of a stream.

    Frame numbers in `tracks` and `blocks` count from the clip's start, not from `start`.

    Attributes:
        start: The number of the first frame.
        time: Each frame's timestamp in seconds.
        camera: The affine map from the previous frame's pixels to this one's. It is exactly the
            identity where the camera stands still, or its motion is unknown.
        damage: What is wrong with the video, in words that follow its name.
    """

    clip: Clip
    start: int
    time: Float[np.ndarray, " frame"]
    camera: Float[np.ndarray, "frame 2 3"]
    tracks: Tracks | None = None
    blocks: Blocks | None = None
    damage: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.time)

    @property
    def scene(self) -> str:
        return self.clip.scene

    @property
    def stop(self) -> int:
        return self.start + len(self)

    def between(self, start: int, stop: int) -> "Footage":
        """A view of frames `start` to `stop - 1`."""
        window = slice(start - self.start, stop - self.start)
        return replace(
            self,
            start=start,
            time=self.time[window],
            camera=self.camera[window],
            tracks=None if self.tracks is None else self.tracks.between(start, stop),
            blocks=None if self.blocks is None else self.blocks.between(start, stop),
        )


class Sensor(Protocol[Measured]):
    """Turns the frames of one clip into tracks or blocks, in constant memory.

    It returns one table for each frame, in order, at most `SENSOR_DELAY_SECONDS` late.

    Attributes:
        picture: The size of the frames that it needs. It takes larger ones too, and its results
            are in the clip's own pixels either way.
    """

    picture: Size

    def push(self, frame: Frame, camera: Float[np.ndarray, "2 3"]) -> list[Measured]: ...

    def flush(self) -> list[Measured]:
        """Ends the clip, and returns the tables still owed."""
        ...
