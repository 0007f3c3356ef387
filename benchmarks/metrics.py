"""RBDC and TBDC against the reference algorithm's sweep, the reading of tables, and comparing.

Run as `python -m benchmarks.metrics`. With `$VADJAX_DATA`, ShanghaiTech's detections are included,
and are compared with MULDE's scores.
"""

import os
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from tests.metrics.sweep import swept_criteria
from vadjax import compare_scores
from vadjax.config import default_config
from vadjax.datasets import load_dataset
from vadjax.evaluation.predictions import read_predictions
from vadjax.metrics import TrueRegions, detection_curves, match_regions
from vadjax.regions import Regions
from vadjax.tables import read_table

Clips = list[tuple[Regions, TrueRegions]]


def random_clips(clips: int, frames: int, detections: int) -> Clips:
    rng = np.random.default_rng(0)

    def boxes(count: int) -> np.ndarray:
        return np.tile(rng.uniform(0, 300, (count, 2)), 2) + np.array([0, 0, 40, 90])

    # Distinct scores, as the sweep depends on the order of ties.
    scores = rng.permutation(clips * detections).reshape(clips, -1)
    every = np.arange(frames)
    return [
        (
            Regions.of(rng.integers(frames, size=detections), boxes(detections), score, ""),
            TrueRegions(every, 3 * every // frames, boxes(frames)),
        )
        for score in scores
    ]


def cases() -> Iterator[tuple[str, Clips, int]]:
    yield "random, 3 clips", random_clips(3, 200, 400), 600
    yield "random, 20 clips", random_clips(20, 1500, 15_000), 30_000
    if root := os.environ.get("VADJAX_DATA"):
        config = default_config()
        config.data.name = "shanghaitech"
        dataset = load_dataset(config)
        found, _ = read_predictions(Path(root, "reference/shanghaitech_detections"), dataset, 0)
        clips = [(found[name].regions, truth.regions()) for name, truth in dataset.truth.items()]
        yield "ShanghaiTech", clips, sum(truth.frames for truth in dataset.truth.values())


def ours(clips: Clips, frames: int) -> list[float]:
    matches = [match_regions(found.frame, found.box, found.score, truth) for found, truth in clips]
    return [curve.area for curve in detection_curves(matches, frames)]


def as_rows(tables: list, last: str) -> list[tuple]:
    return [
        (clip, *row)
        for clip, table in enumerate(tables)
        for row in zip(*(getattr(table, c).tolist() for c in ("frame", "box", last)), strict=True)
    ]


def timed(work: Callable, repeat: int) -> tuple[float, np.ndarray]:
    """The median CPU seconds (all the work is on one thread), and the answer."""
    answers = []
    seconds = timeit.repeat(
        lambda: answers.append(work()), timer=time.process_time, number=1, repeat=repeat
    )
    return float(np.median(seconds)), np.asarray(answers[0])


def main() -> None:
    print("| Input | Detections | Sweep | vadjax | Ratio | Largest difference |")
    print("|---|---|---|---|---|---|")
    for name, clips, frames in cases():
        found, truth = map(list, zip(*clips, strict=True))
        rows = as_rows(found, "score"), as_rows(truth, "track")
        slow, expected = timed(partial(swept_criteria, *rows, frames), 1)
        fast, answer = timed(partial(ours, clips, frames), 5)
        times = f"{1000 * slow:,.0f} ms | {1000 * fast:.1f} ms | {slow / fast:.0f}x"
        print(f"| {name} | {len(rows[0]):,} | {times} | {np.abs(answer - expected).max():.0e} |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.txt")
        np.savetxt(path, np.random.default_rng(0).uniform(0, 999, (1000, 6)), "%.3f", ",")
        path.write_text(path.read_text() * 1000)
        plain, _ = timed(partial(np.loadtxt, path, delimiter=","), 3)
        tolerant, _ = timed(lambda: read_table(path).numbers(range(6)), 3)
    print(f"\nA million rows: read_table {tolerant:.2f} s, numpy.loadtxt {plain:.2f} s")
    if root := os.environ.get("VADJAX_DATA"):
        scores = Path(root, "reference/mulde_shanghaitech.npz")
        boxes = Path(root, "reference/shanghaitech_detections")
        for title, one in (("frame scores", scores), ("boxes", boxes)):
            work = partial(compare_scores, [one, one], {"data.name": "shanghaitech"})
            print(f"Two sets of {title} on ShanghaiTech, 1,000 draws: {timed(work, 1)[0]:.1f} s")


if __name__ == "__main__":
    main()
