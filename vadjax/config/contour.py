"""Defaults of the contour models, their trainer and sweeps."""

from typing import Any

# The values that a field may take, by its dotted name.
CHOICES: dict[str, tuple[str, ...]] = {"contour.scale": ("learnt", "video")}


def defaults() -> dict[str, Any]:
    return {
        "contour": {
            "scale": "learnt",  # Or "video": by each clip's largest object, as in the paper.
            "min_boundary": 1,  # Outlines traced with fewer points are dropped.
            "min_track": 1,  # Tracks with fewer outlines are dropped; above 1 it needs whole clips.
            "max_gap": 1.0,  # Seconds without an outline after which a track's history restarts.
        },
        "train": {
            "epochs": 0,  # 0 takes the model's own, which is the paper's.
            "batch_size": 0,  # Likewise.
            "learning_rate": 0.0,  # Likewise.
            "max_steps": 0,  # Stops after this many batches; 0 sets no limit.
            "checkpoint_seconds": 30.0,  # The least time between two checkpoints.
        },
    }
