"""A scene's alarm levels: the priors, raised where training is often unlike the rest of itself."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict

from vadjax.methods.appearance.distances import nearby
from vadjax.methods.appearance.memory import Memory, Stretch, turns_of
from vadjax.methods.appearance.reader import Reader
from vadjax.sensors.looks.table import LOOK_SECONDS

HIDDEN_SHARE, MIN_HIDDEN_TURNS = 0.05, 2  # Of all training, on each side of a look.
PERCENTILE = 90  # Not the highest: a rare activity, once hidden, would set the level.
PIECE_TURNS, MAX_LOOKS = 60, 500  # Past that many looks, evenly spaced pieces are read.


def alarm_levels(
    memory: Memory, stretches: Sequence[Stretch], settings: ConfigDict
) -> Float[np.ndarray, " 2"]:
    """For something new, and for something that stays."""
    priors = np.array([settings.new_level, settings.stay_level])
    total = sum(len(stretch.shown) for stretch in stretches)
    gap = max(MIN_HIDDEN_TURNS, HIDDEN_SHARE * total)
    if total <= 2 * gap + 1:
        return priors
    pieces = [
        (code, turns, piece)
        for (code, shown), turns in zip(stretches, turns_of(stretches), strict=True)
        for piece in np.array_split(shown, math.ceil(len(shown) / PIECE_TURNS))
    ]
    every = math.ceil(sum(len(stretch.code) for stretch in stretches) / MAX_LOOKS)
    examples, seen, peaks = memory.examples(), nearby(memory.turn), []
    for code, turns, piece in pieces[::every]:
        reader = Reader(memory, examples, settings)
        for turn, look in enumerate(piece):
            if not turn or look != piece[turn - 1]:
                reader.see(code[look], np.abs(seen - turns[look]) > gap)
            reading = reader.read(turn * LOOK_SECONDS)
            peaks.append((reading.new.max(), reading.stayed.max()))
    return np.maximum(priors, settings.margin * np.percentile(peaks, PERCENTILE, axis=0))
