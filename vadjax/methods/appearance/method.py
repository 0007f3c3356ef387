"""The appearance cue. Its scores need no calibration: 1 is the alarm level in every scene."""

import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int
from ml_collections import ConfigDict

from vadjax.core.clip import Clip, by_scene
from vadjax.core.errors import InputError
from vadjax.core.footage import Footage
from vadjax.methods.appearance.examples import Seen, origins
from vadjax.methods.appearance.kinds import WORDING
from vadjax.methods.appearance.levels import alarm_levels
from vadjax.methods.appearance.memory import Memory, Stretch, remember, turns_of
from vadjax.methods.appearance.reader import Reader, Reading
from vadjax.methods.appearance.things import Places, Thing, things
from vadjax.methods.interface import Cue, State, TooLittleData
from vadjax.regions import Findings, Regions
from vadjax.sensors.looks.table import Looks, turn_of

log = logging.getLogger(__name__)

MAX_EXAMPLES = 1024
LONGEST_TURN_SECONDS = 3.0
HELD_TURNS = 4  # How long an alarm, and its kind, bear on later turns.


@dataclass
class _Carry:
    reader: Reader
    scene: Places
    turn: float = np.nan
    time: float = -np.inf
    watched: float = 0.0
    reading: Reading | None = None
    found: deque[list[Thing]] = field(default_factory=lambda: deque([[]], HELD_TURNS))

    def advance(self, time: float, code: np.ndarray | None) -> list[Thing]:
        if code is not None and not code.any():
            self.reading = None
            self.found.append([])
            return []
        if code is not None:
            self.reader.see(code)
        elif self.reading is None:
            return []
        # Nothing is known to have stayed through a gap in the footage.
        self.watched, self.time = self.watched + min(time - self.time, LONGEST_TURN_SECONDS), time
        last, self.reading = self.reading, self.reader.read(self.watched)
        if self.reading is last:
            self.found.append(self.found[-1])
        else:
            before = [thing for turn in self.found for thing in turn]
            self.found.append(things(self.reading, self.scene, self.reader, before))
        return self.found[-1]


class Appearance:
    """Scores each look against the memory of its place."""

    needs = frozenset({"looks"})
    cross_fit = False
    cue = Cue("appearance", wording=WORDING, prior=1.0)

    def __init__(self, config: ConfigDict) -> None:
        self.settings = config.appearance
        if not 1 <= self.settings.examples <= MAX_EXAMPLES:
            raise InputError(f"config.appearance.examples must be 1 to {MAX_EXAMPLES}")

    def delay(self, fps: float) -> int:
        return 0

    def fit(self, normal: Sequence[Footage], workdir: Path | None) -> State:
        scenes = by_scene(part for part in normal if part.looks.code.any())
        if not scenes:
            raise TooLittleData("the training footage has no frame to look at")
        return {"scenes": [{"name": name, **self._learnt(parts)} for name, parts in scenes.items()]}

    def start(self, state: State, clip: Clip) -> _Carry | None:
        learnt = next((scene for scene in state["scenes"] if scene["name"] == clip.scene), None)
        if learnt is None:
            log.warning("%s: the look of its scene was not learnt, so is not checked", clip.name)
            return None
        memory = Memory(*(np.asarray(learnt[name]) for name in Memory._fields))
        scene = Places(*(np.asarray(learnt[name]) for name in Places._fields))
        return _Carry(Reader(memory, memory.examples(), self.settings), scene)

    def push(
        self, state: State, carry: _Carry | None, chunk: Footage
    ) -> tuple[_Carry | None, Findings]:
        if carry is None:
            return None, Findings(Regions.empty())
        looks, grid = chunk.looks, carry.scene.trodden.shape
        if len(looks) and looks.code.shape[1:3] != grid:
            raise InputError(f"{chunk.clip.name} does not have the frame size that was learnt")
        frames, due = chunk.start + np.arange(len(chunk.time)), _due(chunk, carry.turn)
        codes = dict(zip(looks.frame.tolist(), looks.code, strict=True))
        turns = [carry.found[-1]]
        for frame, time in zip(frames[due].tolist(), chunk.time[due].tolist(), strict=True):
            turns.append(carry.advance(time, codes.get(frame)))
        if len(frames):
            carry.turn = float(turn_of(chunk.time[-1]))
        shown = [turns[turn] for turn in due.cumsum()]
        return carry, Findings(_regions(frames, shown, np.divide(chunk.clip.size, grid[::-1])))

    def flush(self, state: State, carry: _Carry | None) -> Findings:
        return Findings(Regions.empty())

    def _learnt(self, parts: Sequence[Footage]) -> State:
        stretches = [_stretch(part) for part in parts]
        memory = remember(stretches, self.settings.examples)
        scene = Places(alarm_levels(memory, stretches, self.settings), memory.trodden())
        seen = [
            Seen(part.clip, turns, part.time[_usable(part.looks).frame - part.start])
            for part, turns in zip(parts, turns_of(stretches), strict=True)
        ]
        return memory._asdict() | scene._asdict() | {"origins": origins(seen)}


def _due(footage: Footage, last_turn: float) -> Bool[np.ndarray, " frame"]:
    """The first frame of each turn, and every frame that has a look."""
    due = np.diff(turn_of(footage.time), prepend=last_turn) != 0
    due[footage.looks.frame - footage.start] = True
    return due


def _usable(looks: Looks) -> Looks:
    seen = np.asarray(looks.code.any(axis=(1, 2, 3)))
    return looks if seen.all() else looks[seen]


def _stretch(footage: Footage) -> Stretch:
    frames = footage.start + np.flatnonzero(_due(footage, np.nan))
    looks = _usable(footage.looks)
    shown = np.searchsorted(looks.frame, frames, side="right") - 1
    return Stretch(looks.code, shown[shown >= 0])


def _regions(
    frames: Int[np.ndarray, " frame"], found: list[list[Thing]], cell_size: Float[np.ndarray, " 2"]
) -> Regions:
    rows = [thing for shown in found for thing in shown]
    return Regions.of(
        np.repeat(frames, [len(shown) for shown in found]),
        np.reshape([thing.box for thing in rows], (-1, 4)) * np.tile(cell_size, 2),
        [thing.score for thing in rows],
        Appearance.cue.name,
        kind=[thing.kind for thing in rows],
        measure=[thing.kind for thing in rows],
    )
