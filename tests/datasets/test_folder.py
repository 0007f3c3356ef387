import json
import random
from pathlib import Path

import numpy as np
import pytest

from tests.datasets.trees import folder, load, names, text, video
from vadjax.core.errors import InputError
from vadjax.datasets import name_inputs
from vadjax.datasets.inputs import folded, unique_names


def test_a_root_is_a_video_or_frames_or_a_folder_of_them(tmp_path):
    video(tmp_path / "café 2.night.MOV")
    folder(tmp_path / "入口.10")
    folder(tmp_path, 2)
    for junk in ("notes.txt", "._a.mp4", ".DS_Store"):
        text(tmp_path / junk, "junk")
    clips = load("folder", tmp_path, fps=5.0).train
    assert [(c.name, c.fps, c.size) for c in clips] == [
        ("café 2.night", 20, (48, 32)),
        ("入口.10", 5, (48, 32)),
    ]
    for clip in clips:
        assert load("folder", clip.video, fps=5.0).train == [clip]


def test_an_assumed_frame_rate_is_noted(tmp_path):
    assert "25 a second" in load("folder", folder(tmp_path / "frames")).notes[0]
    assert load("folder", video(tmp_path / "a.mp4")).notes == ()


def test_subfolders_are_cameras(tmp_path):
    for path in ("door/1.mp4", "door/2.mp4", "yard/1.mp4", "yard/old/2020/3.mp4"):
        video(tmp_path / path)
    dataset = load("folder", tmp_path)
    scenes = [(clip.name, clip.scene) for clip in dataset.train]
    assert scenes == [("door_1", "door"), ("2", "door"), ("yard_1", "yard")]
    assert "yard/old" in dataset.notes[0]


def test_home_and_relative_paths(tmp_path, monkeypatch):
    path = video(tmp_path / "cam" / "a.mp4")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(path.parent)
    for root in ("~/cam", ".", "../cam/a.mp4"):
        assert load("folder", root).train[0].video == path


def test_settings_reach_the_clips(tmp_path):
    root = video(tmp_path / "a.mp4", frames=9)
    clip = load("folder", root, ignore=((0, 0, 1, 0.1),), normal_frames=(2, 6)).train[0]
    assert (clip.ignore, clip.start, clip.stop) == (((0, 0, 1, 0.1),), 2, 6)


@pytest.mark.parametrize("place", ["tracks", "tracks/train"])
def test_ready_tracks(tmp_path, place):
    for name in "ab":
        video(tmp_path / "videos" / f"{name}.mp4")
    path = text(tmp_path / place / "a.txt", "7,1,2,2,5,9\n3,1,2,2,5,9\n")
    tracks = str(tmp_path / "tracks")
    dataset = load("folder", tmp_path / "videos", tracks=tracks)
    assert [clip.tracks for clip in dataset.train] == [path]
    assert dataset.notes == ("train clips with no track file are left out: b",)
    (bare,) = load("folder", tracks=tracks, size=(64, 48)).train
    assert (bare.video, bare.frames, bare.size) == (None, 7, (64, 48))
    with pytest.raises(InputError, match=r"data\.size"):
        load("folder", tracks=tracks)


@pytest.mark.parametrize(
    ("root", "settings", "message"),
    [
        ("absent", {}, "absent does not exist"),
        ("empty", {}, "holds no videos"),
        ("broken", {}, r"bad\.mp4 is not a video"),
        ("good", {"ignore": ((0, 0, 640, 20),)}, "shares of the frame"),
        ("good", {"ignore": (0, 0, 1)}, "shares of the frame"),
        ("good", {"fps": -1.0}, "above 0"),
        ("good", {"normal_frames": (4, 9)}, "leaves no frame"),
        ("good", {"normal_frames": (3,)}, "start, stop"),
        ("good", {"tracks": "absent"}, "not a folder"),
        ("good", {"subset": "ped1"}, "only to ucsd"),
    ],
)
def test_bad_input(tmp_path, root, settings, message):
    video(tmp_path / "good" / "a.mp4")
    text(tmp_path / "empty" / "notes.txt")
    text(tmp_path / "broken" / "bad.mp4", "no video")
    with pytest.raises(InputError, match=message):
        load("folder", tmp_path / root, **settings)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["a/1.x.mp4", "b/2.mp4"], ["1.x", "2"]),
        (["a/1.mp4", "b/1.mp4", "b/2.mp4"], ["a_1", "b_1", "2"]),
        (["a/Gate.mp4", "b/gate.avi"], ["a_Gate", "b_gate"]),
        (["a/\u00e9.mp4", "b/e\u0301.mp4"], ["a_\u00e9", "b_e\u0301"]),
        (["a/1.mp4", "a/1.avi"], ["a_1_mp4", "a_1_avi"]),
        (["x/a/1.mp4", "y/a/1.mp4"], ["a_1_mp4", "a_1_mp4_2"]),
        (["a/1.mp4", "a/../a/1.mp4"], ["1"]),
    ],
)
def test_inputs_get_names_of_their_own(tmp_path, paths, expected):
    assert [name for name, _ in name_inputs(tmp_path / path for path in paths)] == expected


def test_names_never_clash():
    rng, parts = random.Random(0), ["a", "A", "a_a", "a_a_mp4", "a_a_mp4_2"]
    for _ in range(200):
        paths = {Path("/", *rng.choices(parts, k=3)).with_suffix(".mp4") for _ in range(12)}
        assert len({folded(name) for name in unique_names(sorted(paths))}) == len(paths)


def test_a_folder_of_inputs_is_expanded_without_opening_them(tmp_path):
    for name in ("10.mp4", "9.MKV", "notes.txt", "frames.v2/0.jpg"):
        text(tmp_path / name, "not decoded")
    assert [name for name, _ in name_inputs([tmp_path])] == ["9", "10", "frames.v2"]
    assert name_inputs([tmp_path / "frames.v2"]) == [("frames.v2", tmp_path / "frames.v2")]


def test_clips_come_in_natural_order(tmp_path):
    for name in ("10", "2"):
        folder(tmp_path / name)
    assert names(load("folder", tmp_path).train) == ["2", "10"]


def test_a_folder_of_tracks_may_hold_arrays_or_poses(tmp_path):
    for kind in ("arrays", "poses"):
        (tmp_path / kind).mkdir()
    np.savez(tmp_path / "arrays/yard.npz", frame=[0, 6], track=[1, 1], box=[[1, 2, 9, 20]] * 2)
    pose = {"image_id": "6.jpg", "idx": 1, "keypoints": [1, 2, 0.9, 9, 20, 0.9]}
    (tmp_path / "poses/yard_alphapose_tracked_person.json").write_text(json.dumps([pose]))
    for kind in ("arrays", "poses"):
        (clip,) = load("folder", "", tracks=str(tmp_path / kind), size=(64, 48)).train
        assert (clip.name, clip.frames) == ("yard", 7)
