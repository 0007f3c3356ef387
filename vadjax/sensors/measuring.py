"""A stored clip through the loop, or out of the cache."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.footage import Footage, SourceFrames
from vadjax.sensors import Need, Sensor, recent, sensors_for
from vadjax.sensors.cache import Entry, Recorder, Replay
from vadjax.sensors.observer import Observer
from vadjax.video.frame import Frame
from vadjax.video.pace import Pace, step_rate
from vadjax.video.read import batches, expected_frames, read_frames, warn_of_damage
from vadjax.video.sizes import Size, reduced_size

# Called with the frames as they are decoded.
Watcher = Callable[[Sequence[Frame]], object]

BATCH_PIXELS = 8_000_000
_NO_IMAGE = np.zeros((0, 0, 3), np.uint8)


def observe(
    clip: Clip,
    config: ConfigDict,
    needs: Iterable[Need],
    keep: bool = False,
    watcher: Watcher = len,
    every_image: bool = False,
) -> Iterator[Footage]:
    """The clip in chunks, of which the last tells of any damage. Nothing cached is measured.

    With `keep`, what is measured goes into the cache. Without, it is kept among the recent
    files', and memory stays level. Without `every_image`, the watcher's
    frames that are not measured show the last one that was.
    """
    entries = _entries(clip, config, needs)
    _measure_apart(entries, len)
    kinds, drops = [entry.kind for entry in entries], recent.Drops()
    path = recent.recent_path([entry.path.stem for entry in entries])
    if all(entry.path.exists() for entry in entries):
        chunks = _loaded(entries).chunks()
    elif not keep and recent.is_whole(path):
        chunks = recent.replayed(path, clip, kinds, drops)
    else:
        chunks = _one_pass(entries, keep, watcher, drops, every_image)
        chunks = chunks if keep else recent.recorded(chunks, path, drops)
    for chunk in chunks:
        yield chunk
    for kind in (kind for kind in kinds if kind.name in drops):
        kind.report(clip, drops[kind.name])
    _warn(chunk)


def measure(
    clip: Clip, config: ConfigDict, needs: Iterable[Need], watcher: Watcher = len
) -> Footage:
    """The whole clip from the cache, which is first given what it lacks."""
    entries = _entries(clip, config, needs)
    _fill(entries, len if _measure_apart(entries, watcher) else watcher)
    return _warn(_loaded(entries))


def measure_all(
    clips: Sequence[Clip], config: ConfigDict, needs: Iterable[Need], label: str
) -> Iterator[Footage]:
    with tqdm(desc=label, unit="frame", leave=False, disable=None) as bar:
        for clip in counted(clips, bar):
            yield measure(clip, config, needs, lambda frames: bar.update(len(frames)))


def counted(clips: Sequence[Clip], bar: tqdm) -> Iterator[Clip]:
    """The clips, while the bar's total leaves out frames that turn out to be cached."""
    lengths = list(map(expected_frames, clips))
    bar.total = sum(lengths)
    for clip, length in zip(clips, lengths, strict=True):
        before = bar.n
        yield clip
        bar.total -= length - (bar.n - before)


def as_trained(
    clip: Clip, size: Size, fps: float, config: ConfigDict, needs: Iterable[Need]
) -> Clip:
    """A new clip as it is measured for a scene that was learnt at this size, from this rate."""
    paced = replace(clip, size=size, fps=step_rate(clip.fps, _needed_rate(fps, config, needs)))
    if clip.tracks and not clip.video:
        return clip
    if clip.video and paced == clip and all(s.is_apart(clip, config) for s in sensors_for(needs)):
        return clip
    return replace(paced, original=clip)


def as_needed(clip: Clip, config: ConfigDict, needs: Iterable[Need]) -> Clip:
    """A training clip as it is measured."""
    fps = _needed_rate(clip.fps, config, needs)
    return clip if fps == clip.fps else replace(clip, fps=fps, original=clip)


def _needed_rate(fps: float, config: ConfigDict, needs: Iterable[Need]) -> float:
    if not config.measure.fps or any(sensor.every_frame for sensor in sensors_for(needs)):
        return fps
    return step_rate(fps, config.measure.fps)


