"""How the calibrated scores of several cues become one."""

from dataclasses import replace

import numpy as np
from ml_collections import ConfigDict

from vadjax.regions import NO_TRACK, Regions
from vadjax.rows import same_frame
from vadjax.scoring.tails import Tails


def combined(config: ConfigDict, tails: Tails, regions: Regions) -> Regions:
    """Raises each patch of motion by the kinematics of the oddest object in it, and names that.

    `regions` must be sorted by frame, and hold every cue's rows of its frames.
    """
    if "motion" not in tails or len(tails) == 1 or not config.score.tails:
        return regions
    patches, movers = (np.flatnonzero(regions.cue == cue) for cue in ("motion", "kinematics"))
    pairs, others = same_frame(regions.frame[patches], regions.frame[movers])
    patch, mover = patches[pairs], movers[others]
    one, other = regions.box[patch], regions.box[mover]
    touch = ((one[:, :2] < other[:, 2:]) & (other[:, :2] < one[:, 2:])).all(axis=1)
    order = np.flatnonzero(touch)[np.argsort(-regions.score[mover[touch]], kind="stable")]
    patch, first = np.unique(patch[order], return_index=True)
    mover = mover[order][first]

    score, track = regions.score.copy(), regions.track.copy()
    score[patch] += config.fusion.agreement * regions.score[mover]
    track[patch] = track[mover]
    # Whichever of the two is the odder explains the patch.
    explainer = np.arange(len(regions))
    explainer[patch] = np.where(regions.score[mover] > regions.score[patch], mover, patch)
    if discount := config.fusion.blob_discount:
        # Foreground blobs merge and split, so on their own they need stronger evidence.
        blobs = (regions.track != NO_TRACK) & (regions.category == "object")
        score = np.where(blobs, score + discount * np.expm1(-score / discount), score)
    measure, ratio = regions.measure[explainer], regions.ratio[explainer]
    return replace(regions, score=score, track=track, measure=measure, ratio=ratio)
