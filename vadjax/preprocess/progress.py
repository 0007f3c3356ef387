"""Checkpoints from which a stopped extraction goes on, to the very same result."""

import itertools
import shutil
from pathlib import Path

import numpy as np

from vadjax.footage import Footage
from vadjax.tracks.npz import footage_arrays, footage_from, read_arrays, write_arrays


class Progress:
    """A folder with the finished stretches of a clip, and the state after the last of them.

    Attributes:
        done: The number of stretches, frames and rows that are saved.
        state: What to go on from; empty at a clip's start.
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
