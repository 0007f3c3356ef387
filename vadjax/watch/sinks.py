"""The small sinks. `report/results.py` has the one that writes a clip's files."""

import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from typing import NamedTuple

from tqdm import tqdm

from vadjax.core.clip import Clip
from vadjax.regions import Regions
from vadjax.scoring.events import Event, Sink
from vadjax.scoring.loop import FrameScores, Scored


class Result(NamedTuple):
    """`frames` has the columns frame, time, raw, score and alarm; `events` have all ended."""

    frames: FrameScores
    regions: Regions
    events: list[Event]


class Collector(Sink):
    """Keeps results in memory, but for the tracks and block maps, which outweigh the rest."""

    def __init__(self) -> None:
        self._frames, self._regions = [FrameScores.empty()], [Regions.empty()]
        self._events: list[Event] = []

    def frames(self, scored: Scored) -> None:
        self._frames.append(scored.frames)
        self._regions.append(scored.regions)

    def event(self, change: str, event: Event) -> None:
        self._events += [event] * (change == "end")

    def take(self) -> Result:
        """What has come since the last call."""
        result = Result(FrameScores.join(self._frames), Regions.join(self._regions), self._events)
        self._frames, self._regions, self._events = self._frames[:1], self._regions[:1], []
        return result


class ProgressBar(Sink):
    def __init__(self, bar: tqdm) -> None:
        self._bar = bar

    def frames(self, scored: Scored) -> None:
        self._bar.update(len(scored.frames))


class JsonLines(Sink):
    """Prints each change. `wall_time` turns a frame's time into Unix time."""

    def __init__(self, clip: Clip, wall_time: Callable[[float], float]) -> None:
        self.clip, self._wall_time = clip, wall_time

    def event(self, change: str, event: Event) -> None:
        seconds = event.first_time if change == "start" else event.last_time
        moment = datetime.fromtimestamp(self._wall_time(seconds)).astimezone()
        head = {"event": change, "clip": self.clip.name}
        head["wall_time"] = moment.isoformat("T", "milliseconds")
        fields = {k: v for k, v in asdict(event).items() if k not in ("outline", "expected")}
        print(json.dumps(head | fields), flush=True)
