"""The differencing detector: ARIMA forecasts of each block's motion (Pillai and Sen)."""

from ml_collections import ConfigDict

from vadjax.config import override
from vadjax.methods.differencing.detector import Differencing as build

__all__ = ["build", "build_cue"]


def build_cue(config: ConfigDict) -> build:
    """The motion cue. It is as accurate without the forecast, and starts far sooner."""
    return build(config if config.arima.in_motion_cue else override(config, {"arima.trust": 0}))
