"""Which ways things pass each place, and so which places are one-way."""

import cmath
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int
from ml_collections import ConfigDict

from vadjax.core.footage import Footage
from vadjax.methods.direction.movers import Mover, followed, movers_in, stride_at

WAYS = 16
_NEAR_WAYS = np.arange(-2, 3)  # A pass counts for these ways around its own.
_PASS_SECONDS, _PASS_BLOCKS = 0.3, 1.5  # What flickers or sways is no pass.
_GAP_SECONDS = 1.0  # Between two passes; those who walk together are one.
_MARGIN_BLOCKS = 2
_BUSY_SHARE = 0.25
# Shares of passes that meet one the other way. Where everyone walks as they like, it is near 0.5.
_ORDERLY, _MIXED = 0.1, 0.3

Passes = Int[np.ndarray, "way down across"]


def way_of(mover: Mover) -> int:
    return round(cmath.phase(mover.heading) / (2 * math.pi) * WAYS) % WAYS


def count_passes(normal: Sequence[Footage]) -> Passes:
    """The footage must share one grid."""
    grid = normal[0].blocks.occupancy.shape[1:]
    passes = np.zeros((WAYS, math.prod(grid)), np.int32)
    for footage in normal:
        blocks, last, movers = footage.blocks, np.full(passes.shape, -np.inf), list[Mover]()
        stride = stride_at(footage.clip.fps)
        for row in range(0, len(blocks), stride):
            time = float(footage.time[row])
            now = movers_in(blocks.occupancy[row], blocks.heading[row], time)
            movers = followed(movers, now, time, stride / footage.clip.fps)
            for mover in now:
                if mover.path[0] >= _PASS_SECONDS and mover.path[1] >= _PASS_BLOCKS:
                    places = (way_of(mover) + _NEAR_WAYS[:, None]) % WAYS, mover.cells
                    passes[places] += time - last[places] > _GAP_SECONDS
                    last[places] = time
    return passes.reshape(WAYS, *grid)


def disorder(passes: Passes) -> float:
    """Of the passes that came after another at their place, the share that went the rarer way."""
    main = passes.argmax(axis=0)[None]
    along, against = (np.take_along_axis(passes, (main + k) % WAYS, 0) for k in (0, WAYS // 2))
    return float(against.sum() / max(np.maximum(along + against - 1, 0).sum(), 1))


def passes_needed(passes: Passes, settings: ConfigDict) -> float:
    """A few passes prove a rule only where others keep to one, and no place is far busier."""
    least, sure = settings.least_passes, settings.sure_passes
    traffic = passes.max(axis=0)
    busy = np.quantile(traffic[traffic > 0], 0.9) if traffic.any() else 0.0
    by_order = np.interp(disorder(passes), (_ORDERLY, _MIXED), (least, sure))
    return float(max(by_order, min(_BUSY_SHARE * busy, sure), 1))


def wrong_ways(passes: Passes, settings: ConfigDict) -> Bool[np.ndarray, "way down across"]:
    """The ways that go against a place's flow, and that nothing took there or nearby."""
    from scipy.ndimage import maximum_filter  # Slow to import, and scoring does without.

    opposed = np.roll(passes, WAYS // 2, axis=0)
    side = 2 * _MARGIN_BLOCKS + 1
    taken = maximum_filter(passes, (3, side, side), mode=("wrap", "nearest", "nearest"))
    return (opposed >= passes_needed(passes, settings)) & (taken <= settings.stray_share * opposed)
