"""Takes synthetic contours through descriptors, a TAE epoch and the C-RNN's labelling.

    python benchmarks/memory.py [--contours=1000000]

All outlines are in memory throughout, as in training. It prints the peak after each stage.
"""

import argparse
import logging
import resource
import time

import numpy as np
from kernels import random_outlines

from vadjax.config import load_config
from vadjax.core.clip import Clip
from vadjax.core.footage import Footage
from vadjax.core.tracks import Tracks
from vadjax.methods import build_method

FRAMES, PEOPLE = 250, 10


def synthetic_clip(number: int) -> Footage:
    rows = FRAMES * PEOPLE
    tracks = Tracks(
        frame=np.arange(rows, dtype=np.int32) // PEOPLE,
        track=np.arange(rows, dtype=np.int32) % PEOPLE,
        category=np.full(rows, "person"),
        box=np.tile(np.float32([0, 0, 80, 160]), (rows, 1)),
        outline=random_outlines(rows, np.random.default_rng(number)),
        boundary=np.full(rows, 300, np.int32),
    )
    still = np.broadcast_to(np.eye(2, 3), (FRAMES, 2, 3))
    return Footage(
        Clip(str(number), 25, (856, 480)), 0, np.arange(FRAMES) / 25, still, tracks=tracks
    )


def report(stage: str, start: float) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB.
    print(f"{stage}: {time.perf_counter() - start:.0f} s, peak {peak:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contours", type=int, default=1_000_000)
    clips = parser.parse_args().contours // (FRAMES * PEOPLE)
    logging.basicConfig(format="  %(message)s")
    logging.getLogger("vadjax").setLevel(logging.INFO)
    start = time.perf_counter()
    normal = [synthetic_clip(number) for number in range(clips)]
    report("outlines", start)
    for name, stage in (("tae", "radii and a TAE epoch"), ("crnn", "C-RNN labelling and an epoch")):
        start = time.perf_counter()
        build_method(load_config(None, {"method": name, "train.epochs": 1})).fit(normal, None)
        report(stage, start)


if __name__ == "__main__":
    main()
