"""The direction cue: a mover that keeps going against a one-way place is an alarm."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from vadjax.core.clip import Clip, by_scene
from vadjax.core.footage import Footage
from vadjax.methods.camera.views import camera_moves
from vadjax.methods.direction.lanes import count_passes, way_of, wrong_ways
from vadjax.methods.direction.movers import Mover, added, followed, movers_in, stride_at
from vadjax.methods.interface import Cue, State
from vadjax.motion.view import View
from vadjax.regions import Findings, Regions
from vadjax.video.picture import corner_travel

_TOP_SCORE = 2.0


class Carry(NamedTuple):
    """`wrong` and `taken` are by way and block, and None where no place is one-way."""

    wrong: np.ndarray | None
    taken: np.ndarray | None
    view: View
    movers: list[Mover]
    found: list[tuple[list[float], float]]


class DirectionCue:
    needs = frozenset({"blocks"})
    cue = Cue("direction", "goes the wrong way", kind="wrong_way", prior=1.0)
    cross_fit = False

    def __init__(self, config: ConfigDict) -> None:
        self._settings, self._nudge = config.direction, config.camera.nudge

    def delay(self, fps: float) -> int:
        return 0

    def fit(self, normal: Sequence[Footage], workdir: Path | None) -> State:
        scenes = {}
        for scene, parts in by_scene(footage for footage in normal if len(footage)).items():
            grid = max(parts, key=len).blocks.occupancy.shape[1:]
            if not camera_moves(parts, self._nudge):
                passes = count_passes([p for p in parts if p.blocks.occupancy.shape[1:] == grid])
                wrong = wrong_ways(passes, self._settings)
                if wrong.any():
                    scenes[scene] = {"wrong": wrong, "taken": (passes > 0) & ~wrong}
        return {"scenes": scenes}

    def start(self, state: State, clip: Clip) -> Carry:
        lanes = state["scenes"].get(clip.scene, {})
        return Carry(lanes.get("wrong"), lanes.get("taken"), View(clip.size, clip.fps), [], [])

    def push(self, state: State, carry: Carry, chunk: Footage) -> tuple[Carry, Findings]:
        blocks, clip = chunk.blocks, chunk.clip
        if carry.wrong is None or blocks.occupancy.shape[1:] != carry.wrong.shape[1:]:
            return carry, self.flush(state, carry)
        rows, stride = [], stride_at(clip.fps)
        for row, frame in enumerate(range(chunk.start, chunk.stop)):
            carry.view.push(chunk.camera[row])
            if frame % stride == 0:
                time, now = float(chunk.time[row]), []
                if corner_travel(carry.view.pose[:2], clip.size) <= self._nudge * clip.size[0]:
                    now = movers_in(blocks.occupancy[row], blocks.heading[row], time)
                movers = followed(carry.movers, now, time, stride / clip.fps)
                found = [
                    (_box(mover, blocks.occupancy.shape[1:], clip), score)
                    for mover in now
                    if (score := self._judged(mover, carry)) >= 0.5
                ]
                carry = carry._replace(movers=movers, found=found)
            rows += [(frame, box, score) for box, score in carry.found]
        frames, boxes, scores = zip(*rows, strict=True) if rows else ((), (), ())
        return carry, Findings(Regions.of(frames, boxes, scores, "direction", measure="direction"))

    def flush(self, state: State, carry: Carry) -> Findings:
        return Findings(Regions.empty())

    def _judged(self, mover: Mover, carry: Carry) -> float:
        """Adds its step to the evidence. Over unknown ground, that stays as it is."""
        assert carry.wrong is not None and carry.taken is not None
        way, half = way_of(mover), len(mover.cells) / 2
        if np.count_nonzero(carry.taken[way].take(mover.cells)) >= half:
            mover.against = 0.0, 0.0
        elif np.count_nonzero(carry.wrong[way].take(mover.cells)) >= half:
            mover.against = added(mover.against, mover.step)
        needed = max(self._settings.seconds, 0.01), max(self._settings.blocks, 0.01)
        return min(mover.against[0] / needed[0], mover.against[1] / needed[1], _TOP_SCORE)


def _box(mover: Mover, grid: tuple[int, ...], clip: Clip) -> list[float]:
    y, x = np.divmod(mover.cells, grid[1])
    corners = np.array([x.min(), y.min(), x.max() + 1, y.max() + 1])
    return (corners * np.tile(np.divide(clip.size, grid[::-1]), 2)).tolist()
