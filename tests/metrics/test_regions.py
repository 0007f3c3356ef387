import itertools

import numpy as np
import pytest

from tests.metrics.sweep import swept_criteria
from vadjax.metrics import TrueRegions, detection_curves, match_regions

B, X = (10, 10, 19, 19), (50, 50, 59, 59)


def criteria(detections, truth, frames):
    """Takes the rows of `swept_criteria`."""
    matches = []
    for clip in {row[0] for row in detections + truth}:
        rows = np.array([(f, *box, s) for c, f, box, s in detections if c == clip]).reshape(-1, 6)
        regions = TrueRegions.of([(t, f, *box) for c, f, box, t in truth if c == clip])
        matches.append(match_regions(rows[:, 0].astype(int), rows[:, 1:5], rows[:, 5], regions))
    return tuple(curve.area for curve in detection_curves(matches, frames))


def along(box, frames, value, clip=0):
    return [(clip, frame, box, value) for frame in frames]


def rows(*detections):
    return [(0, *detection) for detection in detections]


TRACK = along(B, range(4), 0)
# Answers from Georgescu et al.'s script, but for the ties, where it gives 1 or 0 by file order.
VECTORS = {
    "basic": (
        rows((0, B, 0.9), (0, X, 0.8), (1, B, 0.7), (1, X, 0.6), (2, B, 0.5)),
        *(TRACK, 4, (0.5625, 1)),
    ),
    "duplicate": (rows((0, B, 0.9), (0, B, 0.8), (1, B, 0.7)), TRACK, 4, (0.5, 1)),
    "beyond the cut": (
        rows(*((n % 4, X, 0.9 - n / 100) for n in range(5)), (0, B, 0.1)),
        *(TRACK, 4, (0, 0)),
    ),
    "tie, hits first": (along(B, range(4), 0.5) + along(X, range(4), 0.5), TRACK, 4, (0.5, 0.5)),
    "tie, hits last": (along(X, range(4), 0.5) + along(B, range(4), 0.5), TRACK, 4, (0.5, 0.5)),
    "IoU edge": (
        rows((0, (0, 0, 9, 0), 0.9), (1, (0, 0, 8, 0), 0.8)),
        *(along((0, 0, 9, 9), range(2), 0), 2, (0.5, 1)),
    ),
    "one box, two tracks": (
        rows((0, (0, 0, 19, 9), 0.9), (1, X, 0.1)),
        *(rows((0, (0, 0, 9, 9), 0), (0, (10, 0, 19, 9), 1)), 2, (1, 1)),
    ),
    "alpha edge": (
        rows((0, B, 0.9), (0, X, 0.8)),
        *(along(B, range(10), 0) + along(X, range(11), 1), 11, (2 / 21, 0.5)),
    ),
    "normal video": (
        [*along(B, range(4), 0.5), (1, 0, B, 0.9), (1, 1, B, 0.8)],
        *(TRACK, 8, (0.75, 0.75)),
    ),
    "no detections": ([], TRACK, 4, (0, 0)),
    "tie across the cut": (
        along(X, [0] * 8, 0.5) + along(B, range(4), 0.5),
        TRACK,
        4,
        (0.25, 0.25),
    ),
}


@pytest.mark.parametrize("name", VECTORS)
def test_known_answers(name):
    *case, expected = VECTORS[name]
    assert criteria(*case) == pytest.approx(expected, abs=1e-12)


def random_case(rng, count):
    def box():
        corner = rng.uniform(0, 20, 2)
        return (*corner, *(corner + rng.uniform(0, 25, 2)))

    truth = [
        (clip, int(frame), box(), 7 * track + 3)
        for clip, track in itertools.product(range(2), range(3))
        for frame in rng.choice(30, rng.integers(1, 25), replace=False)
    ]
    detections = [(rng.integers(3), rng.integers(30), box(), rng.normal()) for _ in range(count)]
    return detections, [truth[row] for row in rng.permutation(len(truth))]


@pytest.mark.parametrize("seed", range(12))
def test_the_closed_form_equals_the_sweep(seed):
    detections, truth = random_case(np.random.default_rng(seed), 60 + 30 * seed)
    expected = swept_criteria(detections, truth, 90)
    assert min(expected) > 0
    assert criteria(detections, truth, 90) == pytest.approx(expected, abs=1e-12)


def test_the_order_of_ties_changes_nothing():
    rng = np.random.default_rng(0)
    detections, truth = random_case(rng, 200)
    tied = [(*row[:3], round(row[3])) for row in detections]
    orders = [[tied[row] for row in rng.permutation(len(tied))] for _ in range(4)]
    assert len({swept_criteria(order, truth, 90) for order in orders}) > 1
    assert len({criteria(order, truth, 90) for order in orders}) == 1