def is_measured(clip: Clip, config: ConfigDict, needs: Iterable[Need]) -> bool:
    """Whether no sensor would have to look at its video."""
    return not clip.video or all(entry.path.exists() for entry in _entries(clip, config, needs))


def _entries(clip: Clip, config: ConfigDict, needs: Iterable[Need]) -> list[Entry]:
    for source in (clip.video, clip.tracks):
        if source and not source.exists():
            raise InputError(f"{source} does not exist")
    return [Entry(kind, clip, config) for kind in sensors_for(needs)]


def _measure_apart(entries: list[Entry], watcher: Watcher) -> bool:
    """Caches what cannot share a pass with the rest. Returns whether there was any."""
    apart = False
    for entry in (entry for entry in entries if not entry.path.exists()):
        kind, clip, config = entry.kind, entry.clip, entry.config
        if kind.is_given(clip) and not clip.video:
            sensor = kind.open(clip, config)
            entry.save(sensor.whole(), sensor.dropped)
        elif kind.is_apart(clip, config):
            _fill(_entries(clip.source, config, [kind]), watcher)
            apart = True
    return apart


def _fill(entries: list[Entry], watcher: Watcher) -> None:
    deque(_one_pass(entries, True, watcher), maxlen=0)


def _one_pass(
    entries: list[Entry],
    keep: bool,
    watcher: Watcher,
    drops: recent.Drops | None = None,
    every_image: bool = False,
) -> Iterator[Footage]:
    """Fills in `drops`. Without them nobody reads on, so there is no pass if all is cached."""
    with ExitStack() as stack:
        for entry in sorted(entries, key=lambda entry: entry.path):
            if keep and not entry.path.exists():
                stack.enter_context(entry.lock())
        if drops is None and all(entry.path.exists() for entry in entries):
            return
        clip, sensors = entries[0].clip, {entry.kind: _sensor(entry, keep) for entry in entries}
        observer = stack.enter_context(closing(Observer(clip, sensors)))
        size = max(reduced_size(clip.source.size), min(observer.picture, clip.source.size))
        damage, seen = list[str](), []
        if clip.video:
            wanted = Pace(clip.fps).push if clip.original and not every_image else None
            frames = read_frames(clip.source, size, damage.append, wanted)
            stack.enter_context(closing(frames))
        else:
            times = entries[0].load().footage.time.tolist()
            frames = (Frame(number, time, _NO_IMAGE) for number, time in enumerate(times))
        for batch in batches(frames, size, BATCH_PIXELS):
            watcher(batch)
            chunk = observer.push(batch)
            seen += [replace(chunk, tables={})] * keep
            yield chunk
        last = replace(observer.flush(), damage=tuple(damage))
        for kind, sensor in sensors.items():
            if drops is not None:
                drops[kind.name] = sensor.dropped
            if isinstance(sensor, Recorder):
                sensor.save(_joined([*seen, last]))
    yield last


def _sensor(entry: Entry, keep: bool) -> Sensor:
    kind, clip, config = entry.kind, entry.clip, entry.config
    if entry.path.exists():
        return Replay(clip, config, entry.load())
    if clip.original and kind.is_apart(clip, config):
        sensor: Sensor = Replay(clip, config, Entry(kind, clip.original, config).load())
    else:
        sensor = kind.open(clip, config)
    return Recorder(sensor, entry) if keep else sensor


def _joined(chunks: list[Footage]) -> Footage:
    return replace(
        chunks[-1],
        start=0,
        time=np.concatenate([chunk.time for chunk in chunks]),
        camera=np.concatenate([chunk.camera for chunk in chunks]),
        sources=SourceFrames.join([chunk.source_frames() for chunk in chunks]),
    )


def _loaded(entries: list[Entry]) -> Footage:
    parts = []
    for entry in entries:
        footage, dropped = entry.load()
        entry.kind.report(entry.clip, dropped)
        parts.append(footage)
    return replace(parts[0], tables={n: t for part in parts for n, t in part.tables.items()})


def _warn(footage: Footage) -> Footage:
    for damage in footage.damage:
        warn_of_damage(footage.clip, damage)
    return footage
