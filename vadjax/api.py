"""The Python interface: fit, save, load, score a clip, or push frames one by one."""

import logging
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8
from ml_collections import ConfigDict

from vadjax.config import load_config, override
from vadjax.config.loading import anchored
from vadjax.datasets.inputs import clip_name
from vadjax.errors import InputError
from vadjax.pipeline import runs
from vadjax.pipeline.detection import Camera
from vadjax.pipeline.selection import open_dataset
from vadjax.pipeline.stream import ClipScores, Stream, warm_up
from vadjax.pipeline.training import fit_dataset, summarise
from vadjax.regions import Regions
from vadjax.scoring.alarms import AlarmRule
from vadjax.scoring.events import Event, EventFinder
from vadjax.scoring.loop import FrameScores, Scored
from vadjax.scoring.model import Model
from vadjax.storage import user_path
from vadjax.video.clock import Clock
from vadjax.video.sizes import checked_size, resized

log = logging.getLogger(__name__)


class Result(NamedTuple):
    """`frames` has the columns frame, time, raw, score and alarm; `events` have all ended."""

    frames: FrameScores
    regions: Regions
    events: list[Event]


class Detector:
    """A trained model. `scene` names the camera where it knows several."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def thresholds(self) -> dict[str, float]:
        return {name: scene.threshold for name, scene in self.model.scenes.items()}

    def with_alarm(
        self, *, threshold: float | None = None, per_hour: float | None = None
    ) -> "Detector":
        """A copy with another threshold, or another rate of false alarms."""
        return Detector(self.model.with_alarm(threshold, per_hour))

    def save(self, workdir: str | Path) -> None:
        """Writes a run folder, which `load` and `vadjax detect` read."""
        folder = user_path(workdir)
        with runs.locked(folder):
            if runs.is_trained(folder):
                raise InputError(f"{folder} holds a trained run already; choose another folder")
            runs.check_config(folder, self.model.config)
            runs.claim(folder, self.model.config, self.model.digest)
            runs.save_model(folder, self.model)

    def score(
        self,
        source: str | Path,
        scene: str | None = None,
        fps: float | None = None,
        tracks: str | Path | None = None,
    ) -> Result:
        """Scores a video or a folder of frames; `fps` serves the latter."""
        ready = user_path(tracks) if tracks else None
        camera = Camera(self.model, self.model.scene_name(scene), fps, ready)
        path = user_path(source)
        clip = camera.open(clip_name(path), path)
        finder = EventFinder(AlarmRule.at(self.model.config, clip.fps).merge_frames, clip.fps)
        return _result(ClipScores(self.model, clip), finder, final=True)

    def live(self, scene: str | None = None, fps: float | None = None) -> "Live":
        """For frames from your own source. `fps` defaults to training's."""
        return Live(Camera(self.model, self.model.scene_name(scene), fps))


class Live:
    """Takes frames one by one, and returns each frame's result once, up to 2 s later."""

    def __init__(self, camera: Camera) -> None:
        self._camera, self._clip = camera, camera.clip("live")
        warm_up(camera.model, self._clip)
        fps = self._clip.fps
        self._finder = EventFinder(AlarmRule.at(camera.model.config, fps).merge_frames, fps)
        self._stream: Stream | None = None
        self._count, self._time, self._clock = 0, -np.inf, self._new_clock()

    def _new_clock(self) -> Clock:
        return Clock(self._clip.fps, self._clip.ignore, partial(log.warning, "the source %s"))

    @property
    def event(self) -> Event | None:
        """The alarm that is going on, if there is one."""
        return self._finder.current

    def push(
        self, image: UInt8[np.ndarray, "height width *colour"], time: float | None = None
    ) -> Result:
        """`image` is grey or BGR, as OpenCV gives it; `time` is in seconds."""
        if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
            raise InputError(f"a frame is uint8, grey or BGR, not {image.dtype} {image.shape}")
        time = self._count / self._clip.fps if time is None else time
        if not self._time < time < np.inf:
            raise InputError(f"times must rise, but {time} follows {self._time}")
        if self._stream is None:
            clip = self._camera.clip("live", checked_size(image, "the frame"))
            self._stream = Stream(self._camera.model, clip)
        image = resized(image, self._stream.picture)
        # A copy, since sensors keep frames and the caller may fill the same buffer again.
        colour = image.copy() if image.ndim == 3 else np.dstack([image] * 3)
        parts = self._stream.push(self._clock.push(time, colour))
        self._count, self._time = self._count + 1, time
        return _result(parts, self._finder, final=False)

    def finish(self) -> Result:
        """Ends the clip, and returns the results still owed. The next push starts a new clip."""
        parts = (
            self._stream.push(self._clock.flush()) + self._stream.flush() if self._stream else []
        )
        self._stream, self._count, self._time = None, 0, -np.inf
        self._clock = self._new_clock()
        return _result(parts, self._finder, final=True)


def fit(
    normal: str | Path | None = None,
    config: ConfigDict | str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Detector:
    """Learns from normal footage: a video, a folder of frames, or a folder of those.

    `config` is a config, its file or a shipped name; `settings` changes fields by dotted name.
    """
    changes = dict(settings or {}) | ({"data.root": str(normal)} if normal else {})
    config = override(config if isinstance(config, ConfigDict) else load_config(config), changes)
    model, _ = fit_dataset(anchored(config), open_dataset(config))
    summarise(model)
    return Detector(model)


def load(workdir: str | Path) -> Detector:
    return Detector(runs.load_model(user_path(workdir)))


def _result(parts: Iterable[Scored], finder: EventFinder, final: bool) -> Result:
    """Lets go of each part's tracks and block maps, which outweigh the rest."""
    frames, regions, changes = [FrameScores.empty()], [Regions.empty()], []
    for part in parts:
        frames.append(part.frames)
        regions.append(part.regions)
        changes += finder.push(part)
    changes += finder.flush() if final else []
    events = [event for kind, event in changes if kind == "end"]
    return Result(FrameScores.join(frames), Regions.join(regions), events)
