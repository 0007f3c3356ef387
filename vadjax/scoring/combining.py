"""How the calibrated scores of several cues become one."""

from dataclasses import replace

import numpy as np
from ml_collections import ConfigDict

from vadjax.regions import NO_TRACK, Regions
from vadjax.rows import same_frame
from vadjax.scoring.tails import Tails


def combined(config: ConfigDict, tails: Tails, regions: Regions) -> Regions:
    """Raises each patch of motion by what kinematics says of the objects in it.

    `regions` must be sorted by frame, and hold every cue's rows of its frames.
    """
    if "motion" not in tails or len(tails) == 1 or not config.score.tails:
        return regions
    patches, movers = (np.flatnonzero(regions.cue == cue) for cue in ("motion", "kinematics"))
    pairs, others = same_frame(regions.frame[patches], regions.frame[movers])
    patch, mover = patches[pairs], movers[others]
    one, other = regions.box[patch], regions.box[mover]
    touch = ((one[:, :2] < other[:, 2:]) & (other[:, :2] < one[:, 2:])).all(axis=1)
    support = np.zeros(len(regions), np.float32)
    np.maximum.at(support, patch[touch], regions.score[mover[touch]])
    score = regions.score + config.fusion.agreement * support
    if discount := config.fusion.blob_discount:
        # Foreground blobs merge and split, so on their own they need stronger evidence.
        blobs = (regions.track != NO_TRACK) & (regions.category == "object")
        score = np.where(blobs, score + discount * np.expm1(-score / discount), score)
    return replace(regions, score=score)
