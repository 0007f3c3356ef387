"""Footage that is quicker than its scene needs."""

import numpy as np
import pytest

import vadjax
from tests.pipeline.scene import film
from vadjax import extract
from vadjax.config import load_config
from vadjax.core.clip import Clip
from vadjax.datasets import open_clip
from vadjax.sensors.measuring import as_needed
from vadjax.video import read

MOTION = {"fusion.cues": "motion"}


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick")
    film(16, fps=25, seed=1).write(folder / "normal.mp4")
    film(6, fps=25, seed=3, anomalies=(("runner", 3.0),)).write(folder / "incident.mp4")
    return folder


@pytest.fixture(scope="module")
def detector(films):
    return vadjax.fit(films / "normal.mp4", settings=MOTION)


@pytest.mark.parametrize(
    ("fps", "stride"), [(2, 1), (15, 1), (20, 2), (25, 2), (29.97, 3), (60, 6)]
)
def test_the_stride_is_the_longest_that_keeps_ten_a_second(fps, stride):
    assert as_needed(Clip("a", fps, (64, 64)), load_config(), ["blocks"]).fps == fps / stride


def test_trackers_and_the_papers_configs_keep_every_frame():
    clip = Clip("a", 25, (64, 64))
    assert as_needed(clip, load_config(), ["blocks", "boxes"]) == clip
    assert as_needed(clip, load_config("arima_umn"), ["blocks"]) == clip


def test_every_frame_has_a_row_but_only_steps_get_a_picture(detector, films, monkeypatch):
    upright, made = read.upright, []
    monkeypatch.setattr(read, "upright", lambda *inputs: made.append(1) or upright(*inputs))
    frames = detector.score(films / "incident.mp4").frames
    assert 75 <= len(made) <= 77
    np.testing.assert_allclose(frames.time, np.arange(150) / 25, atol=1e-6)
    assert frames.time[frames.score.argmax()] > 3
    # Sources that state no rate are taken to have the camera's, and not that of the steps.
    assert detector.model.scenes["default"].fps == 25


def test_pushed_frames_score_as_their_file_does(detector, films):
    path, live = films / "incident.mp4", detector.live()
    results = [live.push(frame.image) for frame in read.read_frames(open_clip("a", path, 25))]
    pushed = np.concatenate([result.frames.score for result in [*results, live.finish()]])
    np.testing.assert_allclose(pushed, detector.score(path).frames.score, atol=1e-4)


def test_exports_have_a_box_of_its_own_for_every_frame(films, tmp_path):
    flags = [f"--config.data.root={films / 'incident.mp4'}", "--config.fusion.cues=motion"]
    assert extract.main([*flags, f"--mot={tmp_path}"]) == 0
    rows = np.loadtxt(tmp_path / "train" / "incident.txt", delimiter=",")
    assert len(np.unique(rows[:, 1:6], axis=0)) > 0.6 * len(rows)
