"""Frame scores and boxes in the forms that people save them in, matched to a data set's clips."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from natsort import natsorted
from numpy.typing import ArrayLike

from vadjax.core.errors import InputError, some
from vadjax.datasets.dataset import Dataset
from vadjax.datasets.inputs import folded
from vadjax.datasets.labels import check_boxes, read_array
from vadjax.datasets.layout import files_in, subfolders
from vadjax.datasets.masks import read_npz
from vadjax.regions import Regions
from vadjax.report.results import REGIONS, SCORES
from vadjax.tables import Table, read_headed_table, read_table
from vadjax.tracks.columns import meaning_of

BOX_COLUMNS = ("frame", "x_min", "y_min", "x_max", "y_max", "score")
_TABLES = (".txt", ".csv", ".tsv")
_OUR_COLUMNS = ["frame", "time", "score", "alarm"]
_CLIP_COLUMN = re.compile(r"(clip|video|sequence)[\W_]*(id|name)?", re.IGNORECASE)
_LABEL_COLUMN = re.compile(r".*(label|truth).*|gt|target", re.IGNORECASE)

# A folder or a file; an array for each clip; or one array for all.
Dump = Path | Mapping[str, ArrayLike] | ArrayLike


class Series(NamedTuple):
    """Scores in the order of their frames.

    Attributes:
        origin: What a message calls them.
        start: The number that a table gives its first frame.
        time: Each frame's, where vadjax saved it.
    """

    origin: str
    values: np.ndarray
    start: int | None = None
    time: np.ndarray | None = None


def read_dump(
    dump: Dump, dataset: Dataset, may_lack: int
) -> tuple[dict[str, Series], dict[str, Table]]:
    """The scores and the tables of boxes, by the clips' own names and in their order."""
    if not dataset.truth:
        raise InputError(f"data set {dataset.name} has no labels here; see --config.data.name")
    boxes: list[tuple[str, Table]] = []
    if isinstance(dump, Path) and dump.is_dir():
        scores, boxes = _folder(dump)
    elif isinstance(dump, Path):
        scores, boxes = _file(dump, dataset, may_lack)
    elif isinstance(dump, Mapping):
        scores = [(str(name), series(one, f"clip {name}")) for name, one in dump.items()]
    else:
        scores = _split(series(dump, "the array"), dataset, may_lack)
    where = str(dump) if isinstance(dump, Path) else "the predictions"
    return _by_clip(scores, dataset, where), _by_clip(boxes, dataset, where)


def series(values: Any, origin: str) -> Series:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{origin} has rows of unequal length, not a score a frame") from None
    if array.dtype.kind not in "biuf" or array.size != max(array.shape, default=0):
        raise InputError(f"{origin} is {array.dtype} of shape {array.shape}, not a score a frame")
    return Series(origin, np.array(array, float).ravel())


def lacking(scores: Series, frames: int, may_lack: int) -> int:
    """How many of the clip's first frames have no score. Only a table can say so by itself."""
    origin, count = scores.origin, len(scores.values)
    if scores.start is not None:
        # Frames count from 0, unless the last one's number is the clip's length.
        if count > frames or scores.start + count not in (frames, frames + 1):
            raise InputError(
                f"{origin} has frames {scores.start} to {scores.start + count - 1}, but the "
                f"clip's last is {frames - 1}; only its first frames may be missing"
            )
    elif not 0 <= frames - count <= may_lack:
        raise InputError(
            f"{origin} has {count} scores, but the clip has {frames} labels"
            + _skip_hint(frames - count if count else 0)
        )
    return frames - count


def read_boxes(table: Table, frames: int) -> Regions:
    # A header may give the corners other names, and the columns another order.
    header = ["score" if name.lower() == "score" else meaning_of(name) for name in table.header]
    if {"width", "centre_x"} & set(header) and "right" not in header:
        raise InputError(f"{table.path}: boxes are two corners, not a width and a height")
    meanings = ("frame", "left", "top", "right", "bottom", "score" if "score" in header else "flag")
    named = set(meanings) <= set(header)
    places = list(map(header.index, meanings)) if named else table.positions(BOX_COLUMNS)
    rows = table.numbers(places)
    if not table.header and len(table.first_fields()) > len(BOX_COLUMNS):
        raise table.error(0, f"the columns must be {','.join(BOX_COLUMNS)}, or named in a header")
    if rows[:, 1:5].any() and rows[:, 1:5].max() <= 1.5:
        raise InputError(f"{table.path}: boxes are in pixels, not shares of the frame")
    check_boxes(table, rows[:, 0], rows[:, 1:5], frames)
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    # Scores keep their precision: rounding them would make ties.
    return replace(Regions.of(rows[:, 0], rows[:, 1:5], 0, ""), score=rows[:, 5])


_Named = tuple[list[tuple[str, Series]], list[tuple[str, Table]]]


def _folder(folder: Path) -> _Named:
    files = [item for suffix in _TABLES for item in files_in(folder, suffix).items()]
    if results := [one for one in (folder, *subfolders(folder)) if (one / SCORES).is_file()]:
        paths = [one / name for one in results for name in (SCORES, REGIONS)]
        files = [(path.parent.name, path) for path in paths if path.is_file()]
    tables = [(name, _read_table(path)) for name, path in files]
    scores = [(name, series(read_array(p), str(p))) for name, p in files_in(folder, ".npy").items()]
    scores += [(name, _column(table)) for name, table in tables if not _has_boxes(table)]
    return scores, [(name, table) for name, table in tables if _has_boxes(table)]


