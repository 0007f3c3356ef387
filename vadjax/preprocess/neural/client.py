"""The caller's side of neural extraction. The process that it starts keeps the weights loaded."""

import atexit
import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from vadjax.clip import Clip
from vadjax.errors import InputError
from vadjax.preprocess.neural.keyframes import detection_stride
from vadjax.preprocess.neural.messages import Message, packed, receive, send
from vadjax.preprocess.neural.recipe import Recipe, SetupError
from vadjax.preprocess.ready import ReadySensor
from vadjax.preprocess.sensor import TrackSensor
from vadjax.tracks.boxes import Boxes
from vadjax.tracks.table import Tracks
from vadjax.tracks.tracing import Patch, trace

MAX_BATCH_PIXELS = 50_000_000


class Worker:
    """Starts the server at the first call, and again after a call that was cut short."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self.lock = threading.Lock()
        atexit.register(self.stop)

    def call(self, job: str, recipe: Recipe, **arrays: Any) -> Message:
        with self.lock:
            process = self.process = self.process or _start()
            assert process.stdin and process.stdout
            try:
                send(process.stdin, {"job": job, "recipe": json.dumps(recipe), **arrays})
                reply = receive(process.stdout)
            except BaseException as error:
                self.stop()
                if not isinstance(error, EOFError | BrokenPipeError):
                    raise
                raise InputError(
                    f"the process that runs the networks ended with status {process.returncode}; "
                    "it may have run out of memory"
                ) from None
        for key, kind in (("setup", SetupError), ("refusal", InputError)):
            if key in reply:
                raise kind(str(reply[key]))
        if "failure" in reply:
            raise RuntimeError(f"in the process that runs the networks:\n{reply['failure']}")
        return reply

    def stop(self) -> None:
        process, self.process = self.process, None
        if process:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()
            process.wait()


def _start() -> "subprocess.Popen[bytes]":
    if not all(map(importlib.util.find_spec, ("torch", "transformers", "ultralytics"))):
        raise SetupError(
            "the fast and paper presets need the neural extra: pip install 'vadjax[neural]', "
            "or use --config.extract.preset=motion"
        )
    # Unlike multiprocessing, this never runs the user's script again.
    command = [sys.executable, "-P", "-m", "vadjax.preprocess.neural.server"]
    paths = os.pathsep.join(entry or os.curdir for entry in sys.path)
    environment = os.environ | {"PYTHONPATH": paths}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


WORKER = Worker()


def segment(recipe: Recipe, rgb: np.ndarray, boxes: Boxes) -> list[Patch]:
    if not len(boxes):
        return []
    reply = WORKER.call("segment", recipe, image=rgb, boxes=boxes)
    return [Patch(reply[str(row)], *corner) for row, corner in enumerate(reply["corners"].tolist())]


class NeuralSensor(TrackSensor):
    """Sends frames in batches that end on a key frame. The tracker's state travels with them."""

    def __init__(self, clip: Clip, recipe: Recipe) -> None:
        super().__init__(clip)
        self.recipe = recipe
        stride = detection_stride(recipe, clip.fps)
        room = min(self.delay + 1, MAX_BATCH_PIXELS // (clip.size[0] * clip.size[1]))
        self.batch = stride * max(1, room // stride)
        self.state = packed({})

    def _work(self, final: bool) -> list[Tracks]:
        if not final and (self.pushed - 1) % self.batch:
            return []
        frames, cameras = zip(*self._take(), strict=True)
        reply = WORKER.call(
            "track",
            self.recipe,
            clip=json.dumps([self.clip.name, self.clip.fps, self.clip.size, self.clip.ignore]),
            state=self.state,
            first=frames[0].number,
            images=np.stack([frame.image for frame in frames]),
            cameras=np.stack(cameras),
        )
        self.state = reply["state"]
        self.dropped += Counter(json.loads(str(reply["dropped"])))
        rows = Tracks.picked(reply)
        return [rows.between(frame.number, frame.number + 1) for frame in frames]


class SegmentedBoxes(ReadySensor):
    """Outlines each ready box with the preset's segmenter."""

    def __init__(self, clip: Clip, recipe: Recipe) -> None:
        super().__init__(clip)
        self.recipe, self.picture = recipe, clip.size

    def _work(self, final: bool) -> list[Tracks]:
        [(frame, _)] = self._take()
        rows = self.rows_of(frame.number)
        patches = segment(self.recipe, frame.image[..., ::-1], rows.box)
        outline, boundary = trace(patches, rows.box, self.dropped)
        return [replace(rows, outline=outline, boundary=boundary)]
