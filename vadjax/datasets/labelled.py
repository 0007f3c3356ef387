"""The labels of the user's own footage: `events.csv`, beside the folders `train` and `test`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError, some
from vadjax.datasets.dataset import Truth
from vadjax.datasets.inputs import folded
from vadjax.datasets.layout import find
from vadjax.metrics.events import Span
from vadjax.tables import Table, read_headed_table
from vadjax.video.read import expected_frames, read_frames

COLUMNS = ("clip", "start", "end", "kind")
BOX_COLUMNS = ("x_min", "y_min", "x_max", "y_max")


class Layout(NamedTuple):
    """A trained run can be evaluated with no `train`."""

    train: Path | None
    test: Path
    events: Path


def labelled_layout(root: Path) -> Layout | None:
    """None for a root that is all normal footage."""
    train, test, events = (find(root, name) for name in ("train", "test", "events.csv"))
    if test and events:
        return Layout(train, test, events)
    if train and test:
        raise InputError(
            f"{root} has train and test but no events.csv; add it with the header "
            f"{','.join(COLUMNS)}, or give {train} as the root"
        )
    if train and events:
        raise InputError(
            f"{root} has train and events.csv but no folder test; put the labelled clips there, "
            f"or give {train} as the root"
        )
    return None


def read_truth(path: Path, clips: Sequence[Clip]) -> dict[str, Truth]:
    """A clip with no row is normal throughout."""
    table = read_headed_table(path, COLUMNS)
    spans: dict[str, list[Span]] = {clip.name: [] for clip in clips}
    lengths = {clip.name: _length(clip) for clip in clips}
    for row, (name, span) in enumerate(_spans(table)):
        named = [clip for clip in clips if clip.name == name]
        named = named or [clip for clip in clips if _key(name) in _keys(clip)]
        if len(named) != 1:
            raise table.error(
                row, f"{name!r} does not name one test clip; they are {some(list(spans))}"
            )
        # A header's length may be wrong, but frame numbers must not pass for seconds.
        if span.start > 2 * (seconds := lengths[named[0].name] / named[0].fps):
            raise table.error(row, f"{name} lasts {seconds:.1f} s; give start and end in seconds")
        spans[named[0].name].append(span)
    return {
        clip.name: Truth.of_spans(spans[clip.name], np.arange(lengths[clip.name]) / clip.fps)
        for clip in clips
    }


def _spans(table: Table) -> list[tuple[str, Span]]:
    clip, start, end, kind = table.positions(COLUMNS)
    times = table.numbers([start, end], ragged=True)
    table.require(times[:, 0] >= 0, "the start is below 0")
    table.require(times[:, 0] <= times[:, 1], "the end is before the start")
    rows = [fields + [""] * len(table.header) for fields in table.fields()]
    # A decimal comma among commas would shift a number into this column.
    worded = [any(map(str.isalpha, fields[kind])) for fields in rows]
    table.require(np.array(worded, bool), "the kind must be a word, such as fall or ignore")
    boxes = _boxes(table, rows)
    return [
        (fields[clip], Span(first, last, _kind(fields[kind]), boxes.get(row)))
        for row, (fields, (first, last)) in enumerate(zip(rows, times.tolist(), strict=True))
    ]


def _boxes(table: Table, rows: list[list[str]]) -> dict[int, tuple[float, ...]]:
    if not any(map(table.has_column, BOX_COLUMNS)):
        return {}
    if missing := [name for name in BOX_COLUMNS if not table.has_column(name)]:
        raise InputError(f"{table.path} has no column {some(missing)}; a box needs all four")
    places = table.positions(BOX_COLUMNS)
    boxed = [row for row, fields in enumerate(rows) if any(fields[place] for place in places)]
    part = replace(
        table, rows=[table.rows[row] for row in boxed], lines=[table.lines[row] for row in boxed]
    )
    boxes = part.numbers(places, ragged=True)
    part.require(
        ((boxes >= 0) & (boxes <= 1)).all(axis=1) & (boxes[:, :2] < boxes[:, 2:]).all(axis=1),
        f"give the box as {', '.join(BOX_COLUMNS)} in shares of the frame, from 0 to 1",
    )
    return dict(zip(boxed, map(tuple, boxes.tolist()), strict=True))


def _kind(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.lower())


def _key(name: str) -> str:
    """A spreadsheet saves the clip 007 as 7."""
    return name.lstrip("0") if name.isdigit() else folded(name.replace("\\", "/"))


def _keys(clip: Clip) -> set[str]:
    ends = [] if clip.video is None else ["/".join(clip.video.parts[-n:]) for n in (1, 2, 3)]
    return set(map(_key, [clip.name, *ends]))


def _length(clip: Clip) -> int:
    return expected_frames(clip) or sum(1 for _ in read_frames(clip))
