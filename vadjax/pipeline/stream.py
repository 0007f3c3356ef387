"""New footage through a trained model, converted to the training size and rate and back."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np

from vadjax import motion
from vadjax.clip import Clip
from vadjax.errors import InputError
from vadjax.footage import SENSOR_DELAY_SECONDS, Footage
from vadjax.pipeline.measure import load_footage
from vadjax.pipeline.observer import Observer, batches
from vadjax.preprocess import extract_clip, track_sensor
from vadjax.regions import resized_rows
from vadjax.rows import Rows, same_frame
from vadjax.scoring.loop import Scored, Scorer, score_footage
from vadjax.scoring.model import Model
from vadjax.tracks.table import Tracks
from vadjax.video.frame import Frame
from vadjax.video.pace import Pace
from vadjax.video.read import read_frames, warn_of_damage
from vadjax.video.sizes import reduced_size, resized
from vadjax.video.views import SAME_SCENE, view_of

log = logging.getLogger(__name__)

Table = TypeVar("Table", bound=Rows)

# The scene is reported as another one after this many looks in a row, a second apart.
_STRANGE_LOOKS = 3
_WARM_UP_FRAMES = 60


class Stream:
    """Scores one clip's frames as they come, in constant memory.

    Results are in the clip's own frames and pixels, whatever training's were.

    Attributes:
        delay: The most seconds by which a result follows its frame; None if it awaits the end.
        picture: The size of the frames that it needs; it takes any.
        other_scene: Whether the picture has been unlike every view of the scene in training.
    """

    def __init__(
        self, model: Model, clip: Clip, ready: Tracks | None = None, images: bool = False
    ) -> None:
        """`ready` tracks, in the clip's frames and pixels, stand in for detection.

        With `images`, results bring their pictures, unless that means holding the whole clip's.
        """
        scene, needs = model.scene(clip.scene), model.method.needs
        self._clip, self._views = clip, scene.views
        tracked = ready is None and needs - {"blocks"}
        # Only the motion preset's tracker goes on through a repeat.
        fills = ready is None and (not tracked or model.config.extract.preset == "motion")
        self._pace = Pace(clip.fps, scene.fps, fills)
        fps = self._pace.fps
        self._working = working = replace(clip, size=scene.size, fps=fps)
        self._ready = None if ready is None else resized_rows(ready, clip.size, scene.size)
        self._observer = Observer(
            working,
            track_sensor(working, model.config) if tracked else None,
            motion.block_sensor(working, model.config) if "blocks" in needs else None,
        )
        self.picture, self._scorer = self._observer.picture, Scorer(model, working)
        late = self._scorer.delay
        self.delay = None if late is None else SENSOR_DELAY_SECONDS + late / fps
        self.other_scene = False
        self._next_look = -math.inf
        self._released = self._looks = self._strange_looks = 0
        # For each frame not yet returned, its time and the working frame that stands for it.
        self._waiting: list[tuple[float, int]] = []
        self._images: list[np.ndarray] = []
        self._keeps_images = images and late is not None

    def push(self, frames: Sequence[Frame]) -> list[Scored]:
        kept = []
        for frame in frames:
            for step in self._pace.push(frame):
                kept.append(step._replace(image=resized(step.image, self.picture)))
                self._look(kept[-1])
            self._waiting.append((frame.time, self._pace.steps - 1))
            if self._keeps_images:
                self._images.append(resized(frame.image, reduced_size(self._clip.size)))
        return self._score(self._observer.push(kept))

    def flush(self) -> list[Scored]:
        if 0 < self._looks == self._strange_looks:
            self._report_other_scene()
        results = self._score(self._observer.flush())
        return results + self._in_source(self._scorer.flush())

    def _look(self, frame: Frame) -> None:
        if frame.time < self._next_look or not len(self._views):
            return
        self._next_look, self._looks = frame.time + 1, self._looks + 1
        strange = (self._views @ view_of(frame.image)).max() < SAME_SCENE
        self._strange_looks = self._strange_looks + 1 if strange else 0
        if self._strange_looks == _STRANGE_LOOKS:
            self._report_other_scene()

    def _report_other_scene(self) -> None:
        if not self.other_scene:
            log.warning(
                "%s does not look like the scene that was learnt, so its scores may mislead; "
                "train on footage from this camera",
                self._clip.name,
            )
        self.other_scene = True

    def _score(self, chunk: Footage) -> list[Scored]:
        if not len(chunk):
            return []
        if self._ready is not None:
            steps = np.arange(chunk.start, chunk.stop)
            sources = self._released + np.searchsorted([step for _, step in self._waiting], steps)
            chunk = replace(chunk, tracks=_renumbered(self._ready, sources, chunk.start))
        return self._in_source(self._scorer.push(chunk))

    def _in_source(self, scored: Scored | None) -> list[Scored]:
        if scored is None:
            return []
        time, steps = map(np.array, zip(*self._waiting, strict=True))
        count = int(np.searchsorted(steps, scored.frames.frame[-1], side="right"))
        if not count:
            return []
        steps, first, images = steps[:count], self._released, self._images[:count]
        self._released += count
        del self._waiting[:count], self._images[:count]
        renumbered = Scored(
            replace(_renumbered(scored.frames, steps, first), time=time[:count]),
            _renumbered(scored.regions, steps, first),
            _renumbered(scored.heat, steps, first),
            _renumbered(scored.tracks, steps, first),
            images,
        )
        return [renumbered.resized(self._working.size, self._clip.size)]


class ClipScores:
    """A stored clip's results in order, with their pictures if `images` are wanted.

    Attributes:
        other_scene: As `Stream` has it, once all results have been read.
        damage: What is wrong with the video, likewise.
    """

    def __init__(self, model: Model, clip: Clip, images: bool = False) -> None:
        self._model, self._clip, self._images = model, clip, images
        self.other_scene, self.damage = False, list[str]()

    def __iter__(self) -> Iterator[Scored]:
        model, clip, needs = self._model, self._clip, self._model.method.needs
        tracked, learnt_ready = needs - {"blocks"}, bool(model.config.data.tracks)
        if tracked and learnt_ready and clip.tracks is None:
            raise InputError(f"this run learnt from ready tracks; give {clip.name}'s with --tracks")
        if tracked and clip.tracks and not learnt_ready and model.classes == ("object",):
            raise InputError("this run learnt from the motion preset's blobs; leave out --tracks")
        if clip.video is None:
            yield from score_footage(model, load_footage(clip, model.config, needs))
            return
        # Neural tracks are worth caching; the `motion` preset is quicker than a second decoding.
        stored = tracked and (clip.tracks or model.config.extract.preset != "motion")
        ready = extract_clip(clip, model.config, "outlines" in needs).tracks if stored else None
        stream = Stream(model, clip, ready, self._images)
        size = max(reduced_size(clip.size), min(stream.picture, clip.size))
        with closing(read_frames(clip, size, self.damage.append)) as frames:
            for batch in batches(frames, size):
                yield from stream.push(batch)
        yield from stream.flush()
        self.other_scene = stream.other_scene
        for damage in self.damage:
            warn_of_damage(clip, damage)


def warm_up(model: Model, clip: Clip) -> None:
    """Readies a model for live input: what has to be compiled is, before real frames wait."""
    if model.method.delay(clip.fps) is None:
        raise InputError(f"{model.config.method} needs whole clips here, so it cannot score live")
    if model.config.data.tracks and model.method.needs - {"blocks"}:
        raise InputError("this run learnt from ready tracks, so it cannot score live")
    scene = model.scene(clip.scene)
    blind = replace(model, scenes={clip.scene: scene._replace(views=scene.views[:0])})
    stream = Stream(blind, clip)
    width, height = stream.picture
    # A textured figure crosses a plain ground, which every cue has something to say about.
    figure = np.random.default_rng(0).integers(0, 80, (height // 4, width // 12, 3), np.uint8)
    for number, left in enumerate(np.linspace(0, width // 2, _WARM_UP_FRAMES).astype(int)):
        image = np.full((height, width, 3), 160, np.uint8)
        image[height // 3 :, left:][: len(figure), : figure.shape[1]] = figure
        stream.push([Frame(number, number / clip.fps, image)])
    stream.flush()


def _renumbered(table: Table, frames: np.ndarray, first: int) -> Table:
    """The rows of each of `frames` in turn, as frames `first`, `first + 1` and so on."""
    turn, rows = same_frame(frames, table.frame)
    return replace(table[rows], frame=(first + turn).astype(np.int32))
