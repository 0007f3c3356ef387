"""MOTChallenge text files: MOT boxes and MOTS masks. Their frames count from 1."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float
from pycocotools import mask as rle

from vadjax.storage import atomic
from vadjax.tables import Table, read_table
from vadjax.tracks.boxes import sides
from vadjax.tracks.table import Tracks
from vadjax.tracks.tracing import Patch, trace

MOT_COLUMNS = ("frame", "id", "left", "top", "width", "height")
MOTS_CLASSES = {0: "object", 1: "car", 2: "person"}
MOTS_IGNORED_CLASS = 10
_LARGEST = np.iinfo(np.int32).max


def holds_masks(table: Table) -> bool:
    """MOTS rows end in a run-length string where MOT rows have the box's height."""
    fields = table.rows[0].split(table.delimiter.strip(" ") or None) if table.rows else []
    last = "".join(fields[5:6]).strip('"+- ')
    return last.lower() not in ("nan", "inf") and bool(set(last) - set("0123456789+-.,eE"))


def read_tracks(path: Path, size: tuple[int, int], dropped: Counter[str]) -> Tracks:
    """The rows of either format, with frames from 0. Masks are traced; boxes get no outline."""
    table = read_table(path)
    tracks = _mots(table, size, dropped) if holds_masks(table) else _mot(table)
    real = sides(tracks.box).min(axis=1) > 0
    if not real.all():
        dropped["empty box"] += int((~real).sum())
    order = np.lexsort((tracks.track, tracks.frame))
    return tracks[order[real[order]]]


def _identities(table: Table, numbers: Float[np.ndarray, "row col"]) -> tuple[np.ndarray, ...]:
    """The frame and track columns, checked."""
    pairs = numbers[:, :2]
    whole = (pairs == pairs.round()) & (np.abs(pairs) < _LARGEST)
    table.require(whole.all(axis=1), "the frame and the track id must be whole numbers")
    frame, track = pairs.astype(np.int32).T
    table.require(frame >= 1, "frames count from 1 in MOT and MOTS files")
    table.require(track >= 0, "the row has no track id; these are detections, not tracks")
    first = np.zeros(len(frame), bool)
    first[np.unique(frame.astype(np.int64) << 32 | track, return_index=True)[1]] = True
    table.require(first, "this track already has a row for this frame")
    return frame - 1, track


def _mot(table: Table) -> Tracks:
    numbers = table.numbers(table.positions(MOT_COLUMNS))
    corner, count = numbers[:, 2:4], len(numbers)
    table.require((numbers[:, 4:] >= 0).all(axis=1), "the width or height is negative")
    box = np.hstack([corner, corner + numbers[:, 4:]]).astype(np.float32)
    outline, boundary = np.zeros((count, 0, 2), np.float16), np.zeros(count, np.int32)
    frame, track = _identities(table, numbers)
    return Tracks(frame, track, np.full(count, "person"), box, outline, boundary)


def _mots(table: Table, size: tuple[int, int], dropped: Counter[str]) -> Tracks:
    rows = table.fields_ending_in_text(6)
    whole = np.array([len(row) == 6 and "".join(row[:5]).isdecimal() for row in rows])
    table.require(whole, "a MOTS row is: frame id class height width mask")
    numbers = np.array([row[:5] for row in rows], float)
    table.require(
        (numbers[:, 3:] == size[::-1]).all(axis=1),
        f"the mask's size is not the clip's, {size[0]}x{size[1]}",
    )
    frame, track = _identities(table, numbers)
    parts = []
    for row in np.flatnonzero(numbers[:, 2] != MOTS_IGNORED_CLASS).tolist():
        patch = _decoded(rows[row][5], size)
        if patch is None:
            raise table.error(row, "the mask is not valid run-length code")
        height, width = patch.mask.shape
        box = np.array([[*patch[1:], patch.left + width, patch.top + height]], np.float32)
        code, this = int(numbers[row, 2]), slice(row, row + 1)
        category = np.array([MOTS_CLASSES.get(code, f"class {code}")])
        # An empty mask has an empty box, and is counted as that.
        traced = trace([patch], box, dropped if width else Counter())
        parts.append(Tracks(frame[this], track[this], category, box, *traced))
    return Tracks.join(parts or [Tracks.empty()])


def _decoded(code: str, size: tuple[int, int]) -> Patch | None:
    """The mask inside its bounding box, or None if the code does not cover the frame exactly."""
    if (
        not code.isascii()
        or not all("0" <= letter <= "o" for letter in set(code))
        or code[-1] > "O"
    ):
        return None
    encoded = {"size": size[::-1], "counts": code.encode()}
    try:
        mask = rle.decode(encoded)
    except ValueError:
        return None
    # Where the runs fall short, as in a file that was cut off, the rest is left undefined.
    if rle.encode(mask)["counts"] != encoded["counts"]:
        return None
    # Runs go down the columns.
    top, left, height, width = cv2.boundingRect(mask.T)
    return Patch(np.ascontiguousarray(mask[top : top + height, left : left + width]), left, top)


def write_mot(path: Path, tracks: Tracks) -> None:
    rows = np.column_stack([tracks.frame + 1, tracks.track, tracks.box[:, :2], sides(tracks.box)])
    with atomic(path) as partial:
        np.savetxt(partial, rows, fmt="%d,%d,%.2f,%.2f,%.2f,%.2f,1,-1,-1,-1")


def write_mots(path: Path, tracks: Tracks, size: tuple[int, int]) -> None:
    """Each valid outline, filled. Masks may overlap, and classes that MOTS lacks are 0."""
    with atomic(path) as partial, partial.open("w", encoding="ascii") as file:
        file.writelines(_mots_lines(tracks, size))


def _mots_lines(tracks: Tracks, size: tuple[int, int]) -> Iterator[str]:
    codes = {name: code for code, name in MOTS_CLASSES.items()}
    for row in np.flatnonzero(tracks.boundary):
        points = np.rint(tracks.outline[row] + tracks.box[row, :2]).astype(np.int32)
        columns = cv2.fillPoly(np.zeros(size, np.uint8), [points[:, ::-1].copy()], 1)
        counts = rle.encode(columns.T)["counts"].decode()
        head = tracks.frame[row] + 1, tracks.track[row], codes.get(tracks.category[row], 0)
        yield " ".join(map(str, (*head, *size[::-1], counts))) + "\n"
