"""Fits a method, and calibrates it on normal footage that the fit did not see."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from vadjax.clip import by_scene
from vadjax.footage import Footage, Input
from vadjax.methods.interface import Method, State, TooLittleData
from vadjax.metrics.frames import smooth
from vadjax.pipeline.folds import Fold, split, without
from vadjax.regions import Findings, Regions
from vadjax.scoring.alarms import (
    AlarmRule,
    count_alarms,
    find_peaks,
    odd_count,
    sustained,
    threshold_for,
)
from vadjax.scoring.combining import combined
from vadjax.scoring.events import cause
from vadjax.scoring.loop import MethodRun, chunks, highest
from vadjax.scoring.model import Model, Scene, cue_scores
from vadjax.scoring.tails import Tails, fit_tails
from vadjax.video.fingerprint import fingerprint
from vadjax.video.views import sample_views

LISTED_MOMENTS = 5


class HeldOut(NamedTuple):
    """Normal footage, and its raw regions from a fit that did not see it."""

    footage: Footage
    regions: Regions

    @property
    def scene(self) -> str:
        return self.footage.scene


class Moment(NamedTuple):
    """One of the highest excursions in training; `odd` if it is taken for not normal."""

    part: HeldOut
    height: float
    odd: bool


def fit_model(
    config: ConfigDict,
    method: Method,
    inputs: frozenset[Input],
    normal: Sequence[Footage],
    workdir: Path | None = None,
) -> Model:
    """Calibrates first, so that moments which are not normal stay out of the final fit."""
    held_out, state = _hold_out(config, method, normal, workdir)
    moments = _oddest_moments(config, held_out)
    cuts = defaultdict(list)
    for footage in (moment.part.footage for moment in moments if moment.odd):
        cuts[footage.clip].append((footage.start, footage.stop))
    held_out = [
        _within(part, rest.start, rest.stop)
        for part in held_out
        for rest in without(part.footage, cuts[part.footage.clip])
    ]
    if method.cross_fit or config.calibration.refit:
        clean = [rest for footage in normal for rest in without(footage, cuts[footage.clip])]
        state = method.fit(clean, workdir and workdir / "final")

    tails = _tails(held_out)
    scenes, held_by_scene = {}, by_scene(held_out)
    for name, own in by_scene(normal).items():
        clip = max(own, key=len).clip
        parts = held_by_scene.get(name, [])
        # A scene whose held-out footage shows nothing borrows the other scenes' peaks.
        shown = any(len(part.regions) for part in parts)
        peaks = count_alarms(_levels(config, tails, parts if shown else held_out), config, clip.fps)
        threshold = threshold_for(peaks, config.alarm.per_hour)
        views = sample_views([part.clip for part in own])
        scenes[name] = Scene(clip.size, clip.fps, clip.ignore, threshold, peaks, views)
    classes = {str(c) for part in normal if part.tracks for c in np.unique(part.tracks.category)}
    return Model(
        config=config,
        method=method,
        inputs=inputs,
        state=state,
        tails=tails,
        scenes=scenes,
        classes=tuple(sorted(classes)),
        clips=tuple(dict.fromkeys(part.clip.name for part in normal)),
        digest=footage_digest(normal),
        odd_moments=[_listed(config, tails, moment) for moment in moments],
    )


def footage_digest(normal: Sequence[Footage]) -> str:
    keys = [fingerprint(part.clip, part.scene) for part in normal]
    return hashlib.sha256("".join(keys).encode()).hexdigest()


def _hold_out(
    config: ConfigDict, method: Method, normal: Sequence[Footage], workdir: Path | None
) -> tuple[list[HeldOut], State]:
    """Held-out scores, and the state of the last fit that gave some."""
    folds = split(normal, config.calibration.folds, config.calibration.gap)
    journal = None
    if not method.cross_fit:
        folds, journal = [_most_typical(folds)], workdir and workdir / "hold-out"
    held_out, state = [], {}
    shortage = TooLittleData("the footage is too short or too empty to set an alarm threshold")
    for fold in tqdm(folds, "calibrating", unit="fold", leave=False, disable=None):
        try:
            with _quiet(method.cross_fit):
                state = method.fit(fold.fitted, journal)
        except TooLittleData as error:
            shortage = error
            continue
        held_out += [HeldOut(part, _raw_regions(method, state, part)) for part in fold.held_out]
    if not any(len(part.regions) for part in held_out):
        raise shortage
    return held_out, state


@contextmanager
def _quiet(wanted: bool) -> Iterator[None]:
    """The final fit says all that each fold's would."""
    log = logging.getLogger("vadjax.methods")
    level = log.level
    log.setLevel(logging.ERROR if wanted else level)
    try:
        yield
    finally:
        log.setLevel(level)


def _most_typical(folds: list[Fold]) -> Fold:
    def size(part: Footage) -> int:
        return len(part if part.tracks is None else part.tracks)

    rows = np.array([sum(map(size, fold.held_out)) for fold in folds])
    return folds[int(np.argmin(np.abs(rows - rows.mean())))]


def _raw_regions(method: Method, state: State, footage: Footage) -> Regions:
    run = MethodRun(method, state, footage.clip)
    parts = [run.push(chunk).regions.without_sketches() for chunk in chunks(footage)]
    regions = Regions.join([*parts, run.flush().regions.without_sketches()])
    return regions[np.argsort(regions.frame, kind="stable")]


def _tails(held_out: list[HeldOut]) -> Tails:
    return fit_tails((part.scene, part.regions) for part in held_out)


def _within(part: HeldOut, start: int, stop: int) -> HeldOut:
    return HeldOut(part.footage.between(start, stop), part.regions.between(start, stop))


def _final_regions(config: ConfigDict, tails: Tails, part: HeldOut) -> Regions:
    findings = cue_scores(config, tails, part.scene, Findings(part.regions))
    return combined(config, tails, findings.regions)


def _levels(config: ConfigDict, tails: Tails, parts: list[HeldOut]) -> list[np.ndarray]:
    """The score that each frame sustains for an alarm's least length."""
    levels = []
    for part in parts:
        rule = AlarmRule.at(config, part.footage.clip.fps)
        raw = highest(_final_regions(config, tails, part), part.footage.start, part.footage.stop)
        levels.append(sustained(smooth(raw, rule.sigma), rule.min_frames))
    return levels


def _oddest_moments(config: ConfigDict, held_out: list[HeldOut]) -> list[Moment]:
    tails, moments = _tails(held_out), []
    for parts in by_scene(held_out).values():
        levels = _levels(config, tails, parts)
        peaks, excursions = find_peaks(levels, config, parts[0].footage.clip.fps)
        odd = odd_count(peaks, np.concatenate(levels), config.calibration.odd_share)
        for rank, (height, stretch, start, stop) in enumerate(excursions[: odd + LISTED_MOMENTS]):
            first = parts[stretch].footage.start
            part = _within(parts[stretch], first + start, first + stop)
            moments.append(Moment(part, height, rank < odd))
    return sorted(moments, key=lambda moment: -moment.height)


def _listed(config: ConfigDict, tails: Tails, moment: Moment) -> dict[str, Any]:
    footage, regions = moment.part.footage, _final_regions(config, tails, moment.part)
    offset = footage.clip.seek + footage.clip.start / footage.clip.fps
    return {
        "clip": footage.clip.name,
        "first_time": round(offset + float(footage.time[0]), 2),
        "last_time": round(offset + float(footage.time[-1]), 2),
        "score": round(moment.height, 4),
        "description": cause(regions)["description"] if len(regions) else "",
        "set_aside": bool(moment.odd),
    }
