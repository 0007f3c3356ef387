"""What a video file says of itself, checked against what it holds."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np

from vadjax.core.errors import InputError
from vadjax.video.decode import has_clock, open_container, stated_rate
from vadjax.video.levels import SAMPLED_PICTURES, Levels, used_levels
from vadjax.video.pixels import deep_picture
from vadjax.video.stamps import sustained_period

_SAMPLED_PACKETS, _SAMPLED_PLACES = 300, 6
# A stated rate is more exact than a measured one, if they agree this well.
_AGREEMENT = 0.01


def open_file(path: Path) -> av.container.InputContainer:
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
    if container.streams.video[0].codec_context is None:
        container.close()
        raise InputError(f"{path} has a codec that FFmpeg cannot decode; export it as H.264")
    return container


def file_rate(path: Path) -> float | None:
    """The highest rate that the file keeps up. Its header's is a mean over gaps and changes."""
    with open_file(path) as container:
        stream, periods = container.streams.video[0], []
        stated = stated_rate(stream)
        if not has_clock(container):
            return stated
        for packets in _places(container, _SAMPLED_PLACES):
            stamps = list(itertools.islice(_stamps(container, packets), _SAMPLED_PACKETS))
            periods.append(sustained_period(np.diff(sorted(stamps))))
            if len(periods) == 1 and len(stamps) < _SAMPLED_PACKETS:
                break
        if not any(periods):
            return stated
        measured = 1 / min(filter(None, periods))
        claims = (float(rate) for rate in (stated, stream.guessed_rate) if rate)
        agreed = next((rate for rate in claims if abs(rate / measured - 1) < _AGREEMENT), None)
        halves = stated and abs(measured / stated - 2) < 2 * _AGREEMENT and _has_fields(container)
        return agreed or (stated if halves else measured)


def _has_fields(container: av.container.InputContainer) -> bool:
    """Whether the two fields of an interlaced frame may come as a packet each."""
    with suppress(av.FFmpegError):
        container.seek(0)
        return any(f.interlaced_frame for f in itertools.islice(container.decode(video=0), 1))
    return False


def file_levels(path: Path) -> Levels | None:
    """The range that a 16-bit video uses."""

    def samples(container: av.container.InputContainer) -> Iterator[np.ndarray]:
        for packets in _places(container, SAMPLED_PICTURES):
            with suppress(av.FFmpegError):
                frames = (frame for packet in packets for frame in packet.decode())
                yield from map(deep_picture, itertools.islice(frames, 1))

    with open_file(path) as container:
        return used_levels(samples(container))


def _places(container: av.container.InputContainer, count: int) -> Iterator[Iterator[av.Packet]]:
    """The video's packets from its start, and then from places spread over it."""
    yield container.demux(video=0)
    for place in range(1, count if container.duration else 1):
        with suppress(av.FFmpegError):
            container.seek((container.start_time or 0) + (container.duration or 0) * place // count)
            yield container.demux(video=0)


def _stamps(
    container: av.container.InputContainer, packets: Iterator[av.Packet]
) -> Iterator[float]:
    with suppress(av.FFmpegError):
        for packet in packets:
            # AVI has only the order of decoding.
            tick = packet.dts if container.format.name == "avi" else packet.pts
            if tick is not None and packet.time_base and packet.size:
                yield float(tick * packet.time_base)
