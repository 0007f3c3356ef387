"""The npz file that carries a clip's tracks, or another sensor's table, to the methods.

It holds no pixels and nothing pickled. Its arrays are the table's columns, as `Tracks` describes
them; `time`, `camera` and any `damage`, as in `Footage`; the clip's `fps` and `size`; `version`;
and, as JSON text, the `settings` that made it and the rows `dropped` for each reason. Where not
every frame was measured, `source_frame` and `source_time` are those of `SourceFrames`.
"""

import json
import zipfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.footage import Footage, SourceFrames
from vadjax.core.rows import Rows
from vadjax.core.storage import atomic
from vadjax.core.tracks import Tracks

FORMAT_VERSION = 1


class Extraction(NamedTuple):
    """Footage with one table, and how many things its sensor dropped for each reason."""

    footage: Footage
    dropped: Counter[str]


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic(path) as partial:
        np.savez(partial, version=FORMAT_VERSION, **arrays)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file))
        version = int(arrays.pop("version"))
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError, NotImplementedError):
        raise _damaged(path) from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, newer than this vadjax's {FORMAT_VERSION}; "
            "upgrade vadjax, or delete the file to extract again"
        )
    return arrays


def save_extraction(path: Path, extraction: Extraction, settings: Mapping[str, Any]) -> None:
    footage, dropped = extraction
    ((name, table),), sources = footage.tables.items(), footage.sources
    arrays = {
        "time": footage.time,
        "camera": footage.camera,
        "fps": footage.clip.fps,
        "size": footage.clip.size,
        "settings": json.dumps(settings),
        "dropped": json.dumps(dropped),
    }
    if footage.damage:
        arrays["damage"] = np.array(footage.damage)
    if sources is not None and not np.array_equal(sources.time, footage.time):
        arrays |= {"source_frame": sources.frame, "source_time": sources.time}
    if taken := table.columns().keys() & {*arrays, "damage", "version"}:
        raise InputError(f"the {name} table cannot have a column named {taken.pop()}; rename it")
    write_arrays(path, arrays | table.columns())


def load_extraction(
    path: Path, clip: Clip | None = None, name: str = "tracks", table: type[Rows] = Tracks
) -> Extraction:
    """Without `clip`, the footage's clip is made from the file's name and facts."""
    arrays, sources = read_arrays(path), None
    try:
        width, height = arrays["size"].tolist()
        clip = clip or Clip(path.stem, float(arrays["fps"]), (width, height))
        if "source_frame" in arrays:
            sources = SourceFrames(arrays["source_frame"], arrays["source_time"])
        tables, damage = {name: table.picked(arrays)}, tuple(map(str, arrays.get("damage", ())))
        footage = Footage(clip, 0, arrays["time"], arrays["camera"], tables, sources, damage)
        return Extraction(footage, Counter(json.loads(str(arrays["dropped"]))))
    except (KeyError, ValueError):
        raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged; delete it, and it will be extracted again")
