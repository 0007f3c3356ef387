"""One connection to a camera or a stream. No message here ever holds the URL.

A thread of its own reads, so that each packet's arrival is known and a stall is noticed.
"""

import errno
import math
import queue
import socket
import ssl
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import av
import cv2
import numpy as np

from vadjax.video import decode, pixels
from vadjax.video.clock import Complaint
from vadjax.video.levels import used_levels
from vadjax.video.sizes import Size, reduced_size, resized
from vadjax.video.stamps import USUAL_MAX_FPS, mean_period, sustained_period
from vadjax.video.tape import Tape

# A source that sends no video for this long is lost. Its first picture may take longer.
STALL_SECONDS, OPEN_SECONDS = 8.0, 30.0
# A frame that has waited this long to be scored is skipped, with all that wait behind it.
MAX_LAG_SECONDS = 5.0
# HLS comes in segments, so it may pause, and then wait, this much longer.
SEGMENT_SECONDS = 30.0
ANY_CERTIFICATE = "any"
_RATE_SECONDS, _AGREEMENT = 1.5, 0.02
_BACKLOG, _POLL_SECONDS, _KEY_SECONDS = 512, 0.1, 10.0

# A stamp, a picture, whether the footage is cut before it, and whether damage has smeared it.
Stamped = tuple[float, np.ndarray, bool, bool]


class Lost(Exception):
    """The source cannot be reached, or has stopped sending."""


class Ended(Lost):
    """The source has closed the connection in good order."""


class Refused(Lost):
    """Nothing will change until its user does something."""


class Address(NamedTuple):
    """`fps` serves a source whose rate cannot be told or, if `given`, that has no stamps."""

    url: str
    fps: float
    given: bool = False
    certificate: str | None = None


class Connection:
    """It starts to read when it is made.

    Attributes:
        size: The source's own, and `picture` that of the pictures that it gives, which may be set.
        arrival: When the latest picture came, by `time.monotonic`.
        skipped: How many frames were left out because they were not taken in time.
        recording: Whether it is a file on a web server. Then it waits for its reader.
        complete: Whether it stated a length, and has sent all of that.
    """

    size: Size
    picture: Size

    def __init__(self, address: Address, stop: threading.Event, complain: Complaint) -> None:
        self._address, self._stop, self._complain = address, stop, complain
        self.fps, self.tape = address.fps, Tape("mjpeg")
        self.arrival, self.skipped, self.recording, self.complete = 0.0, 0, False, False
        self._slack = 0.0
        self._backlog: queue.Queue[tuple[float, Any]] = queue.Queue(_BACKLOG)
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="reader", daemon=True).start()

    def pictures(self, slow: Callable[[], object]) -> Generator[Stamped, None, None]:
        """Ends by raising `Lost`. It calls `slow` while opening takes longer than a stall."""
        raise NotImplementedError

    def close(self) -> None:
        self._closed.set()

    def _read(self) -> None:
        raise NotImplementedError

    def _run(self) -> None:
        try:
            self._read()
        except Exception as error:
            self._put(_cause(error, self._address))

    def _put(self, item: object) -> None:
        arrival = time.monotonic()
        while not self._closed.is_set():
            with suppress(queue.Full):
                return self._backlog.put((arrival, item), timeout=_POLL_SECONDS)
        return None

    def _get(self, slow: Callable[[], object] | None = None) -> tuple[float, Any]:
        patience = STALL_SECONDS + self._slack
        # Counted, so that a pause of this whole process is not blamed on the source.
        polls = 0
        while not self._stop.is_set():
            with suppress(queue.Empty):
                arrival, item = self._backlog.get(timeout=_POLL_SECONDS)
                if isinstance(item, Lost):
                    raise item
                return arrival, item
            polls += 1
            if slow and polls * _POLL_SECONDS > patience:
                slow()
            if polls * _POLL_SECONDS > patience + 2 * OPEN_SECONDS * bool(slow):
                raise Lost(f"it sent no video for {polls * _POLL_SECONDS:.0f} s")
        raise Lost("it was stopped")

    def _is_late(self, arrival: float, skipping: bool) -> bool:
        limit = MAX_LAG_SECONDS / 10 if skipping else MAX_LAG_SECONDS + self._slack
        return not self.recording and time.monotonic() - arrival > limit


