"""The `extract` command: a data set's clips, or any videos, to npz files and exports."""

import functools
import logging
import math
import sys
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.footage import Footage
from vadjax.datasets import load_dataset, name_inputs
from vadjax.preprocess.neural.networks import SetupError
from vadjax.preprocess.presets import Boxes, Outlines
from vadjax.preprocess.preview import write_preview
from vadjax.runs.selection import open_dataset, select
from vadjax.sensors import Need, sensors_for
from vadjax.sensors.cache import Entry
from vadjax.sensors.measuring import counted, measure
from vadjax.tracks.mot import write_mot, write_mots
from vadjax.tracks.npz import Extraction

log = logging.getLogger(__name__)

# A clip, and the subfolder that its exports go in.
Job = tuple[str, Clip]


class Exports(NamedTuple):
    """The folders to write each kind of file to, if any."""

    mot: Path | None = None
    mots: Path | None = None
    preview: Path | None = None


def extract_all(
    config: ConfigDict, inputs: Sequence[str], shard: tuple[int, int], exports: Exports
) -> int:
    """Returns how many clips failed. Each failure is reported, and the others go on."""
    if exports.mot and exports.mots and exports.mot.resolve() == exports.mots.resolve():
        raise InputError("MOT and MOTS files have the same names; give them a folder each")
    if inputs:
        (jobs, failures), needs = _opened(config, inputs), list[Need]([Outlines])
    else:
        jobs, failures, needs = _dataset_jobs(config)
    jobs = jobs[shard[0] :: shard[1]]
    # What training reads of ready tracks may be their boxes alone, but exports show outlines.
    wishes: list[list[Need]] = [needs] + [[Outlines]] * (
        any(exports) and Outlines not in sensors_for(needs)
    )
    with _progress_bar() as bar:
        for clip, (split, _) in zip(counted([clip for _, clip in jobs], bar), jobs, strict=True):
            try:
                for wish in wishes:
                    # Exports have every frame, even where the method does with fewer.
                    own = clip if wish is needs else replace(clip.source, name=clip.name)
                    measure(own, config, wish, lambda frames: bar.update(len(frames)))
                for kind in (kind for kind in sensors_for(wish) if issubclass(kind, Boxes)):
                    entry = Entry(kind, own, config)
                    made = entry.load()
                    log.info("%s: %s; in %s", Path(split, clip.name), summary(made), entry.path)
                    _export(made.footage, Path(split), exports)
            except SetupError:
                raise
            except (InputError, OSError) as error:
                log.error("%s", error)
                failures += 1
    return failures


def _progress_bar() -> tqdm:
    """These runs are long, so a log file gets the bar too, as a line every half minute."""
    bar = functools.partial(tqdm, desc="extract", unit="frame", leave=False)
    if sys.stderr.isatty():
        return bar()

    def write(text: str) -> None:
        if text.strip():
            log.info("%s", text.strip())

    return bar(
        file=SimpleNamespace(write=write),
        mininterval=30,
        maxinterval=math.inf,
        miniters=1,
        delay=30,
    )


def summary(made: Extraction) -> str:
    tracks = made.footage.tracks
    reasons = ", ".join(f"{count} ({reason})" for reason, count in made.dropped.most_common())
    return (
        f"{len(made.footage)} frames, {len(np.unique(tracks.track))} tracks, {len(tracks)} boxes, "
        f"{np.count_nonzero(tracks.boundary)} outlines; dropped {reasons or 'nothing'}"
    )


def _dataset_jobs(config: ConfigDict) -> tuple[list[Job], int, list[Need]]:
    """Also how many files do not open, and what training will read from the clips."""
    selection = select(config, open_dataset(config))
    splits = {"train": selection.dataset.train, "test": selection.measured_test_clips(config)}
    jobs = [(split, _named(clip)) for split, clips in splits.items() for clip in clips]
    return jobs, len(selection.dataset.unreadable), list(selection.method.needs)


def _opened(config: ConfigDict, inputs: Sequence[str]) -> tuple[list[Job], int]:
    """The inputs that open, each read as a folder data set of its own, and how many do not."""
    jobs, named, alone = [], name_inputs(inputs), deepcopy(config)
    for name, path in named:
        alone.data.update(name="folder", root=str(path))
        try:
            jobs += [("", replace(clip, name=name)) for clip in load_dataset(alone).train[:1]]
        except (InputError, OSError) as error:
            log.error("%s", error)
    return jobs, len(named) - len(jobs)


def _named(clip: Clip) -> Clip:
    """Stretches sampled from one long video need names of their own."""
    return replace(clip, name=f"{clip.name}@{clip.seek:.0f}s") if clip.seek else clip


def _export(footage: Footage, split: Path, exports: Exports) -> None:
    clip, tracks = footage.clip, footage.tracks
    if clip.original:
        tracks = tracks.renumbered(footage.source_frames().frame, 0)
        clip, tracks = clip.source, tracks.resized(clip.size, clip.source.size)
    # Track files count the frames of the whole video.
    whole = replace(tracks, frame=tracks.frame + clip.start)

    def target(folder: Path) -> Path:
        path = folder / split / f"{clip.name}.txt"
        if clip.tracks and path.resolve() == clip.tracks.resolve():
            raise InputError(f"{path} holds the tracks that were read; export to another folder")
        return path

    if exports.mot:
        write_mot(target(exports.mot), whole)
    if exports.mots:
        write_mots(target(exports.mots), whole, clip.size)
    if exports.preview and clip.video:
        write_preview(exports.preview / split / f"{clip.name}.preview.mp4", clip, tracks)
