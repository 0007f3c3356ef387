"""Going against the flow, where all that passed in training went one way."""

from vadjax.methods.direction.method import DirectionCue as build

__all__ = ["build"]
