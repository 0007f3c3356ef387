"""The streaming interface that every method has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from vadjax.clip import Clip
from vadjax.errors import InputError
from vadjax.footage import Footage, Input
from vadjax.regions import Findings

# Nested dicts (with string keys) and lists of arrays, numbers and strings: it is saved unpickled.
State = dict[str, Any]


class TooLittleData(InputError):
    """The normal footage holds too little for a method to learn from."""


class Method(Protocol):
    """Learns from normal footage, then scores a clip chunk by chunk.

    A method is built from the run's config alone. Its scores are raw and finite: calibration,
    frame scores, smoothing and events are shared. They must not depend on the chunk size.

    Attributes:
        needs: The measurements that it reads from `Footage`.
        cross_fit: Whether fitting is cheap enough to repeat for each fold of the calibration.
            If not, it is fitted once, on the footage that is not held out.
    """

    needs: frozenset[Input]
    cross_fit: bool

    def delay(self, fps: float) -> int | None:
        """How many frames late a frame's findings may come; None if it needs the whole clip."""
        ...

    def fit(self, normal: Sequence[Footage], workdir: Path | None) -> State:
        """Learns from clips or stretches of them. `workdir` takes checkpoints and curves."""
        ...

    def start(self, state: State, clip: Clip) -> Any:
        """The carry for a new clip. The first chunk need not begin at frame 0."""
        ...

    def push(self, state: State, carry: Any, chunk: Footage) -> tuple[Any, Findings]: ...

    def flush(self, state: State, carry: Any) -> Findings: ...
