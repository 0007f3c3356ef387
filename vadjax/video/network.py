"""A connection over the network, through FFmpeg. No message here ever holds the URL."""

import errno
import math
import socket
import ssl
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import chain
from urllib.parse import urlsplit

import av
import numpy as np

from vadjax.video import decode, pixels
from vadjax.video.clock import Complaint
from vadjax.video.connection import (
    ANY_CERTIFICATE,
    BACKLOG,
    OPEN_SECONDS,
    STALL_SECONDS,
    Address,
    Connection,
    Ended,
    Lost,
    Refused,
    Stamped,
)
from vadjax.video.levels import used_levels
from vadjax.video.stamps import USUAL_MAX_FPS, mean_period, sustained_period
from vadjax.video.tape import Tape

# HLS comes in segments, so it may pause, and then wait, this much longer.
SEGMENT_SECONDS = 30.0
_RATE_SECONDS, _AGREEMENT = 1.5, 0.02
_KEY_SECONDS = 10.0


class Stream(Connection):
    """`seen` holds the key frames of earlier connections, which HLS would send again."""

    def __init__(
        self, address: Address, stop: threading.Event, complain: Complaint, seen: deque[int]
    ) -> None:
        self._seen, self._lost, self._shown = seen, Lost("it ended"), math.inf
        super().__init__(address, stop, complain)

    def _cause(self, error: Exception) -> Lost:
        if isinstance(error, av.FFmpegError):
            return _explained(error, self._address)
        return super()._cause(error)

    def _read(self) -> None:
        scheme, _, rest = self._address.url.partition("://")
        options = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video"}
        options["buffer_size"] = str(2**21)  # For UDP: a key frame comes all at once.
        # Left to itself, PyAV before version 19 would send the password to anyone.
        trusted = self._address.certificate or ssl.get_default_verify_paths().cafile
        options["tls_verify"] = "0" if trusted == ANY_CERTIFICATE else "1"
        if trusted and trusted != ANY_CERTIFICATE:
            options["ca_file"] = trusted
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
                self._put(self._cause(error))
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
            if len(head) == BACKLOG or (len(stamps) > 4 and np.ptp(stamps) > _RATE_SECONDS):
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


def _explained(error: av.FFmpegError, address: Address) -> Lost:
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return Refused("it refuses the user name or password")
    if isinstance(error, av.ExitError | TimeoutError):
        return Lost("it does not answer")
    if fault := _certificate_fault(address):
        return Refused(
            f"its certificate is not trusted ({fault}); give the certificate's file, or "
            f"{ANY_CERTIFICATE!r}, as --certificate or as the camera's certificate key"
        )
    # FFmpeg opens the segments of a playlist without the options that it was given.
    own = address.certificate and isinstance(error, av.InvalidDataError)
    if own and _certificate_fault(address._replace(certificate=None)):
        return Lost(
            "it sends no video; if it is HLS, its own certificate cannot be trusted for the "
            "segments, so use its RTSP stream"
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
