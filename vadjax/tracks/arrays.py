"""Ready tracks in an npz file: the user's own arrays, or those that vadjax has extracted."""

import zipfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

from vadjax.core.errors import InputError, some
from vadjax.core.tracks import OUTLINE_POINTS, Tracks
from vadjax.tracks.rows import LARGEST, NO_ID, counted, first_of_each, in_order

_NEEDED = ("frame", "track", "box")
_ROW_SHAPES = {"box": (4,), "outline": (OUTLINE_POINTS, 2)}


def stored_arrays(path: Path, *names: str) -> dict[str, np.ndarray]:
    """Those of `names` that the file has."""
    try:
        with path.open("rb") as file:
            stored = np.lib.npyio.NpzFile(file)
            keys, arrays = stored.files, {name: stored[name] for name in names if name in stored}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, NotImplementedError) as error:
        raise InputError(f"{path} is not an npz file of plain arrays: {error}") from None
    if lacking := [name for name in _NEEDED if name not in keys]:
        raise InputError(f"{path} has no array named {some(lacking)}; it has {some(keys, 12)}")
    return arrays


def read_track_arrays(path: Path, size: tuple[int, int] | None, dropped: Counter[str]) -> Tracks:
    """Frames count from 0. Boxes are brought to `size` if the file gives its own."""
    arrays = stored_arrays(path, *Tracks.empty().columns(), "size")
    own_size, count = arrays.pop("size", None), arrays["frame"].size
    if not count:
        return Tracks.empty(0)
    if not arrays.get("outline", np.zeros(0)).size:
        arrays.pop("outline", None)
    for name, column in arrays.items():
        _check(path, name, column, count)
    outline = arrays.get("outline", np.zeros((count, 0, 2)))
    tracks = Tracks(
        frame=arrays["frame"].astype(np.int32),
        track=arrays["track"].astype(np.int32),
        category=arrays.get("category", np.full(count, "person")).astype(str),
        box=arrays["box"].astype(np.float32),
        outline=outline.astype(np.float16),
        boundary=np.minimum(outline.shape[1], 1)
        * arrays.get("boundary", np.full(count, OUTLINE_POINTS)).astype(np.int32),
        features=arrays.get("features", np.zeros(0)).reshape(count, -1).astype(np.float32),
    )
    if (tracks.track < 0).all():
        raise InputError(f"{path}: no row has a track id; these are detections, not tracks")
    tracks = tracks[counted(tracks.track >= 0, NO_ID, dropped)]
    if not (first := first_of_each(tracks.frame, tracks.track)).all():
        twice = tracks[~first]
        raise InputError(f"{path}: track {twice.track[0]} has two rows for frame {twice.frame[0]}")
    # Widths and heights in place of corners would turn many boxes over, and stretch the others.
    if (tracks.box[:, 2:] < tracks.box[:, :2]).any(axis=1).mean() > 0.1:
        raise InputError(f"{path}: a box is x_min, y_min, x_max, y_max, with no width or height")
    if size and own_size is not None:
        if own_size.shape != (2,) or own_size.dtype.kind not in "iuf" or not own_size.min() > 0:
            raise InputError(f"{path}: size must be the frame's width and height")
        tracks = tracks.resized(tuple(own_size.tolist()), size)
    if size and tracks.box.max() <= 2:
        raise InputError(f"{path}: boxes must be in pixels, not in shares of the frame")
    return in_order(tracks, dropped)


def _check(path: Path, name: str, column: np.ndarray, count: int) -> None:
    shape = (count, *(column.shape[1:] if name == "features" else _ROW_SHAPES.get(name, ())))
    if column.shape != shape:
        raise InputError(f"{path}: {name} must have the shape {shape}, not {column.shape}")
    if name == "category":
        if column.dtype.kind not in "US":
            raise InputError(f'{path}: category must hold names, such as "person"')
        return
    if column.dtype.kind not in "biuf":
        raise InputError(f"{path}: {name} must hold numbers, not {column.dtype}")
    values = column.astype(np.float64).reshape(count, -1)
    wanted, valid = "finite numbers under 2 to the 31st", np.abs(values) < LARGEST
    if name in ("frame", "track"):
        wanted = "whole numbers" + " from 0" * (name == "frame")
        valid &= (values == values.round()) & ((values >= 0) | (name == "track"))
    if not valid.all():
        row = valid.all(axis=1).argmin()
        raise InputError(f"{path}: {name} must hold {wanted}, which row {row} does not")
