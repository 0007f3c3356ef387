"""Compensation on real drone footage: UAV123's person12, whose first 201 frames have boxes.

Run as `python -m benchmarks.differencing_aerial`; it needs `$VADJAX_DATA/uav123`.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.differencing_footage import configured
from vadjax.core.clip import Clip
from vadjax.methods.differencing.consistency import lasting
from vadjax.motion.table import MIN_OCCUPANCY
from vadjax.sensors.measuring import measure


class Following(NamedTuple):
    """`reduction` is of the ground's mean flow. The others are shares of the frames."""

    reduction: float
    walker_active: float
    walker_strongest: float
    ground_active: float


def following(folder: Path) -> Following:
    rows = np.loadtxt(folder / "person12.txt", delimiter=",")
    clip = Clip("person12", 10.0, (640, 360), video=folder / "person12.mp4", stop=len(rows))
    magnitude = {"motion.feature": "vadjax.motion.features:magnitude"}
    default, on, off = (
        measure(clip, configured("aerial", **overrides), frozenset({"blocks"})).blocks
        for overrides in ({}, magnitude, magnitude | {"motion.compensate": False})
    )
    down, across = default.feature.shape[1:]
    y, x = np.mgrid[:down, :across] * clip.size[0] / across
    left, top, width, height = rows[:, 2:6, None, None].swapaxes(0, 1)
    # The blocks that touch the box, and one more all round.
    block = clip.size[0] / across
    walker = (x > left - 2 * block) & (x < left + width + block)
    walker &= (y > top - 2 * block) & (y < top + height + block)
    occupied, feature = default.occupancy > MIN_OCCUPANCY, default.feature
    active = lasting(np.roll(occupied, 1, 0), occupied, np.roll(occupied, -1, 0))
    active &= feature > feature.mean()
    return Following(
        float(off.feature[~walker].mean() / on.feature[~walker].mean()),
        float((active & walker).any(axis=(1, 2)).mean()),
        float(np.mean((feature * walker).max(axis=(1, 2)) == feature.max(axis=(1, 2)))),
        float(active[~walker].mean()),
    )


if __name__ == "__main__":
    print(following(Path(os.environ["VADJAX_DATA"], "uav123")))
