"""What a thing is, from its shape, its place and the last few seconds. Boxes are in cells."""

from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float

from vadjax.methods.appearance.distances import apart
from vadjax.methods.appearance.memory import CHANGED
from vadjax.methods.appearance.reader import Reader

Box = Float[np.ndarray, " 4"]
Cells = Bool[np.ndarray, "down across"]

WORDING = {
    "new_object": "something that this place has never shown",
    "fall": "someone or something has come down, and lies here",
    "off_path": "something is where nothing usually passes",
    "left_object": "an object has been left here",
    "loitering": "someone stays here for longer than is normal",
}
LYING, STANDING = 1.3, 1.5  # The long side over the short one.
FALL_TURNS = 4
ABOVE_CELLS = 3
MIN_TRODDEN_SHARE = 0.02  # With fewer trodden cells, a scene has no paths to leave.
TRAVEL_CELLS = 1.0
RESTLESS = 0.2  # No object at rest changes this much at every turn.


def is_lying(box: Box) -> bool:
    return bool(box[2] - box[0] >= LYING * (box[3] - box[1]))


def has_travelled(before: Box, now: Box) -> bool:
    """Both of its ends have moved the same way, unlike those of someone who stretches out."""
    shift = (now - before).reshape(2, 2)
    return bool(((shift >= TRAVEL_CELLS).all(axis=0) | (shift <= -TRAVEL_CELLS).all(axis=0)).any())


def new_kind(box: Box, cells: Cells, trodden: Cells, reader: Reader) -> str:
    """A fall lies under a place that something has just left."""
    if is_lying(box):
        left, top, right, _ = np.rint(box).astype(int)
        above = np.s_[max(top - ABOVE_CELLS, 0) : top, left:right]
        *earlier, now = (sighting.features[above] for sighting in reader.recent[-FALL_TURNS:])
        fell = any((apart(then, now) >= CHANGED).any() for then in earlier)
        return "fall" if fell else "new_object"
    strays = trodden.mean() >= MIN_TRODDEN_SHARE and trodden[cells].mean() < 0.5
    return "off_path" if strays else "new_object"


def staying_kind(box: Box, cells: Cells, reader: Reader) -> str:
    """Someone who loiters looks like those who pass, or stands and is never quite still."""
    steps = [apart(a.features, b.features)[cells].mean() for a, b in pairwise(reader.recent)]
    stands = box[3] - box[1] >= STANDING * (box[2] - box[0])
    restless = stands and min(steps, default=0) >= RESTLESS
    person = restless or reader.unlike_anywhere(cells) < reader.familiar
    return "loitering" if person else "left_object"
