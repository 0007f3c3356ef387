"""Defaults of the contour models, their trainer and sweeps."""

from typing import Any

# The values that a field may take, by its dotted name.
CHOICES: dict[str, tuple[str, ...]] = {"contour.scale": ("learnt", "video")}


def follow_paper(config: Any, method: str, dataset: str) -> Any:
    """Sets what the configs of the contour paper have in common."""
    config.method, config.data.name = method, dataset
    config.extract.preset = "fast"
    config.contour.scale = "video"
    config.contour.min_boundary = 100 if method == "crnn" else 256
    config.contour.min_track = 6
    config.score.tails = False
    config.calibration.refit, config.calibration.odd_share = True, 0.0  # Learns from all footage.
    return config


def defaults() -> dict[str, Any]:
    return {
        "contour": {
            "scale": "learnt",  # Or "video": by each clip's largest object, as in the paper.
            "min_boundary": 1,  # Outlines traced with fewer points are dropped.
            "min_track": 1,  # Tracks with fewer outlines are dropped; above 1 it needs whole clips.
            "max_gap": 1.0,  # Seconds without an outline after which a track's history restarts.
            # The rest is the C-RNN's.
            "samples": 10_000,  # Outlines that are clustered and that train the SVMs.
            "clusters": 30,
            "min_share": 0.01,  # A cluster with a smaller share of the samples is discarded.
            "svm_c": (1e3, 1e5),  # The values that cross-validation chooses from.
            "svm_gamma": (1e-3, 1e-2),
            "novelty_gamma": 1e-3,
            "novelty_nu": 0.1,  # The share of the samples outside the one-class SVM's border.
            "history": 128,  # How many preceding outlines a training example holds at most.
        },
        "train": {
            "epochs": 0,  # 0 takes the model's own, which is the paper's.
            "batch_size": 0,  # Likewise.
            "learning_rate": 0.0,  # Likewise.
            "max_steps": 0,  # Stops after this many batches; 0 sets no limit.
            "checkpoint_seconds": 30.0,  # The least time between two checkpoints.
        },
        "sweep": {
            "seeds": (),  # Of the network. Each of these three, left empty, is the config's value.
            "learning_rates": (),
            "clusters": (),
            "at_once": 4,  # Networks that train together on each device.
        },
    }
