"""The measurements of the files that were scored last, so that another threshold takes seconds.

They are written and read a chunk at a time, in level memory. Scoring never fails for their sake.
"""

import gzip
import hashlib
import json
import uuid
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import read_array, write_array

from vadjax.core.clip import Clip
from vadjax.core.footage import Footage, SourceFrames
from vadjax.core.storage import cache_folder
from vadjax.sensors import Sensor

MOST_BYTES = 2 * 10**9  # Of all files together. Those that were used longest ago make way.

# By sensor, how many things it left out for each reason.
Drops = dict[str, Counter[str]]


def recent_path(keys: Sequence[str]) -> Path:
    key = hashlib.sha256("".join(keys).encode()).hexdigest()[:32]
    return cache_folder() / "recent" / f"{key}.gz"


def is_whole(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            while file.read(2**20):
                pass
            return file.tell() > 0
    except (OSError, EOFError, zlib.error):
        return False


def recorded(chunks: Iterator[Footage], path: Path, drops: Drops) -> Iterator[Footage]:
    """The same chunks, after which `drops` must be complete."""
    partial = path.with_name(f".partial-{uuid.uuid4().hex}")
    files, file = ExitStack(), None
    try:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            _make_room(path.parent)
            file = files.enter_context(gzip.GzipFile(partial, "wb", compresslevel=1))
        for chunk in chunks:
            try:
                if file:
                    _write(file, *_taken_apart(chunk))
                    file = file if partial.stat().st_size < MOST_BYTES else None
            except OSError:
                file = None
            yield chunk
        with suppress(OSError):
            if file:
                _write(file, {"drops": drops}, {})
                files.close()
                partial.replace(path)
                _make_room(path.parent)
    finally:
        with suppress(OSError):
            files.callback(partial.unlink, missing_ok=True)
            files.close()


def replayed(
    path: Path, clip: Clip, sensors: Sequence[type[Sensor]], drops: Drops
) -> Iterator[Footage]:
    """The chunks that were recorded. It fills in `drops`."""
    with gzip.GzipFile(path) as file:
        with suppress(OSError):
            path.touch()
        while "drops" not in (facts := json.loads(file.readline())):
            parts = {
                part: {name: read_array(file) for name in names}
                for part, names in facts["parts"].items()
            }
            tables = {s.name: s.table.picked(parts[s.name]) for s in sensors if s.name in parts}
            steps, sources = parts[".steps"], SourceFrames.picked(parts[".sources"])
            time, camera, damage = steps["time"], steps["camera"], tuple(facts["damage"])
            yield Footage(clip, facts["start"], time, camera, tables, sources, damage)
    drops.update({name: Counter(counts) for name, counts in facts["drops"].items()})


def _taken_apart(chunk: Footage) -> tuple[dict[str, Any], dict[str, dict[str, np.ndarray]]]:
    parts = {name: table.columns() for name, table in chunk.tables.items()}
    parts[".steps"] = {"time": chunk.time, "camera": chunk.camera}
    parts[".sources"] = chunk.source_frames().columns()
    return {"start": chunk.start, "damage": chunk.damage}, parts


def _write(
    file: gzip.GzipFile, facts: dict[str, Any], parts: dict[str, dict[str, np.ndarray]]
) -> None:
    """A line of JSON, and then the arrays that it names."""
    names = {part: list(columns) for part, columns in parts.items()}
    file.write(json.dumps(facts | {"parts": names}, default=int).encode() + b"\n")
    for columns in parts.values():
        for column in columns.values():
            write_array(file, column, allow_pickle=False)


def _make_room(folder: Path) -> None:
    files, total = [(path.stat(), path) for path in folder.iterdir()], 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        total += status.st_size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
