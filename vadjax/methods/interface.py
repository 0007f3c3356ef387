"""The streaming interface that every method has."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.footage import Footage
from vadjax.regions import Findings
from vadjax.sensors import Need

# Nested dicts (with string keys) and lists of arrays, numbers and strings: it is saved unpickled.
State = dict[str, Any]

FASTER = "moves {:.1f} times faster than is normal here"


class TooLittleData(InputError):
    """The normal footage holds too little for a method to learn from."""


class Cue(NamedTuple):
    """What a method declares of its regions.

    Attributes:
        name: What its regions are called, unless `fusion.cues` gives them another name.
        words: The cause of its events. By default "unusual <name>".
        wording: By a region's `measure`, better words, which may have a place for its `ratio`.
        kind: The kind of its events, where its regions name none.
        prior: The raw score at which it alarms, for a cue that normal footage seldom stirs. Such
            a cue is not calibrated, and has no say in the threshold.
        patches: Whether its regions are parts of the picture, and not objects.
        vouches: Whether its score of an object adds to that of a patch with the object in it.
        mutes: Whether its alarm means that the other cues cannot be believed meanwhile.
    """

    name: str
    words: str = ""
    wording: Mapping[str, str] = MappingProxyType({})
    kind: str = "unusual"
    prior: float | None = None
    patches: bool = False
    vouches: bool = False
    mutes: bool = False


class Method(Protocol):
    """Learns from normal footage, then scores a clip chunk by chunk.

    A method is built from the run's config alone. Its scores are raw and finite: calibration,
    frame scores, smoothing and events are shared. They must not depend on the chunk size.

    Attributes:
        needs: The sensors whose tables it reads from `Footage`, by name or class.
        cross_fit: Whether fitting is cheap enough to repeat for each fold of the calibration.
            If not, it is fitted once, on the footage that is not held out.
        cue: A `Cue`, if it has more to declare than its regions' name.
    """

    @property
    def needs(self) -> Collection[Need]: ...

    @property
    def cross_fit(self) -> bool: ...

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
