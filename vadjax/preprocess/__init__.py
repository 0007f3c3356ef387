"""Frames to tracks with outlines. Torch is imported only here, and only in a process of its own."""

from vadjax.preprocess.clips import extract_clip
from vadjax.preprocess.presets import track_sensor, track_settings
from vadjax.preprocess.segmenters import load_segmenter

__all__ = ["extract_clip", "load_segmenter", "track_sensor", "track_settings"]
