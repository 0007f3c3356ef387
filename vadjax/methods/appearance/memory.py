"""A bounded memory of what each place looks like, and of how long each such look stayed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from vadjax.methods.appearance.distances import distance
from vadjax.methods.appearance.stays import Sighting, sighted
from vadjax.sensors.looks.table import LOOK_SECONDS, decode

SAME = 0.45  # In training, two looks at one thing are at most this far apart.
CHANGED = 0.7  # From this distance, something has come to a cell or left it.
MIN_STAY_SECONDS = 5.0  # What stays for less is passing.
FOREVER = float(np.finfo(np.float32).max)


class Stretch(NamedTuple):
    """Unbroken normal footage: its looks, and which of them stands at each turn."""

    code: UInt8[np.ndarray, "look down across byte"]
    shown: Int[np.ndarray, " turn"]


class Memory(NamedTuple):
    """Each cell has examples of its own.

    Attributes:
        stay: The longest that something like the example stayed, in seconds; 0 if it only passed.
        turn: When it was first seen, with all training joined end to end.
    """

    code: UInt8[np.ndarray, "down across example byte"]
    stay: Float[np.ndarray, "down across example"]
    turn: Int[np.ndarray, "down across example"]

    def examples(self) -> Float[np.ndarray, "down across channel example"]:
        return np.ascontiguousarray(decode(self.code).swapaxes(2, 3))

    def trodden(self) -> Bool[np.ndarray, "down across"]:
        """Where something passed that is unlike all that stays there."""
        trodden = np.zeros(self.stay.shape[:2], bool)
        for cell in np.ndindex(trodden.shape):
            features = decode(self.code[cell])
            likeness = features @ features[self.stay[cell] > 0].T
            trodden[cell] = distance(likeness.max(axis=1)).max() >= CHANGED
        return trodden


def turns_of(stretches: Sequence[Stretch]) -> Iterator[Int[np.ndarray, " look"]]:
    """For each stretch, the turn of each look, with all joined end to end."""
    offset = 0
    for code, shown in stretches:
        yield offset + np.searchsorted(shown, np.arange(len(code)))
        offset += len(shown)


def remember(stretches: Sequence[Stretch], examples: int) -> Memory:
    """Keeps the examples that cover what was seen, however seldom: a short dusk as a long day."""
    stays = np.concatenate([stay_seconds(stretch) for stretch in stretches])
    turns = np.concatenate(list(turns_of(stretches)))
    shape = (*stays.shape[1:], min(examples, len(turns)))
    memory = Memory(
        np.zeros((*shape, stretches[0].code.shape[-1]), np.uint8),
        np.zeros(shape, np.float32),
        np.zeros(shape, np.int32),
    )
    for y, x in np.ndindex(shape[:2]):
        code = np.concatenate([stretch.code[:, y, x] for stretch in stretches])
        chosen, memory.stay[y, x] = covering(decode(code), stays[:, y, x], shape[2])
        memory.code[y, x], memory.turn[y, x] = code[chosen], turns[chosen]
    return memory


def stay_seconds(stretch: Stretch) -> Float[np.ndarray, "look down across"]:
    """How long what each cell shows stayed in all. One that the footage cuts short has no end."""
    code, shown = stretch
    before, after = _ages(code, shown), _ages(code, shown[::-1])[::-1]
    turn = np.arange(len(shown))[:, None, None]
    seconds = (before + after + 1) * LOOK_SECONDS
    cut = (before == turn) | (after == turn[::-1])
    stays = np.where(seconds < MIN_STAY_SECONDS, 0, np.where(cut, FOREVER, seconds))
    return stays[np.searchsorted(shown, np.arange(len(code)))].astype(np.float32)


def _ages(code: np.ndarray, shown: np.ndarray) -> Int[np.ndarray, "turn down across"]:
    ages = np.zeros((len(shown), *code.shape[1:3]), np.int32)
    recent: tuple[Sighting, ...] = ()
    for turn, look in enumerate(shown):
        features = recent[-1].features if turn and look == shown[turn - 1] else decode(code[look])
        recent = sighted(recent, features, SAME, turn)
        ages[turn] = (turn - recent[-1].since) * recent[-1].steady
    return ages


def covering(
    features: Float[np.ndarray, "look channel"], stays: Float[np.ndarray, " look"], count: int
) -> tuple[Int[np.ndarray, " example"], Float[np.ndarray, " example"]]:
    """Farthest-point sampling of one cell, and each example's stay.

    The first is the most usual look, which stays for ever even where leaves or water never rest.
    Up to half of the examples are then taken from what stays, and the rest from everything.
    """
    staying = stays > 0
    chosen = [int(np.argmax(features @ features.mean(axis=0)))]
    likeness, nearest = features @ features[chosen[0]], np.zeros(len(features), int)
    for example in range(1, count):
        likeness[chosen[-1]] = np.inf
        waiting = staying & (likeness < np.inf) & (example < count // 2)
        candidates = np.where(waiting, likeness, np.inf) if waiting.any() else likeness
        chosen.append(int(np.argmin(candidates)))
        new = features @ features[chosen[-1]]
        if waiting.any():
            nearest[new > likeness] = example
        np.maximum(likeness, new, out=likeness)
    stay = stays[chosen]
    np.maximum.at(stay, nearest, stays)
    stay[0] = FOREVER
    return np.array(chosen), stay
