from collections import Counter

import numpy as np
import pytest

from vadjax.core.clip import Clip
from vadjax.core.tracks import Tracks
from vadjax.preprocess.neural.botsort import POSITION_NOISE, SPEED_NOISE, BotSort, Filters
from vadjax.preprocess.neural.keyframes import Detections, KeyFrames
from vadjax.preprocess.state import flattened, nested
from vadjax.sensors.camera import STILL
from vadjax.tracks.tracing import cut

BLANK = np.zeros((4, 4, 3), np.uint8)


def found(*objects):
    """Detections of 20x50 pixels from (x, score, category)."""
    x, score, category = (np.array([one[part] for one in objects]) for part in range(3))
    return Detections(x[:, None] * (1.0, 0, 1, 0) + (0, 10, 20, 60), score, category.astype(str))


def identities(frames, camera=STILL):
    tracker = BotSort(10, 0.7)
    return [
        tracker.update(at, found(*seen), BLANK, camera)[1].tolist()
        for at, seen in enumerate(frames)
    ]


def test_the_filter_is_a_full_kalman_filter():
    boxes = (
        np.random.default_rng(0).normal(size=(9, 4)) + 3 * np.arange(9)[:, None] + (0, 0, 20, 50)
    )
    filters = Filters.born(0, 1, boxes[:1], np.array(["person"]))
    step, observe = np.eye(8) + np.eye(8, k=4), np.eye(4, 8)
    noise = np.diag(np.repeat([POSITION_NOISE, SPEED_NOISE], 4))
    mean, covariance = np.r_[boxes[0], np.zeros(4)], np.kron(filters.covariance[0], np.eye(4))
    for box in boxes[1:]:
        mean, covariance = step @ mean, step @ covariance @ step.T + noise
        spread = observe @ covariance @ observe.T + POSITION_NOISE * np.eye(4)
        gain = covariance @ observe.T @ np.linalg.inv(spread)
        mean, covariance = mean + gain @ (box - mean[:4]), covariance - gain @ observe @ covariance
        filters.predict(STILL)
        filters.correct(np.array([0]), box[None])
    np.testing.assert_allclose(np.r_[filters.box[0], filters.velocity[0]], mean)


def test_people_who_cross_keep_their_tracks():
    frames = [[(5 * at, 0.9, "person"), (101 - 5 * at, 0.9, "person")] for at in range(20)]
    assert identities(frames) == [[1, 2]] * 20


def test_a_runner_who_clears_their_own_box_keeps_one_track():
    assert identities([[(30 * at, 0.9, "person")] for at in range(8)]) == [[1]] * 8


def test_weak_detections_carry_a_track_on_and_start_none():
    assert identities([[(0, score, "person")] for score in (0.4, 0.9, 0.4)]) == [[], [1], [1]]


@pytest.mark.parametrize(("gap", "track"), [(5, 1), (12, 2)])
def test_a_track_outlasts_a_short_gap(gap, track):
    frames = [[(4 * at, 0.9, "person")] * (not 6 <= at < 6 + gap) for at in range(7 + gap)]
    assert identities(frames)[-1] == [track]


def test_classes_do_not_share_tracks():
    assert identities([[(0, 0.9, "person")], [(0, 0.9, "bicycle")]]) == [[1], [2]]


def test_the_camera_is_allowed_for():
    frames = [[(80 * at, 0.9, "person"), (80 * at + 80, 0.9, "person")] for at in range(4)]
    assert identities(frames, np.array([[1.0, 0, 80], [0, 1, 0]])) == [[1, 2]] * 4


@pytest.mark.parametrize("batches", [[11], [1, 3, 6, 1]])
def test_frames_between_key_frames_are_filled_in_whatever_the_batches(batches):
    detected, tables, state, first = [], [], {}, 0

    def detect(frames):
        frames = [int(image[0, 0, 0]) for image in frames]
        detected.extend(frames)
        return [found((4 * at, 0.9, "person"), *[(150, 0.9, "dog")] * (at >= 6)) for at in frames]

    def segment(frames, boxes):
        return [[cut(np.ones((99, 200), bool), box) for box in some] for some in boxes]

    for length in batches:
        keys = KeyFrames(Clip("a", 25, (200, 99)), BotSort(25, 0.7), stride=3)
        if state:
            keys.restore(nested(state))
        frames = [BLANK + at for at in range(first, first + length)]
        tables.append(keys.advance(first, frames, [STILL] * length, detect, segment, Counter()))
        state, first = flattened(**keys.state()), first + length
    rows = Tracks.join(tables)
    assert detected == [0, 3, 6, 9, 10]
    np.testing.assert_allclose(rows.box[rows.track == 1, 0], 4 * np.arange(11), atol=1e-4)
    assert rows.frame[rows.category == "dog"].tolist() == [5, 6, 7, 8, 9, 10]
    assert rows.boundary.min() > 100