def _file(path: Path, dataset: Dataset, may_lack: int) -> _Named:
    """A file is one clip's if it or its folder is named after the clip, and else all clips'."""
    suffix, known = path.suffix.lower(), _clip_names(dataset)
    clip = next((name for name in (path.stem, path.parent.name) if _key(name) in known), None)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if suffix in _TABLES:
        if not (table := _read_table(path)).rows and not clip:
            raise InputError(f"{path} has no rows of scores")
        if _has_boxes(table):
            return [], [(clip or path.stem, table)]
        if (place := _place(table, _CLIP_COLUMN)) is not None:
            names = np.array(table.column(place))
            parts = {str(name): table.only(names == name) for name in np.unique(names)}
            return [(n, _column(part, f"{n} in {path}")) for n, part in parts.items()], []
        whole = _column(table)
    elif suffix == ".npy":
        whole = series(read_array(path), str(path))
    elif suffix in (".npz", ".json"):
        arrays = read_npz(path) if suffix == ".npz" else _read_json(path)
        found = [(name, series(one, f"{name} in {path}")) for name, one in arrays.items()]
        if len(found) != 1 or _key(found[0][0]) in known:
            return found, []
        whole = found[0][1]
    else:
        raise InputError(
            f"{path} is not .npy, .npz, .json, .csv, .tsv or .txt; save the scores with "
            "numpy.savez, as an array for each clip (a pickle can run code, and is not read)"
        )
    return ([(clip, whole)] if clip else _split(whole, dataset, may_lack)), []


def _read_table(path: Path) -> Table:
    """A first row with a clip's name and a bad score is mainly words, but it is no title."""
    table = read_table(path)
    named = table.rows and _place(table, _CLIP_COLUMN) is not None
    return read_headed_table(path, table.header) if named else table


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not JSON, or is damaged") from None
    return content if isinstance(content, dict) else {"the list": content}


def _has_boxes(table: Table) -> bool:
    width = len(table.header or table.first_fields())
    return not table.rows or width >= len(BOX_COLUMNS) or (width > 2 and not table.header)


def _place(table: Table, name: re.Pattern[str]) -> int | None:
    return next((at for at, one in enumerate(table.header) if name.fullmatch(one)), None)


def _column(table: Table, origin: str | None = None) -> Series:
    """The scores in a table of `score` or `frame,score`, or of more columns that have names."""
    origin, (frame, score) = origin or str(table.path), _frame_and_score(table)
    values = table.numbers([score])[:, 0]
    if frame is None:
        return Series(origin, values)
    numbers = table.whole_numbers([frame])[:, 0]
    table.require(numbers >= 0, "the frame is below 0")
    order = np.argsort(numbers, kind="stable")
    if len(uneven := np.flatnonzero(np.diff(numbers[order]) != 1)):
        before, row = numbers[order[uneven[0]]], order[uneven[0] + 1]
        problem = "comes twice" if numbers[row] == before else f"follows frame {before}"
        raise table.error(row, f"frame {numbers[row]} {problem}; give each frame one score")
    time = table.numbers([1])[order, 0] if table.header == _OUR_COLUMNS else None
    return Series(origin, values[order], int(numbers.min()), time)


def _frame_and_score(table: Table) -> tuple[int | None, int]:
    if not (header := table.header):
        return (0, 1) if len(table.first_fields()) == 2 else (None, 0)
    frame = next((at for at, name in enumerate(header) if meaning_of(name) == "frame"), None)
    known = (frame, _place(table, _CLIP_COLUMN))
    rest = [
        at
        for at, name in enumerate(header)
        if name and at not in known and not _LABEL_COLUMN.fullmatch(name)
    ]
    exact = [at for at in rest if header[at].lower() == "score"]
    scores = exact or [at for at in rest if "score" in header[at].lower()] or rest
    if len(scores) != 1:
        raise InputError(f"{table.path} has the columns {', '.join(header)}; one must be score")
    return frame, scores[0]


def _split(whole: Series, dataset: Dataset, may_lack: int) -> list[tuple[str, Series]]:
    """One array for all clips, in the order of their names."""
    names = natsorted(dataset.truth)
    frames = np.array([dataset.truth[name].frames for name in names])
    each, rest = divmod(int(frames.sum()) - len(whole.values), len(names))
    if rest or not 0 <= each <= may_lack:
        raise InputError(
            f"{whole.origin} has {len(whole.values)} scores and is named after no clip, but the "
            f"{len(names)} clips of {dataset.name} have {frames.sum()} frames"
            + _skip_hint(0 if rest or each >= frames.min() else each)
        )
    parts = np.split(whole.values, np.cumsum(frames - each)[:-1])
    return [
        (name, Series(f"{name} in {whole.origin}", part))
        for name, part in zip(names, parts, strict=True)
    ]


def _skip_hint(count: int) -> str:
    return f"; if each clip lacks its first {count}, give --skip-first={count}" * (count > 0)


def _key(name: str) -> str:
    """People add the video's suffix to a clip's name, and a spreadsheet saves 007 as 7."""
    name = re.sub(r"\.(avi|mp4|npy)$", "", folded(name))
    return name.lstrip("0") if name.isdigit() else name


def _clip_names(dataset: Dataset) -> dict[str, str]:
    return {_key(name): name for name in [*dataset.truth, *(clip.name for clip in dataset.test)]}


def _by_clip(found: Iterable[tuple[str, Any]], dataset: Dataset, where: str) -> dict[str, Any]:
    """Less those of clips that have no labels."""
    names, matched = _clip_names(dataset), {}
    for name, content in found:
        if (clip := name if name in dataset.truth else names.get(_key(name))) is None:
            raise InputError(
                f"{where}: {name} matches no test clip of {dataset.name}, "
                f"whose clips are {some(list(dataset.truth), 3)}"
            )
        if clip in matched:
            raise InputError(f"{where} has clip {clip} twice; remove one")
        matched[clip] = content
    return {name: matched[name] for name in dataset.truth if name in matched}
