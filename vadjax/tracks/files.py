"""Files of ready tracks, in any of their formats."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from vadjax.core.tracks import Tracks
from vadjax.tables import read_table
from vadjax.tracks import mot
from vadjax.tracks.alphapose import read_poses
from vadjax.tracks.arrays import read_track_arrays, stored_arrays

# A folder is read for the first of these kinds that it holds.
KINDS = ((".txt", ".csv"), (".npz",), (".json",))
SUFFIXES = tuple(suffix for kind in KINDS for suffix in kind)
_ALPHAPOSE_ENDING = re.compile(r"(?<=.)_alphapose(_tracked_person|-results)$")


def by_clip(files: Mapping[str, Path]) -> dict[str, Path]:
    """From files by their stems. STG-NF keeps two files a clip, which hold the same poses."""
    return {_ALPHAPOSE_ENDING.sub("", stem): path for stem, path in files.items()}


def read_tracks(path: Path, size: tuple[int, int], dropped: Counter[str]) -> Tracks:
    """Sorted by frame, which counts from 0."""
    match path.suffix.lower():
        case ".npz":
            return read_track_arrays(path, size, dropped)
        case ".json":
            return read_poses(path, dropped)
    return mot.read_tracks(path, size, dropped)


def tracked_length(path: Path) -> int:
    """How many frames a file covers, up to that of its last row."""
    match path.suffix.lower():
        case ".npz":
            return int(read_track_arrays(path, None, Counter()).frame.max(initial=0)) + 1
        case ".json":
            return int(read_poses(path, Counter()).frame.max(initial=0)) + 1
    return mot.tracked_length(path)


def holds_outlines(path: Path) -> bool:
    match path.suffix.lower():
        case ".npz":
            return any(array.size for array in stored_arrays(path, "outline").values())
        case ".json":
            return False
    return mot.holds_masks(read_table(path))
