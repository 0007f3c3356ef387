"""An open video as frames with rising timestamps, in which damage leaves no hole."""

import heapq
import logging
from collections.abc import Iterator

import av
import numpy as np
from jaxtyping import UInt8

log = logging.getLogger(__name__)

Timed = tuple[float, av.VideoFrame]

# A shorter end than the header promises is no sign of damage within this many frames.
_END_TOLERANCE = 2.5


def frame_rate(stream: av.VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or 25)


def upright(frame: av.VideoFrame) -> UInt8[np.ndarray, "height width 3"]:
    """The picture as a player shows it, with a phone's rotation tag applied."""
    image = frame.to_ndarray(format="bgr24")
    return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))


def timed_frames(container: av.container.InputContainer, name: str) -> Iterator[Timed]:
    """A frame that does not decode is reported, and its neighbour stands in at its time."""
    stream = container.streams.video[0]
    period = 1 / frame_rate(stream)
    time, previous, shift, count, damaged = None, None, 0.0, 0, 0
    waiting = []
    for stamp, frame in _slots(container):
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
    if damaged:
        log.warning("%s has %d damaged frame%s", name, damaged, "s" * (damaged > 1))
    if time is not None and time + _END_TOLERANCE * period < _promised_end(stream, period):
        log.warning("%s ends after %d frames, sooner than its header promises", name, count)


def _promised_end(stream: av.VideoStream, period: float) -> float:
    if stream.container.format.name == "avi":
        return stream.frames * period
    if stream.duration and stream.time_base:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    # Matroska keeps it as text.
    parts = stream.metadata.get("DURATION", "").split(":")
    return float(np.dot(np.array(parts, float), [3600, 60, 1])) if len(parts) == 3 else 0.0


def _slots(
    container: av.container.InputContainer,
) -> Iterator[tuple[float | None, av.VideoFrame | None]]:
    """Each frame's own time if it has one, and the frame unless it was lost."""
    stream = container.streams.video[0]
    # Two fields of one frame may come as two packets, half a period apart.
    apart = 0.75 / frame_rate(stream)
    # AVI stamps packets in decoding order, which B-frames scramble.
    scrambled = container.format.name == "avi" and stream.codec_context.has_b_frames
    promised: list[float] = []
    last = -np.inf

    def lost_before(end: float) -> Iterator[tuple[float, None]]:
        nonlocal last
        while promised and promised[0] <= end:
            stamp = heapq.heappop(promised)
            if last + apart < stamp < end - apart:
                last = stamp
                yield stamp, None

    for packet in _packets(container):
        tick = packet.dts if scrambled else packet.pts
        if tick is not None and packet.time_base and not packet.is_discard:
            heapq.heappush(promised, float(tick * packet.time_base))
        frames: list[av.VideoFrame | None]
        try:
            frames = list(stream.decode(packet))
        except av.FFmpegError:
            frames = [None] if scrambled or tick is None else []
        for frame in frames:
            if scrambled:
                yield heapq.heappop(promised) if promised else None, frame
            elif frame is None or frame.time is None:
                yield None, frame
            else:
                yield from lost_before(frame.time)
                last = frame.time
                yield last, frame
    yield from lost_before(np.inf)


def _packets(container: av.container.InputContainer) -> Iterator[av.Packet]:
    """Ends with an empty packet, which drains the decoder, also where the data breaks off."""
    stream = container.streams.video[0]
    try:
        yield from (packet for packet in container.demux(stream) if packet.size)
    except av.FFmpegError as error:
        log.warning("reading stopped early: %s", error.strerror)
    drain = av.Packet()
    drain.stream = stream
    if stream.time_base:
        drain.time_base = stream.time_base
    yield drain
