"""Checkpoints from which a stopped extraction goes on, to the very same result."""

import itertools
import json
import shutil
from collections import Counter
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vadjax.footage import Footage
from vadjax.rows import Rows
from vadjax.tracks.npz import footage_arrays, footage_from, read_arrays, write_arrays


def snapshot(owner: Any, prefix: str = "") -> dict[str, np.ndarray]:
    """The arrays, tables, numbers, text and counts in an object and in our objects inside it."""
    arrays = {}
    for name, value in vars(owner).items():
        if isinstance(value, np.ndarray):
            arrays[f"{prefix}{name}"] = value
        elif isinstance(value, int | float | str | Counter):
            arrays[f"{prefix}{name}.json"] = np.array(json.dumps(value))
        elif _has_state(value):
            arrays |= snapshot(value, f"{prefix}{name}/")
    return arrays


def restore(owner: Any, arrays: dict[str, np.ndarray]) -> None:
    """Puts a snapshot into an object that was built in the same way as its source."""
    for key, array in arrays.items():
        *path, name = key.removesuffix(".json").split("/")
        value = json.loads(str(array)) if key.endswith(".json") else array
        holder = owner
        for step in path:
            if isinstance(part := getattr(holder, step), Rows):
                # Tables are frozen, and may be shared.
                setattr(holder, step, part := part[:])
            holder = part
        vars(holder)[name] = Counter(value) if isinstance(value, dict) else value


def _has_state(value: Any) -> bool:
    ours = type(value).__module__.startswith("vadjax.") and not isinstance(value, tuple)
    return isinstance(value, Rows) or (ours and not is_dataclass(value))


class Progress:
    """A folder with the finished stretches of a clip, and the state after the last of them.

    Attributes:
        done: The number of stretches, frames and rows that are saved.
        state: The snapshot to go on from; empty at a clip's start.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.latest = folder, folder / "state.npz"
        self.state = read_arrays(self.latest) if self.latest.exists() else {}
        self.done = self.state.pop("done", np.zeros(3, int))

    @property
    def frames(self) -> int:
        return int(self.done[1])

    def save(self, stretch: Footage, state: dict[str, np.ndarray]) -> None:
        arrays = footage_arrays(stretch)
        write_arrays(self.folder / f"{self.done[0]}.npz", arrays)
        self.done += (1, len(stretch), len(arrays["frame"]))
        write_arrays(self.latest, state | {"done": self.done})

    def gathered(self, last: Footage) -> Footage:
        """All the saved stretches, then `last`. The outlines are never held twice."""
        ending = footage_arrays(last)
        saved = (read_arrays(self.folder / f"{number}.npz") for number in range(self.done[0]))
        outlines, parts, filled = ending["outline"], [], 0
        for arrays in itertools.chain(saved, [ending]):
            if len(some := arrays.pop("outline")):
                if not filled:
                    outlines = np.empty(
                        (self.done[2] + len(ending["frame"]), *some.shape[1:]), some.dtype
                    )
                outlines[filled : filled + len(some)] = some
                filled += len(some)
            parts.append(arrays)
        whole = {name: np.concatenate([part[name] for part in parts]) for name in ending}
        return footage_from(whole | {"outline": outlines}, last.clip)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
