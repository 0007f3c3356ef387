"""Since when each cell has shown the same thing."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from vadjax.methods.appearance.distances import Features, Map, apart

REMEMBERED_TURNS = 8  # So passers-by may hide a thing for seven.


class Sighting(NamedTuple):
    """One turn's picture.

    Attributes:
        tolerance: How far apart two looks at one thing may be. The lower of the two counts.
        since: The time at which each cell first showed what it shows.
        steady: Where it has shown that at most turns of late, unlike a lane with similar cars.
    """

    features: Features
    tolerance: Map | float
    since: Map
    steady: Bool[np.ndarray, "down across"]


def sighted(
    recent: tuple[Sighting, ...], features: Features, tolerance: Map | float, time: float
) -> tuple[Sighting, ...]:
    """The latest sightings, with this one last. A thing may change slowly, as someone who waits."""
    since = np.full(features.shape[:2], time, float)
    matches = np.zeros(since.shape, int)
    for earlier in recent:
        limit = np.minimum(tolerance, earlier.tolerance)
        same = earlier.features is features or apart(earlier.features, features) < limit
        np.minimum(since, earlier.since, out=since, where=same)
        matches += same
    steady = 2 * matches >= len(recent)
    return (*recent, Sighting(features, tolerance, since, steady))[-REMEMBERED_TURNS:]
