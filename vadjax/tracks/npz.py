"""The npz file that carries a clip's tracks from extraction to the methods."""

import json
import zipfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vadjax.clip import Clip
from vadjax.errors import InputError
from vadjax.footage import Footage
from vadjax.storage import atomic
from vadjax.tracks.table import Tracks

FORMAT_VERSION = 1


class Extraction(NamedTuple):
    """A clip's tracks, and how many objects or outlines were dropped for each reason."""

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


def footage_arrays(footage: Footage) -> dict[str, np.ndarray]:
    """Of footage that has either tracks or blocks."""
    table = footage.blocks if footage.tracks is None else footage.tracks
    assert table is not None
    damage = {"damage": np.array(footage.damage)} if footage.damage else {}
    return {"time": footage.time, "camera": footage.camera, **table.columns(), **damage}


def footage_from(arrays: Mapping[str, np.ndarray], clip: Clip) -> Footage:
    return replace(untabled_footage(arrays, clip), tracks=Tracks.picked(arrays))


def untabled_footage(arrays: Mapping[str, np.ndarray], clip: Clip) -> Footage:
    damage = tuple(map(str, arrays.get("damage", ())))
    return Footage(clip, 0, arrays["time"], arrays["camera"], damage=damage)


def save_extraction(path: Path, extraction: Extraction, settings: Mapping[str, Any]) -> None:
    clip = extraction.footage.clip
    facts = {"fps": clip.fps, "size": clip.size, "settings": json.dumps(settings)}
    footage, dropped = extraction.footage, json.dumps(extraction.dropped)
    write_arrays(path, footage_arrays(footage) | facts | {"dropped": dropped})


def load_extraction(path: Path, clip: Clip | None = None) -> Extraction:
    """Without `clip`, the footage's clip is made from the file's name and facts."""
    arrays = read_arrays(path)
    try:
        width, height = arrays["size"].tolist()
        clip = clip or Clip(path.stem, float(arrays["fps"]), (width, height))
        return Extraction(footage_from(arrays, clip), Counter(json.loads(str(arrays["dropped"]))))
    except (KeyError, ValueError):
        raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged; delete it, and it will be extracted again")
