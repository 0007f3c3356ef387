"""A density over what a track does, from its boxes alone."""

from vadjax.methods.kinematics.method import Kinematics as build

__all__ = ["build"]
