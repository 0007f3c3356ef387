"""Alarms against labelled spans of time: events found, their kind and delay, and false alarms."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from vadjax.tracks.boxes import iou

IGNORE = "ignore"
MARGIN_SECONDS = 2.0  # Around each span, frames are neither normal nor anomalous.
MERGE_SECONDS = 1.0
MIN_IOU = 0.1
_ROUNDING_SECONDS = 1e-6


class Span(NamedTuple):
    """Seconds of a clip, both ends included. The box is in shares of the frame."""

    start: float
    end: float
    kind: str
    box: tuple[float, ...] | None = None

    def holds(
        self, time: Float[np.ndarray, " frame"], margin: float = 0.0
    ) -> Bool[np.ndarray, " frame"]:
        margin += _ROUNDING_SECONDS
        return (time >= self.start - margin) & (time <= self.end + margin)


class Alarms(NamedTuple):
    """One clip's frames, and those of its regions that reach the threshold.

    Attributes:
        box: In shares of the frame.
        kind: What each region is said to be, if the detector says so.
    """

    time: Float[np.ndarray, " frame"]
    alarm: Bool[np.ndarray, " frame"]
    frame: Int[np.ndarray, " region"]
    box: Float[np.ndarray, "region 4"]
    score: Float[np.ndarray, " region"]
    kind: np.ndarray | None = None


class Outcome(NamedTuple):
    """`delay` is None for an event that was missed, and `named` for one that was given no kind."""

    span: Span
    delay: float | None
    named: str | None


class Tally(NamedTuple):
    """One clip's events and false alarms."""

    outcomes: list[Outcome]
    false_alarms: int
    false_seconds: float
    normal_seconds: float


def frame_labels(
    spans: Sequence[Span], time: Float[np.ndarray, " frame"]
) -> tuple[Bool[np.ndarray, " frame"], Bool[np.ndarray, " frame"]]:
    """The anomalous frames, and the normal ones. Some are neither."""
    anomalous, near = np.zeros((2, len(time)), bool)
    for span in spans:
        near |= span.holds(time, MARGIN_SECONDS)
        if span.kind != IGNORE:
            anomalous |= span.holds(time)
    return anomalous, ~near


def outcome(span: Span, alarms: Alarms) -> Outcome:
    """Each frame that finds the event names it by its highest region; most frames decide."""
    finding = alarms.alarm & span.holds(alarms.time)
    rows = np.flatnonzero(finding[alarms.frame])
    if span.box is not None:
        rows = rows[iou(alarms.box[rows], np.array([span.box], float))[:, 0] >= MIN_IOU]
        finding = np.bincount(alarms.frame[rows], minlength=len(finding)) > 0
    if not finding.any():
        return Outcome(span, None, None)
    delay = max(float(alarms.time[finding.argmax()]) - span.start, 0.0)
    if alarms.kind is None or not len(rows):
        return Outcome(span, delay, None)
    rows = rows[np.argsort(-alarms.score[rows], kind="stable")]
    highest = rows[np.unique(alarms.frame[rows], return_index=True)[1]]
    return Outcome(span, delay, Counter(alarms.kind[highest].tolist()).most_common(1)[0][0])


def tally(spans: Sequence[Span], alarms: Alarms, fps: float) -> Tally:
    normal = frame_labels(spans, alarms.time)[1]
    false = alarms.time[alarms.alarm & normal]
    return Tally(
        [outcome(span, alarms) for span in spans if span.kind != IGNORE],
        int((np.diff(false, prepend=-np.inf) > MERGE_SECONDS + _ROUNDING_SECONDS).sum()),
        len(false) / fps,
        int(normal.sum()) / fps,
    )


def event_metrics(tallies: Sequence[Tally]) -> dict[str, Any]:
    """Over all clips. A figure with nothing to be taken from is None."""
    outcomes = [outcome for part in tallies for outcome in part.outcomes]
    count = sum(part.false_alarms for part in tallies)
    seconds = sum(part.false_seconds for part in tallies)
    normal = sum(part.normal_seconds for part in tallies)
    return _found(outcomes) | {
        "kinds": {
            kind: _found([outcome for outcome in outcomes if outcome.span.kind == kind])
            for kind in sorted({outcome.span.kind for outcome in outcomes})
        },
        "false_alarms": count,
        "false_seconds": seconds,
        "normal_seconds": normal,
        "false_alarms_per_hour": 3600 * count / normal if normal else None,
        "false_share": seconds / normal if normal else None,
    }


def _found(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    delays = [outcome.delay for outcome in outcomes if outcome.delay is not None]
    return {
        "labelled": len(outcomes),
        "found": len(delays),
        "right_kind": sum(outcome.named == outcome.span.kind for outcome in outcomes),
        "median_delay": float(np.median(delays)) if delays else None,
    }
