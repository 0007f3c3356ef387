"""Checkpoints from which a stopped extraction goes on, to the very same result."""

import json
import shutil
from collections import Counter
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vadjax.clip import Clip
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
    """A folder with the finished stretches of a clip, and the state after the last of them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, number: int, stretch: Footage, state: dict[str, np.ndarray]) -> None:
        write_arrays(self.folder / f"{number}.npz", footage_arrays(stretch))
        write_arrays(self.folder / "state.npz", state | {"stretches": number + 1})

    def load(self, clip: Clip) -> tuple[list[Footage], dict[str, np.ndarray]]:
        if not (self.folder / "state.npz").exists():
            return [], {}
        state = read_arrays(self.folder / "state.npz")
        paths = [self.folder / f"{number}.npz" for number in range(state.pop("stretches"))]
        return [footage_from(read_arrays(path), clip) for path in paths], state

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
