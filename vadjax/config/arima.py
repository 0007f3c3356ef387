"""Defaults of block motion and of the differencing detector. Symbols are the paper's."""

from typing import Any

# The values that a field may take, by its dotted name.
CHOICES: dict[str, tuple[str, ...]] = {
    "motion.foreground": ("difference", "background", "matting"),
    "motion.flow": ("sparse", "dense"),
    "arima.criterion": ("aic", "aicc", "bic"),
    "arima.threshold_unit": ("residual", "feature"),
    "arima.sides": ("above", "both"),
}


def follow_paper(config: Any, dataset: str) -> Any:
    """Sets what the configs of the differencing paper have in common."""
    config.method, config.data.name = "arima", dataset
    config.measure.fps, config.motion.flow, config.arima.surge = 0.0, "dense", 1.5
    return config


def defaults() -> dict[str, Any]:
    return {
        "motion": {
            "block": 10,  # N: a block's side, in pixels of the working picture.
            "pixels": (76_800, 129_600),  # Frames are resized to an area within this range.
            "max_zoom": 1.5,  # But their sides are enlarged by this much at most.
            "flow": "sparse",  # One vector for each occupied block, or "dense": one a pixel.
            "window": 17,  # Of sparse flow, in pixels: about a walker's width, so limbs cancel.
            "compensate": True,  # Whether the camera's own motion is taken out.
            "foreground": "difference",  # "matting" is the paper's, and far slower.
            "feature": "vadjax.motion.features:speed",  # Or your own module:name.
        },
        "arima": {
            "frames": 10,  # F: the fewest normal frames, and the values that a forecast reads.
            "history": 24,  # The most values that a block's own search reads.
            "interval": 100,  # Frames between searches; 1 is the paper's.
            "max_order": (2, 2, 2),  # The largest p, d and q.
            "criterion": "aicc",  # The paper's "aic" overfits so few values.
            "trust": 0.25,  # The forecast's weight against the normal level; 1 is the paper's.
            "in_motion_cue": False,  # Whether the `motion` cue forecasts too, as `arima` does.
            "threshold": 0.5,  # Lambda A: a larger residual keeps a value out of the history.
            "threshold_unit": "residual",  # Normal residual scales, or the feature's own unit.
            "sides": "above",  # With "both", the paper's, a value below the forecast counts too.
            "surge": 2.0,  # The most that a rise in the whole picture's motion amplifies; 1 is off.
            "quantile": 0.99,  # Of a place's active values, for its scale: the brisk end of normal.
            "prior_seconds": 5.0,  # What a place borrows from those at its height in the picture.
            "odd_share": 0.04,  # At most this share of training is left out of the scales.
            "extent": 0.3,  # A patch takes in the connected blocks with this share of its peak.
            "recovery_seconds": 120.0,  # A block anomalous for this long takes that as normal.
        },
    }