class LocalCamera(Connection):
    def _read(self) -> None:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        camera = cv2.VideoCapture(int(self._address.url))
        try:
            self.fps = max(camera.get(cv2.CAP_PROP_FPS), 0) or self.fps
            while not self._closed.is_set() and (image := camera.read()[1]) is not None:
                if not hasattr(self, "size"):
                    self.size = self.picture = image.shape[1::-1]
                # The driver's clock stays true while frames wait in its buffer.
                stamp = max(camera.get(cv2.CAP_PROP_POS_MSEC), 0) / 1000 or time.monotonic()
                self._put((stamp, resized(image, self.picture)))
            raise Lost(f"camera {self._address.url} gives no picture")
        finally:
            camera.release()

    def pictures(self, slow: Callable[[], object]) -> Generator[Stamped, None, None]:
        skipping = False
        while True:
            self.arrival, (stamp, image) = self._get(None if self.arrival else slow)
            self.skipped += (skipping := self._is_late(self.arrival, skipping))
            if not skipping:
                small = resized(image, reduced_size(self.size))
                self.tape.add(cv2.imencode(".jpg", small)[1].tobytes(), None, True)
                yield stamp, image, False, False


class Stream(Connection):
    """`seen` holds the key frames of earlier connections, which HLS would send again."""

    def __init__(
        self, address: Address, stop: threading.Event, complain: Complaint, seen: deque[int]
    ) -> None:
        self._seen, self._lost, self._shown = seen, Lost("it ended"), math.inf
        super().__init__(address, stop, complain)

    def _read(self) -> None:
        scheme, _, rest = self._address.url.partition("://")
        options = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video"}
        options["buffer_size"] = str(2**21)  # For UDP: a key frame comes all at once.
        if certificate := self._address.certificate:
            checked = {"tls_verify": "1", "ca_file": certificate}
            options |= {"tls_verify": "0"} if certificate == ANY_CERTIFICATE else checked
        timeouts = OPEN_SECONDS, STALL_SECONDS + 2 + SEGMENT_SECONDS * self._is_http
        with decode.open_container(f"{scheme.lower()}://{rest}", options, timeouts) as container:
            self._put(container)
            try:
                for packet in container.demux():
                    if self._closed.is_set():
                        break
                    if packet.size and packet.stream is container.streams.video[0]:
                        self._put(packet)
                self._put(Ended("it ended"))
            except Exception as error:
                self._put(_cause(error, self._address))
            self._closed.wait()  # The decoder belongs to the container.

    @property
    def _is_http(self) -> bool:
        return self._address.url.lower().startswith("http")

    def pictures(self, slow: Callable[[], object]) -> Generator[Stamped, None, None]:
        container = self._get(slow)[1]
        if not container.streams.video:
            raise Lost("it has no video")
        stream, seconds = container.streams.video[0], (container.duration or 0) / av.time_base
        if stream.codec_context is None:
            raise Lost("it has a codec that FFmpeg cannot decode; set the camera to H.264")
        # Some live cameras state a length over RTSP.
        self.recording = self._is_http and seconds > 0
        if container.format.name == "hls":
            self._slack = SEGMENT_SECONDS
        self.tape = Tape(stream.codec_context.name, stream.codec_context.extradata or b"")
        packets = self._packets(stream, slow)
        head, by_arrival = self._measure_rate(stream, packets)
        timed = decode.timed_frames(
            container, self.fps, self._complain, self._taped(chain(head, packets), stream)
        )
        first, last, levels, converter = None, -math.inf, None, pixels.Converter()
        with closing(timed):
            for stamp, frame, cut, smeared in timed:
                if first is None:
                    first, self.size = stamp, pixels.shown_size(stream, frame)
                    self.picture = self.size
                    if pixels.is_deep(frame):
                        levels = used_levels([pixels.deep_picture(frame)])
                last = max(self.arrival, last + 1e-5) if by_arrival else stamp
                self._shown = self.arrival
                yield last, pixels.upright(frame, self.picture, levels, converter), cut, smeared
        played = last - (first or 0)
        whole = self.recording or (seconds > 0 and abs(played - seconds) < 1.5)
        self.complete = whole and isinstance(self._lost, Ended)
        raise self._lost

    def _packets(
        self, stream: av.VideoStream, slow: Callable[[], object]
    ) -> Iterator[tuple[float, av.Packet]]:
        """Those to decode. At the start and after skipping, they go on from a key frame."""
        started = late = False
        waiting: float | None = time.monotonic()
        try:
            while True:
                arrival, packet = self._get(None if started else slow)
                if late := self._is_late(arrival, late):
                    waiting = self._shown = time.monotonic()
                if self._slack and packet.is_keyframe:
                    if (mark := zlib.crc32(packet, (packet.pts or 0) % 2**32)) in self._seen:
                        waiting = math.inf
                        continue
                    self._seen.append(mark)
                # Some encoders refresh the picture bit by bit, and mark no key frames.
                if (
                    waiting
                    and not late
                    and (packet.is_keyframe or arrival > waiting + _KEY_SECONDS)
                ):
                    waiting, self._shown = None, arrival
                if waiting:
                    self.skipped += started
                elif arrival - self._shown > OPEN_SECONDS + self._slack:
                    raise Lost(f"its {stream.codec_context.name} video does not decode")
                else:
                    started = True
                    yield arrival, packet
        except Lost as cause:
            self._lost = cause

    def _measure_rate(
        self, stream: av.VideoStream, packets: Iterator[tuple[float, av.Packet]]
    ) -> tuple[list[tuple[float, av.Packet]], bool]:
        """Sets `fps`. Returns the packets that it took, and whether arrivals are the only clock."""
        assert isinstance(stream.container, av.container.InputContainer)
        stamped, stated = decode.has_clock(stream.container), decode.stated_rate(stream)
        if stated and stated <= USUAL_MAX_FPS and (stamped or not self._address.given):
            self.fps = stated
        if not stamped and (stated or self._address.given):
            return [], False
        head, stamps = [], list[float]()
        for arrival, packet in packets:
            head.append((arrival, packet))
            stamp = _seconds(packet) if stamped else arrival
            stamps += [] if stamp is None else [stamp]
            if len(head) == _BACKLOG or (len(stamps) > 4 and np.ptp(stamps) > _RATE_SECONDS):
                break
        period = (sustained_period if stamped else mean_period)(np.diff(sorted(stamps)))
        if stamped:
            # The two fields of an interlaced frame may come as a packet each.
            if period and all(abs(n * period * self.fps - 1) > _AGREEMENT for n in (1, 2)):
                self.fps = 1 / period
            return head, False
        if not period:
            self._complain(decode.NO_RATE.format(self.fps))
            return head, False
        self.fps = 1 / period
        # What FFmpeg read to tell the format was handed over all at once.
        for row in reversed(range(len(head) - 1)):
            head[row] = min(head[row][0], head[row + 1][0] - period), head[row][1]
        return head, True

    def _taped(
        self, packets: Iterator[tuple[float, av.Packet]], stream: av.VideoStream
    ) -> Iterator[av.Packet]:
        assert isinstance(stream.container, av.container.InputContainer)
        stamped = decode.has_clock(stream.container)
        for self.arrival, packet in packets:
            self.tape.add(bytes(packet), _seconds(packet) if stamped else None, packet.is_keyframe)
            yield packet


