"""Which clips of a data set a method uses, at what size, and how much of them."""

import logging
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from vadjax.clip import Clip, by_scene
from vadjax.datasets import Dataset, load_dataset
from vadjax.errors import InputError
from vadjax.footage import ALL_INPUTS, Input
from vadjax.methods import build_method
from vadjax.methods.interface import Method
from vadjax.pipeline.measure import available_inputs
from vadjax.video.read import expected_frames
from vadjax.video.sizes import Size

log = logging.getLogger(__name__)

SAMPLE_SECONDS = 30.0


class Selection(NamedTuple):
    """Training clips are at their scene's size, one of `sizes`; test clips keep their own."""

    method: Method
    inputs: frozenset[Input]
    dataset: Dataset
    sizes: dict[str, Size]

    def measured_test_clips(self) -> list[Clip]:
        return [at_size(clip, self.sizes.get(clip.scene)) for clip in self.dataset.test]


def open_dataset(config: ConfigDict) -> Dataset:
    """Loads the data set, and says what it lacks."""
    dataset = load_dataset(config)
    for note in dataset.notes:
        log.info("%s: %s", dataset.name, note)
    for reason in dataset.unreadable:
        log.error("%s", reason)
    return dataset


def select(config: ConfigDict, dataset: Dataset, method: Method | None = None) -> Selection:
    """Builds the method for the inputs that all clips have, and keeps the clips that feed it."""
    offers = {clip: available_inputs(clip) for clip in dataset.train + dataset.test}
    inputs = ALL_INPUTS.intersection(*offers.values())
    method = method or build_method(config, inputs)
    train, test = (
        [clip for clip in clips if method.needs <= offers[clip]]
        for clips in (dataset.train, dataset.test)
    )
    if not train:
        raise InputError(f"{config.method} needs training videos, and {dataset.name} has none here")
    if unfed := len(offers) - len(train) - len(test):
        log.warning("%d clips are left out, as %s needs their video", unfed, config.method)

    scenes = by_scene(train)
    sizes = {
        name: Counter(c.size for c in clips).most_common(1)[0][0] for name, clips in scenes.items()
    }
    if dataset.name == "folder" and not config.data.tracks:
        budget = 60 * config.calibration.budget_minutes
        train = [sample for clips in scenes.values() for sample in sampled(clips, budget)]
    train = [at_size(clip, sizes[clip.scene]) for clip in train]
    return Selection(method, inputs, replace(dataset, train=train, test=test), sizes)


def at_size(clip: Clip, size: Size | None) -> Clip:
    """Ready tracks are in their video's own pixels, so such a clip keeps its size."""
    return replace(clip, size=size) if size and not clip.tracks else clip


def sampled(clips: list[Clip], budget_seconds: float) -> list[Clip]:
    """All of one camera's clips or, past the budget, short stretches evenly spaced over them."""
    seconds = np.array([expected_frames(clip) / clip.fps for clip in clips])
    if seconds.sum() <= budget_seconds:
        return clips
    length = min(SAMPLE_SECONDS, float(np.median(seconds[seconds > 0])), budget_seconds / 4)
    count, ends = int(budget_seconds / length), seconds.cumsum()
    log.info(
        "%s: learning from %d stretches of %.0f s, spread over %.0f minutes of footage",
        *(clips[0].scene, count, length, ends[-1] / 60),
    )
    samples = []
    for middle in (np.arange(count) + 0.5) * ends[-1] / count:
        index = int(np.searchsorted(ends, middle))
        clip, latest = clips[index], max(seconds[index] - length, 0)
        offset = float(np.clip(middle - (ends[index] - seconds[index]) - length / 2, 0, latest))
        frames = round(min(length, seconds[index]) * clip.fps)
        if clip.video and clip.video.is_dir():
            start = clip.start + round(offset * clip.fps)
            samples.append(replace(clip, start=start, stop=start + frames))
        else:
            samples.append(replace(clip, seek=offset + clip.start / clip.fps, start=0, stop=frames))
    return list(dict.fromkeys(samples))
