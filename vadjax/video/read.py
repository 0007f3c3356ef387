"""Frames from video files and folders of pictures, one at a time."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from jaxtyping import UInt8
from natsort import natsorted, ns

from vadjax.clip import Clip
from vadjax.errors import InputError
from vadjax.video.decode import frame_rate, timed_frames, upright
from vadjax.video.frame import Frame

log = logging.getLogger(__name__)

PICTURE_SUFFIXES = frozenset(
    {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"}
    | {".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"}
)
MIN_SIDE = 16
MAX_SIDE = 8192
_SEEK_MARGIN_SECONDS = 10.0


class VideoInfo(NamedTuple):
    """`fps` is None for a folder. `frames` is the header's claim: use it for progress alone."""

    size: tuple[int, int]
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
    if source.is_dir():
        paths = pictures(source)
        image, fps, frames = _first_picture(source, paths), None, len(paths)
    else:
        with _open(source) as container:
            stream = container.streams.video[0]
            first = next(timed_frames(container, str(source)), None)
            if first is None:
                raise InputError(f"{source} is not a video: none of its frames decodes")
            image, fps = upright(first[1]), frame_rate(stream)
            frames = stream.frames or round((container.duration or 0) / av.time_base * fps)
    return VideoInfo(checked_size(image, str(source)), fps, frames or None)


def expected_frames(clip: Clip) -> int:
    """The clip's length as far as can be told without decoding it, or 0."""
    stop = clip.stop or clip.frames or (probe(clip.video).frames if clip.video else 0)
    return max((stop or 0) - clip.start, 0)


def checked_size(image: UInt8[np.ndarray, "height width 3"], name: str) -> tuple[int, int]:
    height, width = image.shape[:2]
    if min(width, height) < MIN_SIDE or max(width, height) > MAX_SIDE:
        raise InputError(
            f"{name} is {width}x{height}; each side must be {MIN_SIDE} to {MAX_SIDE} pixels"
        )
    return width, height


def read_frames(clip: Clip) -> Iterator[Frame]:
    """The clip's frames at `clip.size`. A damaged one is reported, and repeats its neighbour."""
    assert clip.video is not None
    read = _folder_frames if clip.video.is_dir() else _file_frames
    origin = 0.0
    for number, (time, image) in enumerate(read(clip.video, clip)):
        origin = origin if number else time
        yield Frame(number, time - origin, resized(image, clip.size))


def resized(
    image: UInt8[np.ndarray, "height width 3"], size: tuple[int, int]
) -> UInt8[np.ndarray, "new_height new_width 3"]:
    if image.shape[1::-1] == size:
        return image
    shrinks = image.shape[1] > size[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def _read_picture(path: Path) -> UInt8[np.ndarray, "height width 3"] | None:
    data = np.fromfile(path, np.uint8)
    return cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None


def _first_picture(folder: Path, paths: list[Path]) -> UInt8[np.ndarray, "height width 3"]:
    image = next((image for image in map(_read_picture, paths) if image is not None), None)
    if image is None:
        raise InputError(f"{folder} holds no pictures that can be read")
    return image


def _folder_frames(folder: Path, clip: Clip) -> Iterator[tuple[float, np.ndarray]]:
    paths = pictures(folder)[clip.start : clip.stop]
    previous = None
    for number, path in enumerate(paths):
        image = _read_picture(path)
        if image is None:
            log.warning("%s is damaged; its neighbour stands in for it", path)
            image = _first_picture(folder, paths) if previous is None else previous
        yield number / clip.fps, image
        previous = image


def _open(path: Path) -> av.container.InputContainer:
    try:
        # The absolute path keeps a name with a colon from being read as a protocol.
        container = av.open(str(path.absolute()), metadata_errors="ignore")
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a video that can be read: {error.strerror}") from None
    # FFmpeg would render a text file as a film of a terminal.
    if not container.streams.video or container.format.name == "tty":
        container.close()
        raise InputError(f"{path} is not a video")
    return container


def _file_frames(path: Path, clip: Clip) -> Iterator[tuple[float, np.ndarray]]:
    with _open(path) as container:
        timed = timed_frames(container, str(path))
        if clip.seek:
            target = clip.seek + (container.start_time or 0) / av.time_base
            # Some formats land on the key frame after the time asked for.
            container.seek(round(max(target - _SEEK_MARGIN_SECONDS, 0) * av.time_base))
            timed = itertools.dropwhile(lambda item: item[0] < target, timed)
        for time, frame in itertools.islice(timed, clip.start, clip.stop):
            yield time, upright(frame)
