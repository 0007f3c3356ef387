"""What each place looks like, and how long things stay there."""

from vadjax.methods.appearance.method import Appearance as build

__all__ = ["build"]
