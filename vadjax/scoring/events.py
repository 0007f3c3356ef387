"""Alarms merged into events, each with its place and its cause in words, and what takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vadjax.core.clip import Clip
from vadjax.methods.interface import Cue
from vadjax.regions import NO_TRACK, Regions
from vadjax.scoring.loop import Scored
from vadjax.scoring.model import NEW_CLASS

# Under this ratio a number would not explain the alarm.
_NOTABLE_RATIO = 1.3


@dataclass(frozen=True)
class Event:
    """Times are in seconds. `peak_frame`, and `box` onwards, are those of its highest region."""

    first_frame: int
    last_frame: int
    first_time: float
    last_time: float
    peak_frame: int
    peak_score: float
    box: list[float] | None = None
    track: int | None = None
    cue: str | None = None
    description: str = ""
    outline: list[list[float]] | None = None
    expected: list[list[float]] | None = None


class Sink:
    """Takes one source's results as they come. A subclass overrides what it needs.

    Attributes:
        wants_images: Whether scored frames should bring their pictures, where that is cheap.
    """

    wants_images = False

    def __init__(self, clip: Clip) -> None:
        self.clip = clip

    def frames(self, scored: Scored) -> None:
        """Each frame comes once, in order."""

    def event(self, change: str, event: Event) -> None:
        """`change` is "start" or "end"."""

    def close(self, notes: list[str]) -> None:
        """The source has ended. `notes` say what was wrong with it."""


def describe(cues: Mapping[str, Cue], name: str, measure: str, ratio: float, category: str) -> str:
    if name == NEW_CLASS:
        return f"a class never seen in training: {category}"
    # A patch may be explained by the measure of another cue.
    for cue in (cues.get(name), *cues.values()):
        words = cue and cue.wording.get(measure)
        if words and (ratio >= _NOTABLE_RATIO or "{" not in words):
            return words.format(ratio)
    return cues.get(name, Cue(name)).words or f"unusual {name}"


def cause(cues: Mapping[str, Cue], regions: Regions) -> dict[str, Any]:
    """An event's fields from the highest of some regions."""
    row = int(np.argmax(regions.score))
    cue, track = str(regions.cue[row]), int(regions.track[row])

    def sketch(points: np.ndarray) -> list[list[float]] | None:
        drawn = points.size and np.isfinite(points).all()
        return points.astype(float).round(1).tolist() if drawn else None

    return {
        "box": regions.box[row].astype(float).round(1).tolist(),
        "track": None if track == NO_TRACK else track,
        "cue": cue,
        "description": describe(
            cues,
            cue,
            str(regions.measure[row]),
            float(regions.ratio[row]),
            str(regions.category[row]),
        ),
        "outline": sketch(regions.outline[row]),
        "expected": sketch(regions.expected[row]),
    }


class EventFinder:
    """Follows a clip's results in order.

    Attributes:
        current: The event that is still going on, or may yet be resumed.
    """

    def __init__(self, cues: Mapping[str, Cue], merge_frames: int, fps: float) -> None:
        """Pauses are measured in time, which holds across gaps and changes of rate."""
        self._cues, self._fps = cues, fps
        self.current: Event | None = None
        self._merge_frames, self._best_region = merge_frames, -np.inf

    def push(self, scored: Scored) -> list[tuple[str, Event]]:
        """Returns what changed: ("start", event) and ("end", event), in order."""
        changes = []
        frames = scored.frames
        for row in np.flatnonzero(frames.alarm):
            frame, time, score = int(frames.frame[row]), float(frames.time[row]), frames.score[row]
            changes += self._end_before(time)
            started = self.current is None
            event = self.current or Event(frame, frame, time, time, frame, float(score))
            event = replace(event, last_frame=frame, last_time=time)
            event = replace(event, peak_score=max(event.peak_score, float(score)))
            regions = scored.regions.between(frame, frame + 1)
            if len(regions) and regions.score.max() > self._best_region:
                event, self._best_region = (
                    replace(event, peak_frame=frame, **cause(self._cues, regions)),
                    regions.score.max(),
                )
            self.current = event
            changes += [("start", event)] if started else []
        return changes + self._end_before(float(frames.time[-1]), 1)

    def flush(self) -> list[tuple[str, Event]]:
        return self._end_before(np.inf)

    def _end_before(self, time: float, later: int = 0) -> list[tuple[str, Event]]:
        event = self.current
        if event is None:
            return []
        since = (time - event.last_time) * self._fps
        if since + later < self._merge_frames + 1.5:
            return []
        self.current, self._best_region = None, -np.inf
        return [("end", event)]
