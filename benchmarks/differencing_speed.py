"""The whole differencing detector against OpenCV's DIS medium flow alone, and by frame size.

Run as `python -m benchmarks.differencing_speed`; it needs `$VADJAX_DATA`. Frames are
decoded beforehand for both, and the two take turns clip by clip.
"""

import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import cv2
import numpy as np
from ml_collections import ConfigDict

from benchmarks.differencing_footage import configured, dataset
from vadjax.core.clip import Clip
from vadjax.datasets.synthetic import Film, Script
from vadjax.methods import build_method
from vadjax.methods.interface import State
from vadjax.motion.sensor import BlockSensor
from vadjax.scoring.loop import MethodRun
from vadjax.sensors.camera import CameraTracker
from vadjax.sensors.measuring import BATCH_PIXELS, measure
from vadjax.sensors.observer import Observer
from vadjax.video.frame import Frame
from vadjax.video.read import batches, read_frames
from vadjax.video.sizes import resized


def seconds(action: Callable[[], object]) -> np.ndarray:
    """By the clock and of the CPU. Only the second can be trusted on a busy machine."""
    start = np.array([time.perf_counter(), time.process_time()])
    action()
    return [time.perf_counter(), time.process_time()] - start


def show(name: str, values: np.ndarray) -> None:
    print(f"{name}: {values[0]:.2f} by the clock, {values[1]:.2f} of the CPU", flush=True)


def detect(config: ConfigDict, state: State, clip: Clip, frames: list[Frame]) -> None:
    observer = Observer(clip, {BlockSensor: BlockSensor(clip, config)})
    run = MethodRun(build_method(config), state, clip)
    for batch in batches(frames, clip.size, BATCH_PIXELS):
        run.push(observer.push(batch))
    run.flush()


def flow_alone(frames: list[Frame]) -> None:
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    for pair in pairwise(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY) for frame in frames):
        flow.calc(*pair, None)


def follow_camera(clip: Clip, frames: list[Frame]) -> None:
    tracker = CameraTracker(clip)
    for frame in frames:
        tracker.push(frame.image)


def time_ped2(config: ConfigDict, state: State, clips: list[Clip]) -> None:
    ours, theirs, count = np.zeros(2), np.zeros(2), 0
    for clip in clips:
        frames = list(read_frames(clip))
        ours += seconds(partial(detect, config, state, clip, frames))
        theirs += seconds(partial(flow_alone, frames))
        count += len(frames)
    show(f"Ped2 at interval {config.arima.interval}, ms a frame", 1000 * ours / count)
    show("  over DIS medium alone", ours / theirs)


def main() -> None:
    config, data = configured("ped2"), dataset("ped2")
    method = build_method(config)
    fit = partial(method.fit, [measure(one, config, method.needs) for one in data.train], None)
    show("first fit, with JAX's start, s", seconds(fit))
    show("second fit, s", seconds(fit))
    state = fit()
    time_ped2(config, state, data.test[::2])
    time_ped2(configured("ped2", **{"arima.interval": 1}), state, data.test[:1])

    drawn = list(Film(Script(0, ()), 2.0, 25.0, (640, 360)).frames())
    for size in ((640, 360), (1920, 1080), (3840, 2160)):
        clip, each = Clip("plaza", 25.0, size), 1000 / len(drawn)
        frames = [frame._replace(image=resized(frame.image, size)) for frame in drawn]
        whole = seconds(partial(detect, config, state, clip, frames))
        show(f"synthetic {size}, ms a frame", each * whole)
        show("  the camera's part", each * seconds(partial(follow_camera, clip, frames)))


if __name__ == "__main__":
    main()