def _seconds(packet: av.Packet) -> float | None:
    return None if packet.pts is None else float(packet.pts * (packet.time_base or 0))


def _cause(error: Exception, address: Address) -> Lost:
    if isinstance(error, Lost):
        return error
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return Refused("it refuses the user name or password")
    if isinstance(error, av.ExitError | TimeoutError):
        return Lost("it does not answer")
    if not isinstance(error, av.FFmpegError):
        return Lost(f"reading it failed with {type(error).__name__}")
    if fault := _certificate_fault(address):
        return Refused(
            f"its certificate is not trusted ({fault}); give the certificate's file, or "
            f"{ANY_CERTIFICATE!r}, as --certificate or as the camera's certificate key"
        )
    return Lost("the connection broke off" if error.errno == errno.EIO else error.strerror)


def _certificate_fault(address: Address) -> str | None:
    """FFmpeg reports a bad certificate as an error of input or output, so ask again."""
    try:
        parts = urlsplit(address.url)
        port = {"https": 443, "rtsps": 322}.get(parts.scheme)
        if port and parts.hostname and address.certificate != ANY_CERTIFICATE:
            context = ssl.create_default_context(cafile=address.certificate)
            with socket.create_connection((parts.hostname, parts.port or port), 3) as plain:
                context.wrap_socket(plain, server_hostname=parts.hostname).close()
    except ssl.SSLCertVerificationError as error:
        return error.verify_message
    except (OSError, ValueError):
        pass
    return None
