"""What the aerial sets share: no normal split, and labels that we derive from their boxes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from ml_collections import ConfigDict

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError, some
from vadjax.datasets import labels, settings
from vadjax.datasets.benchmark import Benchmark
from vadjax.datasets.dataset import Dataset, Truth
from vadjax.datasets.inputs import open_clip
from vadjax.metrics.truth import TrueRegions
from vadjax.tables import read_table

_FRAME = np.eye(6)[1]  # Among a region's track, frame and box.


class Annotation(NamedTuple):
    """A file with rows of track, box, frame, lost, occluded, generated, then words in quotes.

    Attributes:
        size: The frame size that the boxes are in, if it is not the video's own.
        anomalous: Judges a row, given in lower case.
    """

    path: Path
    size: tuple[int, int] | None
    anomalous: Callable[[str], bool]


def assemble_aerial(
    benchmark: Benchmark,
    config: ConfigDict,
    videos: Mapping[str, Path],
    annotations: Mapping[str, Annotation],
    rule: str,
) -> Dataset:
    """Each video is a scene: `data.normal_frames` of it is for training, what follows for tests."""
    if not videos:
        raise benchmark.missing(benchmark.root(config))
    if not config.data.normal_frames:
        raise InputError(
            f"{benchmark.name} has no normal split: name the frames to learn from, "
            "as --config.data.normal_frames='(start, stop)'"
        )
    names = list(dict.fromkeys(map(str, config.data.clips))) or list(videos)
    if unknown := [name for name in names if name not in videos]:
        raise InputError(f"data.clips names {some(unknown)}; the videos are {some(list(videos))}")
    fps, ignore = settings.frame_rate(config, benchmark.fps), settings.ignored_areas(config)
    train, test, truth, short, abnormal = [], [], {}, [], {}
    for name in names:
        whole = open_clip(name, videos[name], fps, scene=name, ignore=ignore)
        train.append(settings.normal_part(whole, config))
        start, length = config.data.normal_frames[1], labels.stated_length(videos[name])
        if name in annotations:
            rows = _anomalies(annotations[name], whole, length)
            marked = np.bincount(rows[:, 1].astype(int), minlength=length) > 0
            if marked[train[-1].start : start].any():
                abnormal[name] = marked
        if start >= length:
            short.append(name)
            continue
        test.append(replace(whole, start=start))
        if name in annotations:
            regions = cache(partial(TrueRegions.of, rows[rows[:, 1] >= start] - start * _FRAME))
            truth[name] = Truth(length - start, regions=regions, derived=True)
    if abnormal:
        raise _not_normal(config.data.normal_frames, abnormal, rule)
    notes = [f"no frames are left to test on in {some(short)}"] if short else []
    if unlabelled := [clip.name for clip in test if clip.name not in truth]:
        notes.append(f"clips with no annotations: {some(unlabelled)}")
    if len(names) < benchmark.counts["test"]:
        notes.append(f"{len(names)} of {benchmark.counts['test']} videos are used")
    train = settings.with_tracks(train, config, "train", notes)
    test = settings.with_tracks(test, config, "test", notes)
    origin = f"derived, and not the data set's own: {rule}"
    return Dataset(
        benchmark.name, train, test, truth, fps, origin, tuple(notes), partial=bool(notes)
    )


def _not_normal(
    span: tuple[int, int], abnormal: Mapping[str, Bool[np.ndarray, " frame"]], rule: str
) -> InputError:
    name, marked = next(iter(abnormal.items()))
    runs = np.flatnonzero(np.diff(np.r_[True, marked, True])).reshape(-1, 2).tolist()
    longest = max(runs, key=lambda run: run[1] - run[0], default=None)
    advice = f"longest normal range is {tuple(longest)}" if longest else "frames are all anomalous"
    return InputError(
        f"data.normal_frames is {span}, but the labels mark some of those frames in "
        f"{some(list(abnormal))} ({rule}); choose another range, or other videos with "
        f"--config.data.clips. {name}'s {advice}"
    )


def _anomalies(annotation: Annotation, clip: Clip, length: int) -> Float[np.ndarray, "row 6"]:
    """The track, frame and box of each anomalous row of a whole video."""
    table = read_table(annotation.path)
    rows = table.numbers(range(7), ragged=True)
    track, box, frame, lost = rows[:, 0], rows[:, 1:5], rows[:, 5], rows[:, 6] != 0
    labels.check_boxes(table, np.where(lost, 0, frame), box, length)
    box = box * np.tile(np.divide(clip.size, annotation.size or clip.size), 2)
    anomalous = np.array([annotation.anomalous(row.lower()) for row in table.rows], bool)
    return np.column_stack([track, frame, box])[anomalous & ~lost]
