"""AlphaPose's JSON: its own list of poses, or STG-NF's table of them by person and frame."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from vadjax.core.errors import InputError
from vadjax.core.tracks import Tracks
from vadjax.tracks.boxes import centres, sides
from vadjax.tracks.rows import LARGEST, NO_ID, REPEATED, counted, first_of_each, in_order

_LAYOUTS = (
    'a list of {"image_id", "idx", "keypoints"}, or {person: {frame: {"keypoints"}}}, '
    "with x, y and a confidence for each of the same joints"
)
# The last number in a picture's name.
_FRAME = re.compile(r"(\d+)(?:\.[A-Za-z]\w*)?$")


def read_poses(path: Path, dropped: Counter[str]) -> Tracks:
    """Frames count from 0. A box is the extent of the joints, as only one layout has boxes."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    try:
        poses = [(_frame(at), _person(who), joints) for at, who, joints in _poses(content)]
        if not poses:
            return Tracks.empty(0)
        frame, track = np.array([pose[:2] for pose in poses], np.int32).T
        joints = np.array([pose[2] for pose in poses], np.float64).reshape(len(poses), -1, 3)
        box, features = _described(joints)
    except (AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError) as error:
        cause = f" (a pose has no {error})" if isinstance(error, KeyError) else ""
        cause = f" ({error})" if "convert string" in str(error) else cause
        raise InputError(f"{path} is not AlphaPose's JSON{cause}; that is {_LAYOUTS}") from None
    if (track < 0).all():
        raise InputError(f"{path}: no pose has a track id; run AlphaPose with --pose_track")
    outline, boundary = np.zeros((len(poses), 0, 2), np.float16), np.zeros(len(poses), np.int32)
    tracks = Tracks(frame, track, np.full(len(poses), "person"), box, outline, boundary, features)
    # AlphaPose's trackers sometimes give two people one id. STG-NF keeps the later one.
    tracks = tracks[counted(track >= 0, NO_ID, dropped)][::-1]
    once = counted(first_of_each(tracks.frame, tracks.track), REPEATED, dropped)
    return in_order(tracks[once], dropped)


def _poses(content: Any) -> Iterator[tuple[Any, Any, Any]]:
    """The frame, the person and the joints of each."""
    if isinstance(content, list):
        yield from ((pose["image_id"], pose.get("idx"), pose["keypoints"]) for pose in content)
        return
    for person, stretches in content.items():
        for frames in stretches if isinstance(stretches, list) else [stretches]:
            yield from ((frame, person, pose["keypoints"]) for frame, pose in frames.items())


def _frame(name: str | int) -> int:
    frame = name if isinstance(name, int) else int(_FRAME.findall(name)[0])
    if not 0 <= frame < LARGEST:
        raise ValueError(name)
    return frame


def _person(name: Any) -> int:
    """Where AlphaPose has merged poses, it lists all their ids."""
    if isinstance(name, list):
        return min(map(_person, name), default=-1)
    return -1 if name is None else int(float(name))


def _described(
    joints: Float[np.ndarray, "row joint 3"],
) -> tuple[Float[np.ndarray, "row 4"], Float[np.ndarray, "row feature"]]:
    """The box; and each joint's place from its centre, in its longer side, and confidence.

    A joint that was not found, which has no confidence or no number, is all zeros.
    """
    found = (np.abs(joints) < LARGEST).all(axis=2, keepdims=True) & (joints[..., 2:] > 0)
    joints = np.where(found, joints, 0)
    places = joints[..., :2]
    corners = [np.where(found, places, np.inf).min(1), np.where(found, places, -np.inf).max(1)]
    box = np.where(found.any(axis=1), np.hstack(corners), 0)
    length = np.maximum(sides(box).max(axis=1), 1)[:, None, None]
    features = np.dstack([(places - centres(box)[:, None]) / length * found, joints[..., 2:]])
    return box.astype(np.float32), features.reshape(len(box), -1).astype(np.float32)
