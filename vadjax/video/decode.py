"""An open video as frames with rising timestamps, in which damage leaves no hole."""

import heapq
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any

import av
import numpy as np
from jaxtyping import UInt8

from vadjax.video.sizes import Size

Timed = tuple[float, av.VideoFrame]
# Takes what is wrong with a source, in words that follow its name.
Complaint = Callable[[str], object]

# A shorter end than the header promises is no sign of damage within this many frames.
_END_TOLERANCE = 2.5
# For this many packets after a break in the data, a gap of up to this length is lost frames.
# Any other gap is the camera's.
_DOUBTFUL_PACKETS, _LONGEST_LOSS_SECONDS = 20, 10.0
# Matroska's own headers between two packets are shorter than this.
_HEADER_BYTES = 64
# Before version 19, PyAV refuses a file whose title is not UTF-8 unless it is told not to.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__[:2]) < 19 else {}


def open_container(
    address: str, options: dict[str, str], timeout: float | None = None
) -> av.container.InputContainer:
    return av.open(address, "r", options=options, timeout=timeout, **_ANY_TITLE)


def has_clock(container: av.container.InputContainer) -> bool:
    """Motion JPEG carries none; FFmpeg would make one up."""
    return "jpeg" not in container.format.name


def stated_rate(stream: av.VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or 25)


def upright(frame: av.VideoFrame, size: Size | None = None) -> UInt8[np.ndarray, "height width 3"]:
    """The picture as a player shows it, with a phone's rotation tag applied, at `size` if given."""
    turns = round(frame.rotation / 90)
    width, height = (size[::-1] if turns % 2 else size) if size else (frame.width, frame.height)
    if (width, height) != (frame.width, frame.height):
        # Shrunk before it is converted, a large picture never exists in full as BGR.
        sampling = "AREA" if width < frame.width else "BICUBIC"
        frame = frame.reformat(width, height, "yuv420p", interpolation=sampling, threads=1)
    image = frame.to_ndarray(format="bgr24", threads=1)
    return np.ascontiguousarray(np.rot90(image, turns))


def timed_frames(
    container: av.container.InputContainer, rate: float, complain: Complaint
) -> Generator[Timed, None, None]:
    """A frame that does not decode is reported, and its neighbour stands in at its time."""
    stream, period = container.streams.video[0], 1 / rate
    time, previous, shift, count, damaged = None, None, 0.0, 0, 0
    waiting = []
    try:
        for stamp, frame in _slots(container, period, complain):
            now = (time or 0.0) + period * bool(count) if stamp is None else stamp + shift
            if time is not None and now <= time:
                # The clock restarts where recordings were joined.
                shift, now = shift + time + period - now, time + period
            time, previous = now, frame or previous
            count, damaged = count + 1, damaged + (frame is None or frame.is_corrupt)
            waiting.append(time)
            if previous is not None:
                yield from ((slot, previous) for slot in waiting)
                waiting = []
    finally:  # The reader may want only a part of the file.
        if damaged:
            complain(f"has {damaged} damaged frame{'s' * (damaged > 1)}")
    if time is not None and time + _END_TOLERANCE * period < _promised_end(stream, period):
        complain(f"ends after {count} frames, sooner than its header promises")


def _promised_end(stream: av.VideoStream, period: float) -> float:
    if stream.container.format.name == "avi":
        return stream.frames * period
    if stream.duration and stream.time_base:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    # Matroska keeps it as text.
    parts = stream.metadata.get("DURATION", "").split(":")
    return float(np.dot(np.array(parts, float), [3600, 60, 1])) if len(parts) == 3 else 0.0


def _slots(
    container: av.container.InputContainer, period: float, complain: Complaint
) -> Iterator[tuple[float | None, av.VideoFrame | None]]:
    """Each frame's own time if it has one, and the frame unless it was lost."""
    stream = container.streams.video[0]
    # Two fields of one frame may come as two packets, half a period apart.
    apart = 0.75 * period
    # AVI stamps packets in decoding order, which B-frames scramble.
    scrambled = container.format.name == "avi" and stream.codec_context.has_b_frames
    promised: list[float] = []
    replaced: deque[float] = deque(maxlen=_DOUBTFUL_PACKETS)
    last, doubt = -np.inf, 0

    def lost_before(end: float) -> Iterator[tuple[float, None]]:
        nonlocal last
        if doubt > 0 and 1.5 * period < end - last < _LONGEST_LOSS_SECONDS:
            for step in range(1, round((end - last) / period)):
                heapq.heappush(promised, last + step * period)
        while promised and promised[0] <= end:
            stamp = heapq.heappop(promised)
            if last + apart < stamp < end - apart:
                last = stamp
                replaced.append(stamp)
                yield stamp, None

    for packet, after_break in _packets(container, complain):
        doubt = _DOUBTFUL_PACKETS if after_break else doubt - 1
        tick = packet.dts if scrambled else packet.pts
        if tick is not None and packet.time_base and not packet.is_discard:
            heapq.heappush(promised, float(tick * packet.time_base))
        frames: list[av.VideoFrame | None]
        try:
            frames = list(stream.decode(packet))
        except av.FFmpegError:
            frames, doubt = [None] if scrambled or tick is None else [], _DOUBTFUL_PACKETS
        for frame in frames:
            if scrambled:
                yield heapq.heappop(promised) if promised else None, frame
            elif frame is None or frame.time is None:
                yield None, frame
            # A confused decoder may bring out a frame after its place has been filled.
            elif all(abs(frame.time - stamp) > period / 2 for stamp in replaced):
                yield from lost_before(frame.time)
                last = frame.time
                yield last, frame
    if scrambled:
        yield from ((stamp, None) for stamp in sorted(promised))
    else:
        yield from lost_before(np.inf)


def _packets(
    container: av.container.InputContainer, complain: Complaint
) -> Iterator[tuple[av.Packet, bool]]:
    """Each packet, and whether data was lost just before or in it.

    An empty packet, which drains the decoder, comes last, also where the data breaks off.
    """
    stream = container.streams.video[0]
    # Past damage, FFmpeg's Matroska reader skips to the next cluster and flags nothing.
    contiguous = container.format.name.startswith("matroska")
    end, skipped = None, False
    try:
        for packet in (packet for packet in container.demux() if packet.size):
            if contiguous and packet.pos is not None:
                skipped |= end is not None and packet.pos > end + _HEADER_BYTES
                end = max(packet.pos, end or 0) + packet.size
            if packet.stream_index == stream.index:
                yield packet, skipped or packet.is_corrupt
                skipped = False
    except av.FFmpegError as error:
        complain(f"breaks off: {error.strerror}")
    drain = av.Packet()
    drain.stream = stream
    if stream.time_base:
        drain.time_base = stream.time_base
    yield drain, False
