"""Processor time of the default detector, beside plain decoding, MOG2 and an older checkout.

python -m benchmarks.cost [CHECKOUT]

It needs the field scenes under $VADJAX_DATA, and the backbone's weights in the hub's cache. The
road is `bridge`, scaled. Each figure is one new process, with its start-up and all its threads.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

import av

ROAD_FRAMES, SHORT_FRAMES, LARGE_FRAMES = 1000, 125, 250

BASELINE = """
import sys, av, cv2
cv2.setNumThreads(1)
video, model = av.open(sys.argv[1]), sys.argv[2:] and cv2.createBackgroundSubtractorMOG2()
video.streams.video[0].thread_count = 1
for frame in video.decode(video=0):
    model and model.apply(frame.to_ndarray(format="bgr24"))
"""
SCORE = "import sys, vadjax; vadjax.load(sys.argv[1]).score(sys.argv[2])"
PUSH = """
import sys, av, vadjax
live = vadjax.load(sys.argv[1]).live()
for frame in av.open(sys.argv[2]).decode(video=0):
    live.push(frame.to_ndarray(format="bgr24"))
live.finish()
"""


def scaled(sources: list[Path], path: Path, size: tuple[int, int], count: int) -> Path:
    frames = (frame for source in sources for frame in av.open(source).decode(video=0))
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 25, options={"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = size
        for number, frame in enumerate(itertools.islice(frames, count)):
            frame = frame.reformat(*size, interpolation="BICUBIC")
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, 25), 0
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


class Checkout:
    """Runs one version of vadjax, with a cache of its own that starts empty."""

    def __init__(self, code: Path, work: Path) -> None:
        hub = os.environ.get("HF_HOME", Path.home() / ".cache" / "huggingface")
        paths = {"PYTHONPATH": code, "XDG_CACHE_HOME": work, "HF_HOME": hub}
        paths["JAX_COMPILATION_CACHE_DIR"] = work / "jax"
        self.work, self.environment = work, os.environ | {k: str(v) for k, v in paths.items()}
        self.environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        work.mkdir()

    def seconds(self, *words: object, afresh: bool = True) -> float:
        for path in self.work.glob("vadjax/recent/*") if afresh else ():
            path.unlink()
        before, command = os.times(), [sys.executable, *map(str, words)]
        done = subprocess.run(command, cwd=self.work, env=self.environment, capture_output=True)
        if done.returncode:
            sys.exit(done.stderr.decode())
        return sum(os.times()[2:4]) - sum(before[2:4])

    def train(self, run: str, normal: Path, *flags: str) -> float:
        flags = (f"--config.data.root={normal}", f"--workdir={run}", *flags)
        return self.seconds("-m", "vadjax", "train", *flags)

    def detect(self, run: str, video: Path, afresh: bool = True) -> float:
        flags = "--no-video", f"--workdir={run}", "--out=out", video
        return self.seconds("-m", "vadjax", "detect", *flags, afresh=afresh)


def row(title: str, figures: list[float], baselines: str = "") -> None:
    older = f"{figures[1]:7.2f} before, {figures[1] / figures[0]:.1f} times" if figures[1:] else ""
    print(f"{title:46}{figures[0]:7.2f} {older}  {baselines}", flush=True)


def main(older: Path | None, work: Path) -> None:
    field = Path(os.environ["VADJAX_DATA"]).resolve() / "field"
    films = [field / "bridge" / "train" / "normal.mp4", field / "bridge" / "test" / "calm.mp4"]
    normal = scaled(films, work / "normal.mp4", (640, 360), ROAD_FRAMES // 2)
    road = scaled(films[::-1], work / "road.mp4", (640, 360), ROAD_FRAMES)
    short = scaled(films[::-1], work / "short.mp4", (640, 360), SHORT_FRAMES)
    large = scaled(films[::-1], work / "large.mp4", (1920, 1080), LARGE_FRAMES)
    codes = [Path(__file__).parents[1], *([older.resolve()] if older else [])]
    every = [Checkout(code, work / str(number)) for number, code in enumerate(codes)]

    def plain(video: Path, factor: float) -> str:
        decoding, mog2 = (every[0].seconds("-c", BASELINE, video, *more) for more in ([], ["mog2"]))
        return f"decoding {factor * decoding:.2f}, with MOG2 {factor * mog2:.2f}"

    row("train on 20 s of the road, cold, s", [one.train("road", normal) for one in every])
    starts = [min(one.detect("road", short) for _ in range(2)) for one in every]
    row("detect on 5 s, warm, s", starts)
    totals, each = [one.detect("road", road) for one in every], 1000 / ROAD_FRAMES
    again = every[0].detect("road", road, afresh=False)
    row("detect at 640x360, ms a frame", [each * total for total in totals], plain(road, each))
    further = [(total - start) for total, start in zip(totals, starts, strict=True)]
    row("  without start-up", [1000 * s / (ROAD_FRAMES - SHORT_FRAMES) for s in further])
    row("  the same file again, s", [again, *totals[1:]])
    for title, code in (("score", SCORE), ("Live.push", PUSH)):
        figures = [each * one.seconds("-c", code, "road", road) for one in every]
        row(f"{title} at 640x360, ms a frame", figures)
    each = 1000 / LARGE_FRAMES
    figures = [each * one.detect("road", large) for one in every]
    row("detect at 1080p, ms a frame", figures, plain(large, each))
    brief, night = "--config.calibration.budget_minutes=5", field / "room/test/day09_hour04.mp4"
    figures = [one.train("room", field / "room" / "train", brief) for one in every]
    row("train on 5 minutes sampled from the room, s", figures)
    figures = [one.detect("room", night) for one in every]
    row("detect on an idle hour of the room, s", figures, plain(night, 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("checkout", nargs="?", type=Path, help="an older version, to compare with")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().checkout, Path(folder))
