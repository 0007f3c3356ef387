"""Frames from a camera or a network stream. No message here ever holds the URL."""

import logging
import re
import threading
import time
from collections.abc import Iterator

import av
import cv2
import numpy as np

from vadjax.core.clip import Area
from vadjax.core.errors import InputError
from vadjax.video import decode, pixels
from vadjax.video.clock import Clock
from vadjax.video.frame import Frame
from vadjax.video.levels import used_levels
from vadjax.video.stamps import USUAL_MAX_FPS

log = logging.getLogger(__name__)

SCHEMES = ("rtsp", "rtsps", "rtmp", "http", "https")
# If scoring falls this far behind the source, frames are skipped until it has caught up.
MAX_LAG_SECONDS = 5.0
_TIMEOUT_SECONDS = 8.0
_RETRY_SECONDS = 1.0

# A stamp, a picture, and whether the footage is cut before it.
_Stamped = tuple[float, np.ndarray, bool]


def is_live(source: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,2}|\w+://.*", source, re.DOTALL))


class Lost(Exception):
    """The source cannot be reached, or has stopped sending."""


class LiveSource:
    """Iterates over a source's frames through drops and reconnections, until `stop` is set.

    Attributes:
        name: What messages call it.
        fps: The source's own rate once a frame has come, or else the one given.
        clock: Gives the frames their times, and keeps notes of what it corrects.
        gave_up: Whether it ended because the source stayed away for `patience` seconds.
    """

    def __init__(
        self,
        source: str,
        name: str,
        fps: float,
        patience: float,
        ignore: tuple[Area, ...] = (),
        given: bool = False,
    ) -> None:
        """`fps` serves a source that states no rate or, if `given` by the user, has no stamps."""
        if "://" in source and source.partition("://")[0].lower() not in SCHEMES:
            raise InputError(f"{name}: a stream's URL starts with one of {', '.join(SCHEMES)}")
        self._source, self.name, self._patience = source, name, patience
        self.fps, self.gave_up, self.stop = fps, False, threading.Event()
        self._recorded = self._warned = False
        self._given = given
        self._epoch, self.clock = 0.0, Clock(fps, ignore, self._complain)

    def _complain(self, words: str) -> None:
        log.warning("%s %s", self.name, words)

    def wall_time(self, seconds: float) -> float:
        """The Unix time at which the frame with this timestamp came."""
        return self._epoch + seconds

    def __iter__(self) -> Iterator[Frame]:
        yield from self._connections()
        yield from self.clock.flush()

    def _connections(self) -> Iterator[Frame]:
        last, lost_at = None, None
        while not self.stop.is_set():
            try:
                for stamp, image, cut in self._on_time(last):
                    if last is None:
                        self.clock.period = 1 / self.fps
                    if lost_at is not None:
                        log.info("%s is back", self.name)
                    yield from self.clock.push(stamp, image, cut or lost_at is not None)
                    last, lost_at = stamp, None
                    if self.stop.is_set():
                        return
                if self._recorded:
                    return
                raise Lost("it ended")
            except Lost as cause:
                if last is None:
                    raise InputError(f"{self.name} cannot be opened: {cause}") from None
                yield from self.clock.flush()
                if lost_at is None:
                    lost_at = time.monotonic()
                    log.warning("%s was lost: %s", self.name, cause)
                # A recording would start again from its beginning.
                if self._recorded or time.monotonic() - lost_at >= self._patience:
                    self.gave_up = True
                    return
                self.stop.wait(_RETRY_SECONDS)

    def _on_time(self, last: float | None) -> Iterator[_Stamped]:
        """One connection's frames, on a rising clock that goes on from `last`."""
        shift, skipping, asked = None, False, time.monotonic()
        for stamp, image, cut in self._stream() if "://" in self._source else self._camera():
            now, period = time.time(), 1 / self.fps
            # Having waited for the frame shows that no backlog lies behind it.
            fresh = time.monotonic() - asked > period / 2
            if shift is None or (last is not None and stamp + shift <= last):
                resume = 0.0 if last is None else max(last + period, now - self._epoch)
                shift, fresh = resume - stamp, True
            last = stamp + shift
            lag = now - self._epoch - last
            if fresh or lag < 0:
                self._epoch, lag = now - last, 0.0
            skipping = not self._recorded and lag > (period if skipping else MAX_LAG_SECONDS)
            if not skipping:
                yield last, image, cut
            elif not self._warned:
                self._warned = True
                log.warning("%s comes faster than it can be scored; skipping frames", self.name)
            asked = time.monotonic()

    def _stream(self) -> Iterator[_Stamped]:
        scheme, _, rest = self._source.partition("://")
        url, options = f"{scheme.lower()}://{rest}", {"rtsp_transport": "tcp"}
        try:
            with decode.open_container(url, options, _TIMEOUT_SECONDS) as container:
                if not container.streams.video:
                    raise Lost("it has no video")
                stream, size, levels = container.streams.video[0], None, None
                if stream.codec_context is None:
                    raise Lost("it has a codec that FFmpeg cannot decode")
                self._recorded, rate = bool(container.duration), decode.stated_rate(stream)
                believed = decode.has_clock(container) or not self._given
                if rate and rate <= USUAL_MAX_FPS and believed:
                    self.fps = rate
                elif rate is None and believed:
                    self._complain(decode.NO_RATE.format(self.fps))
                for stamp, frame, cut in decode.timed_frames(container, self.fps, self._complain):
                    if size is None:
                        size = pixels.shown_size(stream, frame)
                        if pixels.is_deep(frame):
                            levels = used_levels([pixels.deep_picture(frame)])
                    yield stamp, pixels.upright(frame, size, levels), cut
        except av.FFmpegError as error:
            raise Lost(error.strerror) from None

    def _camera(self) -> Iterator[_Stamped]:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        camera = cv2.VideoCapture(int(self._source))
        try:
            rate = camera.get(cv2.CAP_PROP_FPS)
            self.fps = rate if rate > 0 else self.fps
            while (image := camera.read()[1]) is not None:
                # The driver's clock stays true while frames wait in its buffer.
                stamp = camera.get(cv2.CAP_PROP_POS_MSEC) / 1000
                yield stamp if stamp > 0 else time.monotonic(), image, False
            raise Lost(f"camera {self._source} gives no picture")
        finally:
            camera.release()
