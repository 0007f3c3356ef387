"""Whole clips as `Footage`, through the caches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from vadjax import motion
from vadjax.clip import Clip
from vadjax.footage import ALL_INPUTS, Footage, Input
from vadjax.motion.table import Blocks
from vadjax.pipeline.observer import Observer, batches
from vadjax.preprocess.clips import extraction, npz_path
from vadjax.storage import cache_folder
from vadjax.tables import read_table
from vadjax.tracks.mot import holds_masks
from vadjax.tracks.npz import read_arrays, write_arrays
from vadjax.video.fingerprint import fingerprint
from vadjax.video.read import expected_frames, read_frames


def available_inputs(clip: Clip) -> frozenset[Input]:
    if clip.video or not clip.tracks:
        return ALL_INPUTS
    return frozenset({"boxes", "outlines"} if holds_masks(read_table(clip.tracks)) else {"boxes"})


def load_footage(
    clip: Clip,
    config: ConfigDict,
    needs: frozenset[Input],
    advance: Callable[[], object] = lambda: None,
) -> Footage:
    """Measures what the caches lack. `advance` is called for each frame of each pass."""
    blocks = _with_blocks(clip, config, advance) if "blocks" in needs else None
    if blocks is not None and needs == {"blocks"}:
        return blocks
    tracked = extraction(clip, config, "outlines" in needs, advance)[1].footage
    return tracked if blocks is None else replace(blocks, tracks=tracked.tracks)


def load_all(
    clips: Sequence[Clip], config: ConfigDict, needs: frozenset[Input], label: str
) -> Iterator[Footage]:
    """Shows progress, with the time left."""
    passes = ("blocks" in needs) + bool(needs - {"blocks"})
    lengths = [passes * expected_frames(clip) for clip in clips]
    with tqdm(desc=label, total=sum(lengths), unit="frame", leave=False, disable=None) as bar:
        for clip, length in zip(clips, lengths, strict=True):
            before = bar.n
            footage = load_footage(clip, config, needs, bar.update)
            # Cached frames would make the estimate too hopeful.
            bar.total -= length - (bar.n - before)
            yield footage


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


def _with_blocks(clip: Clip, config: ConfigDict, advance: Callable[[], object]) -> Footage:
    path = _blocks_path(clip, config)
    if not path.exists():
        observer, parts = Observer(clip, None, motion.block_sensor(clip, config)), []
        for batch in batches(read_frames(clip), clip.size):
            parts.append(observer.push(batch))
            for _ in batch:
                advance()
        parts.append(observer.flush())
        blocks = Blocks.join([part.blocks for part in parts if part.blocks is not None])
        time = np.concatenate([part.time for part in parts])
        camera = np.concatenate([part.camera for part in parts])
        write_arrays(path, {"time": time, "camera": camera, **blocks.columns()})
    arrays = read_arrays(path)
    time, camera = arrays.pop("time"), arrays.pop("camera")
    return Footage(clip, 0, time, camera, blocks=Blocks(**arrays))
