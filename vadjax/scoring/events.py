"""Alarms merged into events, each with its place and its cause in words."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vadjax.regions import NO_TRACK, Regions
from vadjax.scoring.loop import Scored

# Under this ratio a number would not explain the alarm.
_NOTABLE_RATIO = 1.3
_MEASURED_WORDS = {
    "speed": "moves {:.1f} times faster than is normal here",
    "width": "is {:.1f} times wider for its height than is normal",
    "size": "is {:.1f} times the size that is normal here",
}
_PLAIN_WORDS = {"kinematics": "unusual movement", "motion": "unusual motion for this place"}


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


def describe(cue: str, measure: str, ratio: float, category: str) -> str:
    if cue == "class":
        return f"a class never seen in training: {category}"
    if ratio >= _NOTABLE_RATIO:
        return _MEASURED_WORDS[measure].format(ratio)
    return _PLAIN_WORDS.get(cue, f"unusual {cue}")


def cause(regions: Regions) -> dict[str, Any]:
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
            cue, str(regions.measure[row]), float(regions.ratio[row]), str(regions.category[row])
        ),
        "outline": sketch(regions.outline[row]),
        "expected": sketch(regions.expected[row]),
    }


class EventFinder:
    """Follows a clip's results in order.

    Attributes:
        current: The event that is still going on, or may yet be resumed.
    """

    def __init__(self, merge_frames: int, fps: float | None = None) -> None:
        """With `fps`, pauses are measured in time, which holds across gaps and changes of rate."""
        self._fps = fps
        self.current: Event | None = None
        self._merge_frames, self._best_region = merge_frames, -np.inf

    def push(self, scored: Scored) -> list[tuple[str, Event]]:
        """Returns what changed: ("start", event) and ("end", event), in order."""
        changes = []
        frames = scored.frames
        for row in np.flatnonzero(frames.alarm):
            frame, time, score = int(frames.frame[row]), float(frames.time[row]), frames.score[row]
            changes += self._end_before(frame, time)
            started = self.current is None
            event = self.current or Event(frame, frame, time, time, frame, float(score))
            event = replace(event, last_frame=frame, last_time=time)
            event = replace(event, peak_score=max(event.peak_score, float(score)))
            regions = scored.regions.between(frame, frame + 1)
            if len(regions) and regions.score.max() > self._best_region:
                event, self._best_region = (
                    replace(event, peak_frame=frame, **cause(regions)),
                    regions.score.max(),
                )
            self.current = event
            changes += [("start", event)] if started else []
        return changes + self._end_before(int(frames.frame[-1]), float(frames.time[-1]), 1)

    def flush(self) -> list[tuple[str, Event]]:
        return self._end_before(np.inf, np.inf)

    def _end_before(self, frame: float, time: float, later: int = 0) -> list[tuple[str, Event]]:
        event = self.current
        if event is None:
            return []
        since = (time - event.last_time) * self._fps if self._fps else frame - event.last_frame
        if since + later < self._merge_frames + 1.5:
            return []
        self.current, self._best_region = None, -np.inf
        return [("end", event)]
