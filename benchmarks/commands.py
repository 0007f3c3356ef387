"""Times the commands from outside, start-up and compilation included, on synthetic footage.

python -m benchmarks.commands sizes   each command, cold and warm, by frame size and length
python -m benchmarks.commands cues    `detect` with all cues against each cue alone, at 640x360

Cold means empty caches of compilations and measurements; warm is the same command again.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import vadjax
from vadjax.datasets import open_clip
from vadjax.datasets.synthetic import Film, Script
from vadjax.video.read import read_frames
from vadjax.video.sizes import resized
from vadjax.video.write import video_writer

FPS = 25
SIZES = {"240p": (426, 240), "360p": (640, 360), "1080p": (1920, 1080), "4K": (3840, 2160)}


def film(folder: Path, size: str, seconds: int, seed: int) -> Path:
    """Drawn at 360p and enlarged: the cost of decoding and shrinking is what grows with size."""
    path = folder / f"{size}_{seconds}s_{seed}.mp4"
    if not path.exists():
        with video_writer(path, FPS, SIZES[size]) as append:
            for frame in Film(Script(seed), seconds, FPS, SIZES["360p"]).frames():
                append(resized(frame.image, SIZES[size]))
    return path


def timed(cache: Path, *words: object) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "vadjax", *map(str, words)],
        env=os.environ | {"XDG_CACHE_HOME": str(cache)},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start


def sizes(films: Path, work: Path, flags: argparse.Namespace) -> None:
    for size in flags.sizes:
        for seconds in flags.seconds:
            video, folder = film(films, size, seconds, 1), work / f"{size}{seconds}"
            cells = {}
            for state in ("cold", "warm"):
                run = f"--workdir={folder / state}"
                for name, words in {
                    "extract": [video],
                    "train": [run, f"--config.data.root={video}"],
                    "detect": [run, f"--out={folder / 'out'}", video],
                }.items():
                    cells[f"{name} {state}"] = timed(folder / name, name, *words)
            print(
                f"{size}, {seconds} s:",
                *(f"{k} {v:.1f}" for k, v in cells.items()),
                sep="  ",
                flush=True,
            )


def cues(films: Path, work: Path, flags: argparse.Namespace) -> None:
    normal, new = film(films, "360p", 5, 1), film(films, "360p", 40, 2)
    for chosen in ("motion", "kinematics", "shape", "kinematics,motion,shape"):
        run = work / chosen
        detector = vadjax.fit(normal, settings={"fusion.cues": chosen})
        detector.save(run)
        words = ["detect", f"--workdir={run}", f"--out={work / 'out'}"]
        timed(work, *words, "--no-video", normal)
        full, plain = timed(work, *words, new), timed(work, *words, "--no-video", new)
        print(
            f"{chosen}: detect {full:.1f} s, with --no-video {plain:.1f} s, for {40 * FPS} frames"
        )
    for size in flags.sizes:
        video = film(films, size, 5, 1)
        detector.score(video)
        start = time.perf_counter()
        count = len(detector.score(video).frames)
        whole = count / (time.perf_counter() - start)
        live, start = detector.live(), time.perf_counter()
        for frame in read_frames(open_clip("", video, 0)):
            live.push(frame.image)
        pushed = count / (time.perf_counter() - start)
        print(
            f"{size}: score {whole:.0f} frames/s, push one by one {pushed:.0f}, decoding included"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=("sizes", "cues"))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["240p", "1080p", "4K"])
    parser.add_argument("--seconds", nargs="+", type=int, default=[5, 120])
    parser.add_argument("--films", type=Path, help="keeps the films, for another run")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"sizes": sizes, "cues": cues}[flags.part](
            flags.films or Path(scratch), Path(scratch), flags
        )
