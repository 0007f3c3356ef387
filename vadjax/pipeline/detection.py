"""Files, frame folders and live sources through a trained model, into a folder of results."""

import itertools
import json
import logging
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from threading import Event as Flag

from tqdm import tqdm

from vadjax.clip import Clip
from vadjax.datasets import open_clip, settings
from vadjax.datasets.inputs import clip_name
from vadjax.datasets.layout import files_in
from vadjax.errors import InputError
from vadjax.pipeline.stream import ClipScores, Stream, warm_up
from vadjax.report.options import ReportOptions
from vadjax.report.results import ClipResults
from vadjax.scoring.events import Event
from vadjax.scoring.model import Model
from vadjax.video.live import LiveSource
from vadjax.video.read import checked_rate, expected_frames
from vadjax.video.sizes import checked_size

log = logging.getLogger(__name__)

_TRACK_SUFFIXES = (".txt", ".csv")


@dataclass(frozen=True)
class Camera:
    """What new footage is taken to show.

    Attributes:
        fps: The rate of sources that have none; None takes training's.
        tracks: A MOT or MOTS file, or a folder of `<clip>.txt`, in place of detection.
    """

    model: Model
    scene: str
    fps: float | None = None
    tracks: Path | None = None

    def __post_init__(self) -> None:
        if self.fps is not None:
            checked_rate(self.fps, "the frame rate")

    def clip(self, name: str, size: tuple[int, int] | None = None) -> Clip:
        scene = self.model.scenes[self.scene]
        fps = self.fps or scene.fps
        return Clip(name, fps, size or scene.size, self.scene, ignore=scene.ignore)

    def open(self, name: str, path: Path) -> Clip:
        """A video, a folder of frames or, for a method that needs no pixels, a track file."""
        clip = self.clip(name)
        if path.suffix.lower() in _TRACK_SUFFIXES and "blocks" not in self.model.method.needs:
            return replace(clip, tracks=path, frames=settings.tracked_length(path))
        tracks = self._tracks_of(name, path)
        given = self.fps is not None
        return open_clip(name, path, clip.fps, self.scene, given, ignore=clip.ignore, tracks=tracks)

    def _tracks_of(self, name: str, path: Path) -> Path | None:
        if self.tracks is None or self.tracks.is_file():
            return self.tracks
        files = files_in(self.tracks, *_TRACK_SUFFIXES)
        files |= files_in(self.tracks / "test", *_TRACK_SUFFIXES)
        if found := files.get(name) or files.get(clip_name(path)):
            return found
        raise InputError(f"{self.tracks} has no track file {name}.txt")


def detect_files(
    camera: Camera, sources: Sequence[tuple[str, Path]], out: Path, options: ReportOptions
) -> int:
    """Returns how many sources failed. Each failure is reported, and the others go on."""
    if len(sources) > 1 and camera.tracks and camera.tracks.is_file():
        raise InputError("one track file serves one input; give --tracks a folder of <clip>.txt")
    failures = 0
    for name, path in sources:
        try:
            _detect_clip(camera.model, camera.open(name, path), out, options)
        except (InputError, OSError) as error:
            log.error("%s", error)
            failures += 1
    return failures


def _detect_clip(model: Model, clip: Clip, out: Path, options: ReportOptions) -> None:
    scores = ClipScores(model, clip, images=options.video and not options.anonymize)
    total = expected_frames(clip) or None
    with (
        ClipResults(out, model, clip, options) as results,
        tqdm(desc=clip.name, total=total, unit="frame", leave=False, disable=None) as bar,
    ):
        for scored in results.through(scores):
            bar.update(len(scored.frames))
        results.note(scores.damage, scores.other_scene)
    log_events(clip.name, results.events)


def log_events(name: str, events: Sequence[Event]) -> None:
    log.info("%s: %d alarm%s", name, len(events), "" if len(events) == 1 else "s")
    highest = sorted(events, key=lambda event: -event.peak_score)[:5]
    for event in sorted(highest, key=lambda event: event.first_frame):
        log.info("  %.1f-%.1f s: %s", event.first_time, event.last_time, event.description)


def detect_live(camera: Camera, address: str, out: Path, patience: float) -> int:
    """Prints events as JSON lines until the source ends or is stopped. Returns 1 if it is lost."""
    unopened = camera.clip("the source")
    warm_up(camera.model, unopened)
    given = camera.fps is not None
    source = LiveSource(address, unopened.name, unopened.fps, patience, unopened.ignore, given)
    frames = iter(source)
    first = next(frames)
    size = checked_size(first.image, unopened.name)
    name = source.name = _new_folder(out)
    clip = replace(camera.clip(name, size), fps=source.fps)
    stream = Stream(camera.model, clip)

    def announce(changes: list[tuple[str, Event]]) -> None:
        for kind, event in changes:
            seconds = event.first_time if kind == "start" else event.last_time
            moment = datetime.fromtimestamp(source.wall_time(seconds)).astimezone()
            head = {"event": kind, "clip": name, "wall_time": moment.isoformat("T", "milliseconds")}
            fields = {k: v for k, v in asdict(event).items() if k not in ("outline", "expected")}
            print(json.dumps(head | fields), flush=True)

    with (
        _stopping(source.stop),
        ClipResults(out, camera.model, clip, ReportOptions(video=False), live=True) as results,
    ):
        log.info("%s: alarms come up to %.1f s late. Ctrl-C stops.", name, stream.delay)
        for frame in itertools.chain([first], frames):
            for scored in stream.push([frame]):
                announce(results.add(scored))
        for scored in stream.flush():
            announce(results.add(scored))
        announce(results.end_events())
        results.note(source.clock.notes, stream.other_scene)
    if source.gave_up:
        log.error("%s did not come back; its results so far are kept", name)
    return int(source.gave_up)


def _new_folder(out: Path) -> str:
    """A live recording cannot be made again, so no two share a folder, even if begun at once."""
    out.mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        try:
            (out / f"stream-{number}").mkdir()
        except FileExistsError:
            number += 1
        else:
            return f"stream-{number}"


@contextmanager
def _stopping(stop: Flag) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM ends the stream between frames; a second acts as usual."""

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        stop.set()
        restore()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        restore()
