"""Whole clips as `Footage`, through the caches."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from vadjax import motion
from vadjax.clip import Clip
from vadjax.footage import ALL_INPUTS, Footage, Input, Sensor
from vadjax.motion.table import Blocks
from vadjax.pipeline.observer import Observer, batches
from vadjax.preprocess.clips import extraction, npz_path
from vadjax.storage import cache_folder
from vadjax.tables import read_table
from vadjax.threads import behind
from vadjax.tracks.mot import holds_masks
from vadjax.tracks.npz import (
    Extraction,
    footage_arrays,
    read_arrays,
    untabled_footage,
    write_arrays,
)
from vadjax.video.clock import Complaint
from vadjax.video.fingerprint import fingerprint
from vadjax.video.frame import Frame
from vadjax.video.read import Frames, expected_frames, read_frames, warn_of_damage
from vadjax.video.sizes import Size


def available_inputs(clip: Clip) -> frozenset[Input]:
    if clip.video or not clip.tracks:
        return ALL_INPUTS
    return frozenset({"boxes", "outlines"} if holds_masks(read_table(clip.tracks)) else {"boxes"})


def load_footage(clip: Clip, config: ConfigDict, needs: frozenset[Input]) -> Footage:
    return measure(clip, config, needs).footage


def measure(
    clip: Clip,
    config: ConfigDict,
    needs: frozenset[Input],
    advance: Callable[[], object] = lambda: None,
) -> Extraction:
    """Measures what the caches lack, in one decoding if the sensors want pictures of one size.

    `advance` is called for each frame of the first decoding.
    """
    path = _blocks_path(clip, config) if "blocks" in needs else None
    sensor = motion.block_sensor(clip, config) if path and not path.exists() else None

    def read(clip: Clip, size: Size, complain: Complaint) -> Frames:
        nonlocal advance
        count, advance = advance, lambda: None
        if path and sensor and size == sensor.picture:
            frames = _measuring_blocks(clip, sensor, path, complain)
        else:
            frames = read_frames(clip, size, complain)
        with closing(frames):
            for frame in frames:
                yield frame
                count()

    tracked = extraction(clip, config, "outlines" in needs, read) if needs != {"blocks"} else None
    if path is None:
        assert tracked is not None
        made = tracked
    else:
        if sensor and not path.exists():
            deque(read(clip, sensor.picture, lambda _: None), maxlen=0)
        arrays = read_arrays(path)
        footage = replace(untabled_footage(arrays, clip), blocks=Blocks.picked(arrays))
        made = Extraction(footage, Counter())
        if tracked:
            made = tracked._replace(footage=replace(footage, tracks=tracked.footage.tracks))
    for damage in made.footage.damage:
        warn_of_damage(clip, damage)
    return made


def load_all(
    clips: Sequence[Clip], config: ConfigDict, needs: frozenset[Input], label: str
) -> Iterator[Footage]:
    with tqdm(desc=label, unit="frame", leave=False, disable=None) as bar:
        for clip in counted(clips, bar):
            yield measure(clip, config, needs, bar.update).footage


def counted(clips: Sequence[Clip], bar: tqdm) -> Iterator[Clip]:
    """The clips, while the bar's total leaves out frames that turn out to be cached."""
    lengths = list(map(expected_frames, clips))
    bar.total = sum(lengths)
    for clip, length in zip(clips, lengths, strict=True):
        before = bar.n
        yield clip
        bar.total -= length - (bar.n - before)


def is_measured(clip: Clip, config: ConfigDict, needs: frozenset[Input]) -> bool:
    """Whether `load_footage` would decode no video."""
    paths = [_blocks_path(clip, config)] if "blocks" in needs else []
    if clip.video and needs != {"blocks"}:
        paths.append(npz_path(clip, config, "outlines" in needs))
    return all(path.exists() for path in paths)


def _blocks_path(clip: Clip, config: ConfigDict) -> Path:
    root = Path(config.extract.dir).expanduser() if config.extract.dir else cache_folder()
    key = fingerprint(replace(clip, tracks=None), motion.block_settings(config))
    return root / "blocks" / f"{key}.npz"


def _measuring_blocks(
    clip: Clip, sensor: Sensor[Blocks], path: Path, complain: Complaint
) -> Frames:
    """The clip's frames. Their blocks are measured meanwhile, and stored after the last."""
    observer, parts, damage = Observer(clip, None, sensor), [], list[str]()

    def observe(batch: list[Frame]) -> None:
        parts.append(observer.push(batch))

    with (
        closing(read_frames(clip, sensor.picture, damage.append)) as frames,
        behind(observe, 2) as observe_soon,
    ):
        for batch in batches(frames, sensor.picture):
            observe_soon(batch)
            yield from batch
    parts.append(observer.flush())
    blocks = Blocks.join([part.blocks for part in parts if part.blocks is not None])
    time = np.concatenate([part.time for part in parts])
    camera = np.concatenate([part.camera for part in parts])
    write_arrays(path, footage_arrays(Footage(clip, 0, time, camera, None, blocks, tuple(damage))))
    for words in damage:
        complain(words)
