"""A whole clip to its npz: cached, locked against other processes, and resumable."""

import itertools
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock
from ml_collections import ConfigDict

from vadjax.clip import Clip
from vadjax.errors import InputError
from vadjax.footage import Footage
from vadjax.motion.ego import STILL, CameraTracker
from vadjax.preprocess.presets import track_sensor, track_settings
from vadjax.preprocess.progress import Progress
from vadjax.preprocess.ready import check_length, ready_tracks, warn_of_drops
from vadjax.preprocess.sensor import TrackSensor
from vadjax.preprocess.state import flattened, nested
from vadjax.storage import cache_folder
from vadjax.tracks.npz import Extraction, load_extraction, save_extraction
from vadjax.tracks.table import Tracks
from vadjax.video.clock import Complaint
from vadjax.video.fingerprint import fingerprint
from vadjax.video.frame import Frame
from vadjax.video.read import Frames, read_frames
from vadjax.video.sizes import Size

log = logging.getLogger(__name__)

Reader = Callable[[Clip, Size, Complaint], Frames]

# A checkpoint is written after this much work, or this many frames.
CHECKPOINT_SECONDS = 10.0
CHECKPOINT_FRAMES = 1000
MAX_UNFILMED_FRAMES = 10_000_000


def extract_clip(clip: Clip, config: ConfigDict, outlines: bool = True) -> Footage:
    """The clip's tracks, times and camera motion, from its npz, which is made if it is missing.

    `outlines` says whether ready boxes are to be segmented; detected objects always are.
    """
    return extraction(clip, config, outlines).footage


def extraction(
    clip: Clip, config: ConfigDict, outlines: bool, read: Reader = read_frames
) -> Extraction:
    """As `extract_clip`, with what was dropped. The frames come from `read`, if any are needed."""
    for source in (clip.video, clip.tracks):
        if source and not source.exists():
            raise InputError(f"{source} does not exist")
    path, made = npz_path(clip, config, outlines), None
    if not path.exists():
        work = path.parent / ".work"
        work.mkdir(parents=True, exist_ok=True)
        with FileLock(work / f"{path.stem}.lock"):
            if not path.exists():
                progress = Progress(work / f"{path.stem}.progress")
                if clip.video is None:
                    made = _without_video(clip)
                else:
                    made = _from_video(track_sensor(clip, config, outlines), progress, read)
                save_extraction(path, made, track_settings(clip, config, outlines))
                progress.clear()
    made = made or load_extraction(path, clip)
    warn_of_drops(clip, made.dropped)
    return made


def npz_path(clip: Clip, config: ConfigDict, outlines: bool) -> Path:
    folder = Path(config.extract.dir or cache_folder() / "tracks").expanduser()
    return folder / f"{fingerprint(clip, track_settings(clip, config, outlines))}.npz"


def _without_video(clip: Clip) -> Extraction:
    dropped: Counter[str] = Counter()
    tracks = ready_tracks(clip, dropped)
    frames = int(tracks.frame.max(initial=0)) + 1 if clip.frames is None else clip.frames
    if frames > MAX_UNFILMED_FRAMES:
        raise InputError(
            f"{clip.tracks} runs to frame {frames}, past the limit of {MAX_UNFILMED_FRAMES}; "
            "its first column must count frames"
        )
    check_length(tracks, clip, frames)
    camera = np.tile(STILL, (frames, 1, 1))
    return Extraction(Footage(clip, 0, np.arange(frames) / clip.fps, camera, tracks), dropped)


def _from_video(sensor: TrackSensor, progress: Progress, read: Reader) -> Extraction:
    damage: list[str] = []
    with closing(read(sensor.clip, sensor.picture, damage.append)) as frames:
        footage = _watch(sensor, progress, frames)
    return Extraction(replace(footage, damage=tuple(damage)), sensor.dropped)


def _watch(sensor: TrackSensor, progress: Progress, frames: Iterator[Frame]) -> Footage:
    clip, camera = sensor.clip, CameraTracker(sensor.clip)
    if done := progress.frames:
        log.info("%s: going on from frame %d", clip.name, done)
        frames = itertools.islice(frames, done, None)
        for name, part in (("sensor", sensor), ("camera", camera)):
            part.restore(flattened(**nested(progress.state)[name]))
    times: list[float] = []
    moves: list[np.ndarray] = []
    tables: list[Tracks] = []
    since = time.monotonic()

    def stretch() -> Footage:
        motion = np.array(moves, np.float32).reshape(-1, 2, 3)
        return Footage(
            clip, 0, np.array(times, float), motion, Tracks.join(tables or [Tracks.empty()])
        )

    for frame in frames:
        times.append(frame.time)
        moves.append(camera.push(frame.image))
        tables += sensor.push(frame, moves[-1])
        due = len(times) >= CHECKPOINT_FRAMES or time.monotonic() - since > CHECKPOINT_SECONDS
        if due and (state := sensor.state()):
            progress.save(stretch(), flattened(sensor=state, camera=camera.state()))
            times, moves, tables, since = [], [], [], time.monotonic()
    tables += sensor.flush()
    return progress.gathered(stretch())
