"""The camera cue: trouble that lasts is an alarm, and a view that changes slowly is followed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from vadjax.core.clip import Clip, by_scene
from vadjax.core.footage import Footage
from vadjax.methods.camera.troubles import Trouble, trouble_of
from vadjax.methods.camera.views import (
    Views,
    camera_moves,
    is_unchanged,
    joined,
    learn_views,
    views_in,
)
from vadjax.methods.interface import Cue, State
from vadjax.regions import Findings, Regions
from vadjax.sensors.glances import GLANCES_PER_SECOND, TILES

_WORDING = {
    "covered": "the camera is covered",
    "partly covered": "part of the camera's view is covered",
    "obscured": "the camera is covered or turned away",
    "blurred": "the picture is blurred",
    "turned": "the camera is turned away",
    "frozen": "the picture is frozen",
    "black": "the picture is black",
}
_FOLLOW_SECONDS = 60.0
_TOP_SCORE = 2.0
_MOST_ACCEPTED = 8


class Carry(NamedTuple):
    """Times are in seconds.

    Attributes:
        known: The scene's views in training; None where the cue is silent.
        accepted: The latest views that stayed turned for long enough to be taken as normal.
        recent: A running mean of the untroubled view, so that dusk or snow is followed.
        sound: The last glance that was judged, if nothing was wrong with it.
        since: When the trouble began, and `until` when it was last seen.
        turned: Since when it has been a turned view and nothing else.
    """

    known: Views | None
    accepted: tuple[Views, ...] = ()
    recent: Views | None = None
    sound: Views | None = None
    trouble: Trouble = Trouble()
    since: float = 0.0
    until: float = 0.0
    turned: float = np.inf
    score: float = 0.0


class CameraCue:
    needs = frozenset({"glances"})
    cue = Cue("camera", "trouble with the camera", _WORDING, "camera", prior=1.0, mutes=True)
    cross_fit = False

    def __init__(self, config: ConfigDict) -> None:
        self._settings = config.camera

    def delay(self, fps: float) -> int:
        return 0

    def fit(self, normal: Sequence[Footage], workdir: Path | None) -> State:
        scenes = by_scene(footage for footage in normal if len(footage.glances))
        views = {
            scene: learn_views(parts, max(self._settings.views, 1))._asdict()
            for scene, parts in scenes.items()
            if not camera_moves(parts, self._settings.nudge)
        }
        return {"scenes": views}

    def start(self, state: State, clip: Clip) -> Carry:
        views = state["scenes"].get(clip.scene)
        return Carry(views and Views(**views))

    def push(self, state: State, carry: Carry, chunk: Footage) -> tuple[Carry, Findings]:
        if carry.known is None or not len(chunk):
            return carry, self.flush(state, carry)
        glances, views, parts, start = chunk.glances, views_in(chunk), [], chunk.start
        for row, frame in enumerate(glances.frame.tolist()):
            parts += _regions(carry, start, frame, chunk.clip)
            time, start = float(chunk.time[frame - chunk.start]), frame
            carry = self._seen(carry, views.at([row]), bool(glances.frozen[row]), time)
        parts += _regions(carry, start, chunk.stop, chunk.clip)
        return carry, Findings(Regions.join([Regions.empty(), *parts]))

    def flush(self, state: State, carry: Carry) -> Findings:
        return Findings(Regions.empty())

    def _seen(self, carry: Carry, now: Views, frozen: bool, time: float) -> Carry:
        settings, wait = self._settings, max(self._settings.seconds, 0.1)
        if not frozen and carry.sound and carry.recent and is_unchanged(carry.sound, now):
            return carry._replace(recent=_followed(carry.recent, now))
        known = joined([views for views in (carry.known, *carry.accepted, carry.recent) if views])
        trouble = trouble_of(now, known, settings)
        if frozen and not trouble.name:
            trouble = Trouble("frozen")
        if not trouble.name:
            if carry.score >= 1 and time - carry.until <= 1.25 * wait:
                return carry
            return Carry(carry.known, carry.accepted, _followed(carry.recent or now, now), now)
        turned = min(carry.turned, time) if trouble.name == "turned" else np.inf
        if time - turned >= 60 * settings.accept_minutes:
            return Carry(carry.known, (*carry.accepted, now)[-_MOST_ACCEPTED:], now)
        # A cover stays where it is, and someone near the lens moves on.
        old, new = carry.trouble.tiles, trouble.tiles
        stays = new.all() or carry.score >= 1 or (old & new).sum() >= 0.7 * old.sum()
        since = carry.since if carry.trouble.name and stays else time
        # The clock has already waited for a freeze. Glances come a little early or late.
        lasted = time - since + (wait if frozen else 0.25 / GLANCES_PER_SECOND)
        score = min(lasted / wait, _TOP_SCORE)
        return carry._replace(
            sound=None, trouble=trouble, since=since, until=time, turned=turned, score=score
        )


def _followed(recent: Views, now: Views) -> Views:
    rate = 1 / (_FOLLOW_SECONDS * GLANCES_PER_SECOND)
    return Views(*(old + rate * (new - old) for old, new in zip(recent, now, strict=True)))


def _regions(carry: Carry, start: int, stop: int, clip: Clip) -> list[Regions]:
    if carry.score < 0.5:
        return []
    rows, columns = np.nonzero(carry.trouble.tiles)
    corners = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    boxes = np.tile(corners * np.tile(np.divide(clip.size, TILES), 2), (stop - start, 1))
    frames = np.arange(start, stop)
    return [Regions.of(frames, boxes, carry.score, "camera", measure=carry.trouble.name)]
