from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.datasets.trees import load
from vadjax.datasets.synthetic import ANOMALIES, Film, Script
from vadjax.video.read import read_frames

SIZE = (160, 90)


def pictures(script, seconds=1, fps=4, size=SIZE):
    return np.array([frame.image for frame in Film(script, seconds, fps, size).frames()], float)


def changed(one, other):
    """The pixels that differ by more than the sensor's noise."""
    return np.abs(one - other).max(axis=-1) > 25


def test_a_seed_fixes_the_film():
    np.testing.assert_array_equal(pictures(Script(1)), pictures(Script(1)))
    assert changed(pictures(Script(1)), pictures(Script(2))).any()


def test_another_rate_or_size_shows_the_same_world():
    script = Script(3, (("runner", 0.0),), pace=lambda time: 1 + time)
    slow = pictures(script, 2)
    assert not changed(slow, pictures(script, 2, fps=12)[::3]).any()
    large = [
        cv2.resize(p, SIZE, interpolation=cv2.INTER_AREA)
        for p in pictures(script, 2, 4, (480, 270))
    ]
    assert (
        np.abs(slow - large).mean()
        < 0.5 * np.abs(slow - pictures(Script(4, background=1), 2)).mean()
    )


def test_pace_is_the_crowds_clock():
    usual = pictures(Script(), 2, fps=2)
    for pace in (2.0, lambda _: 2.0):
        assert not changed(usual, pictures(Script(pace=pace), 1, fps=4)).any()


@pytest.mark.parametrize("kind", ANOMALIES)
def test_truth_covers_what_an_anomaly_changes(kind):
    script, size = Script(5, ((kind, 1.0),), crowd=0), (320, 180)
    truth = Film(script, 8, 3, size).truth()
    drawn = changed(
        pictures(script, 8, 3, size), pictures(replace(script, anomalies=()), 8, 3, size)
    )
    assert not truth.labels[:3].any()
    assert truth.labels[5:11].all()
    assert truth.labels[-1] == (kind == "bag")
    regions = truth.regions()
    assert regions.frame.tolist() == np.flatnonzero(truth.labels).tolist()
    for (frame, left, top, mask), box in zip(truth.masks().crops(), regions.box, strict=True):
        assert box.tolist() == [left, top, left + mask.shape[1] - 1, top + mask.shape[0] - 1]
        inside = drawn[frame, top : top + mask.shape[0], left : left + mask.shape[1]][mask]
        assert mask.sum() < 50 or inside.mean() > 0.8


def test_normal_footage_has_walkers_and_no_labels():
    walkers = changed(pictures(Script(), 60, 0.2), pictures(Script(crowd=0), 60, 0.2))
    assert (walkers.mean(axis=(1, 2)) > 0.005).all()
    assert not Film(Script(), 60, 1, SIZE).truth().labels.any()


def test_the_camera_and_the_light():
    empty = Script(crowd=0)
    still = pictures(empty)
    assert not changed(still[0], still[-1]).any()
    assert not changed(still[..., 16:, :], pictures(replace(empty, pan=0.1))[..., :-16, :]).any()
    dimmed = pictures(replace(empty, light=lambda time: 1 - time))
    assert dimmed[2].mean() == pytest.approx(still[2].mean() / 2, rel=0.01)
    for change in ({"zoom": 1.2}, {"shake": 0.02}, {"background": 1}):
        assert changed(still, pictures(replace(empty, **change))).mean() > 0.03


def test_the_data_set_is_written_once_as_ordinary_videos(tmp_path):
    dataset = load("synthetic", tmp_path, fps=2.0, size=SIZE)
    assert dataset.synthetic
    assert not dataset.partial
    for clip in dataset.test:
        assert sum(1 for _ in read_frames(clip)) == dataset.truth[clip.name].frames
    assert set(dataset.truth["incidents"].regions().track) == {0, 1, 2, 3}
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.mp4")}
    assert load("synthetic", tmp_path, fps=2.0, size=SIZE).train == dataset.train
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.mp4")} == written
