"""What is known of a piece of footage before it is decoded."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

DEFAULT_SCENE = "default"

# x_min, y_min, x_max, y_max, as shares of the frame's width and height.
Area = tuple[float, float, float, float]


@dataclass(frozen=True)
class Clip:
    """One unbroken recording from one camera.

    Attributes:
        size: Width and height in pixels, as displayed.
        video: A video file or a folder of frames; None where only tracks exist.
        tracks: A MOT or MOTS file that stands in for detection.
        start: The first frame of `video` that belongs to the clip; it is the clip's frame 0.
        stop: The frame of `video` after the clip's last, or None for its end.
        seek: Seconds of a video file to jump over before `start` is counted.
        frames: The length, for a clip that has no video to tell it.
        ignore: Areas that no cue may look at, such as a burnt-in clock.
        original: The clip as it was recorded, if this one is measured in even steps.
    """

    name: str
    fps: float
    size: tuple[int, int]
    scene: str = DEFAULT_SCENE
    video: Path | None = None
    tracks: Path | None = None
    start: int = 0
    stop: int | None = None
    seek: float = 0.0
    frames: int | None = None
    ignore: tuple[Area, ...] = ()
    original: "Clip | None" = None

    @property
    def source(self) -> "Clip":
        return self.original or self


class _InScene(Protocol):
    @property
    def scene(self) -> str: ...


InScene = TypeVar("InScene", bound=_InScene)


def by_scene(parts: Iterable[InScene]) -> dict[str, list[InScene]]:
    scenes = defaultdict(list)
    for part in parts:
        scenes[part.scene].append(part)
    return dict(scenes)
