"""Coarse signatures of a camera's view, which tell one scene from another and show nobody."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from vadjax.core.clip import Clip
from vadjax.video.frame import Frame
from vadjax.video.read import read_frames
from vadjax.video.sizes import reduced_size

_SIZE = (48, 27)
_MAX_VIEWS = 12
SAME_SCENE = 0.42  # Views of one real scene gave 0.64 or more, and of two 0.12 or less.


def view_of(image: UInt8[np.ndarray, "height width 3"]) -> Float[np.ndarray, " value"]:
    """The picture's local contrast as a unit vector, which a change of light hardly moves."""
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), _SIZE, interpolation=cv2.INTER_AREA)
    light = np.log(grey.astype(np.float32) + 16)
    # Clipped, so that people in view weigh no more than the background.
    contrast = np.clip(light - cv2.GaussianBlur(light, (0, 0), 2), -0.05, 0.05).ravel()
    return contrast / max(float(np.linalg.norm(contrast)), 1e-3)


def sample_views(clips: Sequence[Clip]) -> Float[np.ndarray, "view value"]:
    """The views at the start of some clips, spread over all that have video."""
    filmed = [clip for clip in clips if clip.video]
    chosen = filmed[:: -(-len(filmed) // _MAX_VIEWS) or 1]
    views = [view_of(first_frame(clip.source).image) for clip in chosen]
    return np.array(views, np.float32).reshape(len(views), _SIZE[0] * _SIZE[1])


def first_frame(clip: Clip) -> Frame:
    return next(read_frames(clip, reduced_size(clip.size), lambda _: None))
