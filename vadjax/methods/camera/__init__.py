"""Trouble with the camera itself: covered, blurred, turned, frozen or black."""

from vadjax.methods.camera.method import CameraCue as build

__all__ = ["build"]
