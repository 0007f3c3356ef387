"""Frames from video files and folders of pictures, one at a time."""

import functools
import itertools
import logging
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from jaxtyping import UInt8
from natsort import natsorted, ns

from vadjax.clip import Clip
from vadjax.errors import InputError, some
from vadjax.threads import ahead
from vadjax.video.decode import (
    Complaint,
    Timed,
    has_clock,
    open_container,
    stated_rate,
    timed_frames,
    upright,
)
from vadjax.video.frame import Frame
from vadjax.video.sizes import Size, checked_size, resized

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
# A header that states more gives its clock's resolution, as browsers' and ASF recordings do.
USUAL_MAX_FPS = 240
_SAMPLED_PACKETS = 100
_DECODED_AHEAD = 8
_SEEK_MARGIN_SECONDS = 10.0

Frames = Generator[Frame, None, None]
_Pictures = Generator[tuple[float, np.ndarray], None, None]


class VideoInfo(NamedTuple):
    """`fps` is None where there is no clock. `frames` is the header's claim, and may be wrong."""

    size: Size
    fps: float | None
    frames: int | None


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
    return VideoInfo(checked_size(_first_picture(source, paths), str(source)), None, len(paths))


def file_version(path: Path) -> tuple[int, ...]:
    """Changes whenever the file's content does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


@functools.lru_cache(maxsize=4096)
def _probe_file(path: Path, version: tuple[int, ...]) -> VideoInfo:
    with _open(path) as container:
        stream = container.streams.video[0]
        fps = stated_rate(stream)
        fps = fps if fps <= USUAL_MAX_FPS else _measured_rate(path) or fps
        first = next(timed_frames(container, fps, lambda _: None), None)
        if first is None:
            raise InputError(f"{path} is not a video: none of its frames decodes")
        frames = stream.frames or round((container.duration or 0) / av.time_base * fps)
        size = checked_size(upright(first[1]), str(path))
        return VideoInfo(size, fps if has_clock(container) else None, frames or None)


def _measured_rate(path: Path) -> float | None:
    stamps = set()
    with _open(path) as container, suppress(av.FFmpegError):
        for packet in itertools.islice(container.demux(video=0), _SAMPLED_PACKETS):
            if packet.pts is not None and packet.time_base:
                stamps.add(float(packet.pts * packet.time_base))
    return 1 / float(np.median(np.diff(sorted(stamps)))) if len(stamps) > 1 else None


def checked_rate(fps: float, name: str) -> float:
    if not 0 < fps <= MAX_FPS:
        raise InputError(f"{name} is {fps:g}; it must be above 0 and at most {MAX_FPS} a second")
    return fps


def expected_frames(clip: Clip) -> int:
    """The clip's length as far as can be told without decoding it, or 0."""
    stop = clip.stop or clip.frames or (probe(clip.video).frames if clip.video else 0)
    return max((stop or 0) - clip.start, 0)


def read_frames(clip: Clip, size: Size | None = None, complain: Complaint | None = None) -> Frames:
    """The clip's frames at `size`, or else its own. A damaged one repeats its neighbour.

    Damage is logged, unless `complain` takes it.
    """
    assert clip.video is not None
    read = _folder_frames if clip.video.is_dir() else _file_frames
    complain = complain or functools.partial(warn_of_damage, clip)
    origin = 0.0
    with closing(read(clip.video, clip, size or clip.size, complain)) as images:
        for number, (time, image) in enumerate(images):
            origin = origin if number else time
            yield Frame(number, time - origin, image)


def warn_of_damage(clip: Clip, damage: str) -> None:
    log.warning("%s %s", clip.video, damage)


def read_picture(path: Path, mode: int = cv2.IMREAD_COLOR) -> np.ndarray | None:
    """None if it is damaged. `cv2.imread` fails on some names that are not ASCII."""
    data = np.fromfile(path, np.uint8)
    return cv2.imdecode(data, mode) if data.size else None


def _first_picture(folder: Path, paths: list[Path]) -> UInt8[np.ndarray, "height width 3"]:
    image = next((image for image in map(read_picture, paths) if image is not None), None)
    if image is None:
        raise InputError(f"{folder} holds no pictures that can be read")
    return image


def _folder_frames(folder: Path, clip: Clip, size: Size, complain: Complaint) -> _Pictures:
    paths = pictures(folder)[clip.start : clip.stop]
    previous, damaged = None, []
    with closing(ahead(((path, read_picture(path)) for path in paths), _DECODED_AHEAD)) as images:
        for number, (path, image) in enumerate(images):
            if image is None:
                damaged.append(path.name)
                image = _first_picture(folder, paths) if previous is None else previous
            yield number / clip.fps, resized(image, size)
            previous = image
    if damaged:
        complain(f"has {len(damaged)} damaged frame{'s' * (len(damaged) > 1)}: {some(damaged)}")


def _open(path: Path) -> av.container.InputContainer:
    try:
        # The absolute path keeps a name with a colon from being read as a protocol.
        # With sortdts an AVI is read by its index, so that a damaged chunk keeps its place.
        container = open_container(str(path.absolute()), {"fflags": "+sortdts"})
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a video that can be read: {error.strerror}") from None
    # FFmpeg would render a text file as a film of a terminal.
    if not container.streams.video or container.format.name == "tty":
        container.close()
        raise InputError(f"{path} is not a video")
    return container


def _file_frames(path: Path, clip: Clip, size: Size, complain: Complaint) -> _Pictures:
    """FFmpeg's own frame threads are not used: with them, damage decodes differently each time."""
    with closing(ahead(_decoded(path, clip, complain), _DECODED_AHEAD)) as frames:
        for time, frame in frames:
            yield time, upright(frame, size)


def _decoded(path: Path, clip: Clip, complain: Complaint) -> Generator[Timed, None, None]:
    with _open(path) as container, closing(timed_frames(container, clip.fps, complain)) as every:
        timed: Iterator[Timed] = every
        if clip.seek:
            target = clip.seek + (container.start_time or 0) / av.time_base
            # Some formats land on the key frame after the time asked for.
            container.seek(round(max(target - _SEEK_MARGIN_SECONDS, 0) * av.time_base))
            timed = itertools.dropwhile(lambda item: item[0] < target, timed)
        for number, (time, frame) in enumerate(itertools.islice(timed, clip.start, clip.stop)):
            yield time if has_clock(container) else number / clip.fps, frame
