"""The whole differencing detector against OpenCV's DIS medium flow alone, and by frame size.

Run as `python -m benchmarks.differencing_speed [INTERVAL]`; it needs `$VADJAX_DATA`. Frames are
decoded beforehand for both, and the two take turns clip by clip.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import cv2
from ml_collections import ConfigDict

from benchmarks.differencing_footage import configured, dataset
from vadjax.clip import Clip
from vadjax.datasets.synthetic import Film, Script
from vadjax.methods import build_method
from vadjax.methods.interface import State
from vadjax.motion import block_sensor
from vadjax.motion.ego import CameraTracker
from vadjax.pipeline.measure import load_footage
from vadjax.pipeline.observer import Observer, batches
from vadjax.scoring.loop import MethodRun
from vadjax.video.frame import Frame
from vadjax.video.read import read_frames, resized


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def detect(config: ConfigDict, state: State, clip: Clip, frames: list[Frame]) -> None:
    observer = Observer(clip, None, block_sensor(clip, config))
    run = MethodRun(build_method(config), state, clip)
    for batch in batches(frames, clip.size):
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


def main(config: ConfigDict) -> None:
    data, method = dataset("ped2"), build_method(config)
    normal = [load_footage(clip, config, method.needs) for clip in data.train]
    fit = partial(method.fit, normal, None)
    print(f"fit: {seconds(fit):.2f} s with JAX's start, then {seconds(fit):.2f} s")
    state, ours, theirs, count = fit(), 0.0, 0.0, 0
    # A search at every frame is slow, so fewer clips time it.
    for clip in data.test[:: 1 if config.arima.interval > 10 else 6]:
        frames = list(read_frames(clip))
        ours += seconds(partial(detect, config, state, clip, frames))
        theirs += seconds(partial(flow_alone, frames))
        count += len(frames)
    print(
        f"Ped2: {count / ours:.0f} frames/s, DIS medium {count / theirs:.0f}: {ours / theirs:.2f}x"
    )

    drawn = Film(Script(0, ()), 2.0, 25.0, (640, 360))
    for size in ((640, 360), (1920, 1080), (3840, 2160)):
        clip = Clip("plaza", drawn.fps, size)
        frames = [frame._replace(image=resized(frame.image, size)) for frame in drawn.frames()]
        whole = seconds(partial(detect, config, state, clip, frames)) / len(frames)
        camera = seconds(partial(follow_camera, clip, frames)) / len(frames)
        print(
            f"synthetic {size}: {1 / whole:.0f} frames/s; the camera takes {1000 * camera:.2f} ms"
        )


if __name__ == "__main__":
    main(configured("ped2", **({"arima.interval": sys.argv[1]} if sys.argv[1:] else {})))
