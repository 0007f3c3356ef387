"""Frames from video files and folders of pictures, one at a time."""

import functools
import itertools
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

import av
import cv2
import numpy as np
from jaxtyping import UInt8
from natsort import natsorted, ns

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError, some
from vadjax.core.threads import ahead
from vadjax.video.clock import Clock, Complaint
from vadjax.video.decode import NO_RATE, Timed, has_clock, timed_frames
from vadjax.video.frame import Frame
from vadjax.video.header import file_levels, file_rate, open_file
from vadjax.video.levels import SAMPLED_PICTURES, Levels, stretched, used_levels
from vadjax.video.pixels import Converter, brightness, is_deep, shown_size, upright
from vadjax.video.sizes import Size, check_size, checked_size, resized

log = logging.getLogger(__name__)

PICTURE_SUFFIXES = frozenset(
    {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"}
    | {".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"}
    | {".264", ".265", ".3g2", ".f4v", ".m2v", ".mxf", ".qt", ".vob", ".y4m"}
)
MAX_FPS = 1000
_DECODED_AHEAD = 8
_MOST_IN_BATCH, _DECODED_PIXELS = 256, 1_000_000
_SEEK_MARGIN_SECONDS = 10.0
_DEEP = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR

Frames = Generator[Frame, None, None]
Item = TypeVar("Item")


class _Picture(NamedTuple):
    """`glance` is all that the clock needs, and `image` makes the whole when called."""

    stamp: float
    glance: np.ndarray
    cut: bool
    contrast: float
    image: Callable[[], np.ndarray]
    smeared: bool = False


_Pictures = Generator[_Picture, None, None]


class VideoInfo(NamedTuple):
    """`fps` is None where none is stated. `frames` is the header's claim, and may be wrong.

    Attributes:
        size: As it is shown, and `stored` before pixels that are not square are widened.
        stamped: Whether its frames have timestamps.
        levels: The range that a 16-bit video uses, if that is a small part of the whole.
    """

    size: Size
    fps: float | None
    frames: int | None
    stored: Size
    stamped: bool = False
    levels: Levels | None = None


def visible(folder: Path) -> list[Path]:
    """A folder's entries in natural order, less hidden files and archivers' leftovers."""
    entries = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    return natsorted(entries, key=lambda path: (path.stem, path.suffix), alg=ns.IGNORECASE)


def pictures(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.suffix.lower() in PICTURE_SUFFIXES]


def probe(source: Path) -> VideoInfo:
    """Decodes the first frame, so that a file which is no video is refused here."""
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if not source.is_dir():
        return _probe_file(source, file_version(source))
    paths = pictures(source)
    size = checked_size(_first_picture(source, paths, _folder_levels(paths)), str(source))
    return VideoInfo(size, None, len(paths), size)


def file_version(path: Path) -> tuple[int, ...]:
    """Changes whenever the file's content does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


@functools.lru_cache(maxsize=4096)
def _probe_file(path: Path, version: tuple[int, ...]) -> VideoInfo:
    fps = file_rate(path)
    with open_file(path) as container:
        stream, stamped = container.streams.video[0], has_clock(container)
        first = next(timed_frames(container, fps or 1, lambda _: None), None)
        if first is None:
            raise InputError(f"{path} is not a video: none of its frames decodes")
        frames = stream.frames or round((container.duration or 0) / av.time_base * (fps or 0))
        stored = checked_size(upright(first.frame), str(path))
        size = check_size(shown_size(stream, first.frame), str(path))
        levels = file_levels(path) if is_deep(first.frame) else None
        return VideoInfo(size, fps, frames or None, stored, stamped, levels)


def checked_rate(fps: float, name: str) -> float:
    if not 0 < fps <= MAX_FPS:
        raise InputError(f"{name} is {fps:g}; it must be above 0 and at most {MAX_FPS} a second")
    return fps


def expected_frames(clip: Clip) -> int:
    """The clip's length as far as can be told without decoding it, or 0."""
    stop = clip.stop or clip.frames or (probe(clip.video).frames if clip.video else 0)
    return max((stop or 0) - clip.start, 0)


def read_frames(
    clip: Clip,
    size: Size | None = None,
    complain: Complaint | None = None,
    wanted: Callable[[Frame], object] | None = None,
) -> Frames:
    """The clip's frames at `size`, or else its own, each at the time when it was taken.

    A damaged one repeats its neighbour. What is wrong is logged, unless `complain` takes it.
    A frame that is not `wanted`, by its time and flags, is spared a picture: it has the last one.
    """
    assert clip.video is not None
    read = _folder_frames if clip.video.is_dir() else _file_frames
    complain = complain or functools.partial(warn_of_damage, clip)
    clock, origin = Clock(clip.fps, clip.ignore), 0.0
    waiting: deque[Callable[[], np.ndarray]] = deque()

    def timed(images: _Pictures) -> Iterator[Frame]:
        for stamp, glance, cut, contrast, make, smeared in images:
            waiting.append(make)
            yield from clock.push(stamp, glance, cut, contrast, smeared)
        yield from clock.flush()

    with closing(read(clip.video, clip, size or clip.size, complain)) as images:
        for frame in timed(images):
            origin, make = origin if frame.number else frame.time, waiting.popleft()
            frame = frame._replace(time=frame.time - origin)
            if not wanted or wanted(frame) or not frame.number:
                image = make()
            yield frame._replace(image=image)
    for note in clock.notes:
        complain(note)


def batches(items: Iterable[Item], size: Size, pixels: int) -> Generator[list[Item], None, None]:
    """Frames of `size`, about so many pixels at a time, which spreads the cost of each call."""
    count, rest = min(_MOST_IN_BATCH, pixels // (size[0] * size[1]) + 1), iter(items)
    while batch := list(itertools.islice(rest, count)):
        yield batch


def warn_of_damage(clip: Clip, damage: str) -> None:
    log.warning("%s %s", clip.video, damage)


def read_picture(path: Path, mode: int = cv2.IMREAD_COLOR) -> np.ndarray | None:
    """None if it is damaged. `cv2.imread` fails on some names that are not ASCII."""
    data = np.fromfile(path, np.uint8)
    return cv2.imdecode(data, mode) if data.size else None


def _first_picture(
    folder: Path, paths: list[Path], levels: Levels | None
) -> UInt8[np.ndarray, "height width 3"]:
    image = next((image for path in paths if (image := _shown(path, levels)) is not None), None)
    if image is None:
        raise InputError(f"{folder} holds no pictures that can be read")
    return image


def _folder_levels(paths: list[Path]) -> Levels | None:
    """The range that the pictures use, if they have more than 8 bits."""
    spread = paths[:: -(-len(paths) // SAMPLED_PICTURES) or 1]
    samples = (image for path in spread if (image := read_picture(path, _DEEP)) is not None)
    first = next(samples, None)
    if first is None or first.dtype == np.uint8:
        return None
    return used_levels(itertools.chain([first], samples))


def _shown(path: Path, levels: Levels | None) -> UInt8[np.ndarray, "height width 3"] | None:
    image = read_picture(path, _DEEP if levels else cv2.IMREAD_COLOR)
    return stretched(image, levels) if levels and image is not None else image


def _folder_frames(folder: Path, clip: Clip, size: Size, complain: Complaint) -> _Pictures:
    levels = _folder_levels(every := pictures(folder))
    paths, previous, damaged = every[clip.start : clip.stop], None, []
    with closing(ahead(((path, _shown(path, levels)) for path in paths), _DECODED_AHEAD)) as images:
        for number, (path, image) in enumerate(images):
            if image is None:
                damaged.append(path.name)
                image = _first_picture(folder, paths, levels) if previous is None else previous
            shown = resized(image, size)
            yield _Picture(
                number / clip.fps, shown, False, 1.0, functools.partial(np.asarray, shown)
            )
            previous = image
    if damaged:
        complain(f"has {len(damaged)} damaged frame{'s' * (len(damaged) > 1)}: {some(damaged)}")


def _file_frames(path: Path, clip: Clip, size: Size, complain: Complaint) -> _Pictures:
    """FFmpeg's own frame threads are not used: with them, damage decodes differently each time."""
    info = probe(path)
    if info.fps is None:
        complain(NO_RATE.format(clip.fps))
    converter = Converter()
    with (
        closing(_decoded(path, clip, complain)) as decoded,
        closing(ahead(batches(decoded, info.stored, _DECODED_PIXELS), 2)) as frames,
    ):
        for stamp, frame, cut, smeared in itertools.chain.from_iterable(frames):
            image = functools.partial(upright, frame, size, info.levels, converter)
            if stored := brightness(frame):
                yield _Picture(stamp, stored[0], cut, stored[1], image, smeared)
            else:
                yield _Picture(
                    stamp, shown := image(), cut, 1.0, functools.partial(np.asarray, shown), smeared
                )


def _decoded(path: Path, clip: Clip, complain: Complaint) -> Generator[Timed, None, None]:
    with (
        open_file(path) as container,
        closing(timed_frames(container, clip.fps, complain)) as every,
    ):
        timed: Iterator[Timed] = every
        if clip.seek:
            target = clip.seek + (container.start_time or 0) / av.time_base
            # Some formats land on the key frame after the time asked for.
            container.seek(round(max(target - _SEEK_MARGIN_SECONDS, 0) * av.time_base))
            timed = itertools.dropwhile(lambda item: item.stamp < target, timed)
        yield from itertools.islice(timed, clip.start, clip.stop)
