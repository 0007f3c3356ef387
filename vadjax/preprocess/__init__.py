"""Frames to tracks with outlines. Torch is imported only here, and only in a process of its own."""

from vadjax.preprocess.presets import extract_clip, track_sensor
from vadjax.preprocess.segmenters import load_segmenter

__all__ = ["extract_clip", "load_segmenter", "track_sensor"]
