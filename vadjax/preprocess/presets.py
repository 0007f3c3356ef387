"""Which sensor a clip and a config call for, and the settings on which its rows depend."""

from typing import Any

from ml_collections import ConfigDict

from vadjax.clip import Clip
from vadjax.preprocess.moving.sensor import MotionSensor
from vadjax.preprocess.neural.client import WORKER, NeuralSensor, SegmentedBoxes
from vadjax.preprocess.neural.networks import PRESET_MODELS, Networks
from vadjax.preprocess.ready import ForegroundInBoxes, ReadySensor
from vadjax.preprocess.sensor import TrackSensor
from vadjax.tables import read_table
from vadjax.tracks.mot import holds_masks

# Raise a number whenever that extractor would give other rows, so that no stale npz is reused.
VERSIONS = {"ready": 4, "motion": 6, "fast": 3, "paper": 3}


def track_sensor(clip: Clip, config: ConfigDict, outlines: bool = True) -> TrackSensor:
    """Gives, frame by frame, the rows that `extract_clip` gives for the whole clip."""
    if _as_given(clip, outlines):
        return ReadySensor(clip)
    if config.extract.preset == "motion":
        return ForegroundInBoxes(clip) if clip.tracks else MotionSensor(clip)
    networks = Networks.of(config, detects=clip.tracks is None)
    return SegmentedBoxes(clip, networks) if clip.tracks else NeuralSensor(clip, networks)


def track_settings(clip: Clip, config: ConfigDict, outlines: bool = True) -> dict[str, Any]:
    preset = "ready" if _as_given(clip, outlines) else config.extract.preset
    settings = {"preset": preset, "version": VERSIONS[preset]}
    if clip.tracks and preset != "ready":
        settings["ready"] = VERSIONS["ready"]
    if preset in PRESET_MODELS:
        settings |= Networks.of(config, detects=clip.tracks is None).settings()
    return settings


def fetch_weights(config: ConfigDict) -> list[str]:
    """Downloads what the config needs and has not got, and tells where it all lies."""
    if config.extract.preset not in PRESET_MODELS:
        return []
    return WORKER.call("fetch", Networks.of(config))["paths"].tolist()


def _as_given(clip: Clip, outlines: bool) -> bool:
    """Whether the clip's ready tracks are all that is wanted, or all that can be had."""
    if clip.tracks is None:
        return False
    return not outlines or clip.video is None or holds_masks(read_table(clip.tracks))
