"""The commands on ready tracks that have features."""

import json

import numpy as np
import pytest

from tests.kinematics.test_method import walk
from tests.pipeline.scene import run_detect, scores
from vadjax import train
from vadjax.config import load_config
from vadjax.datasets import load_dataset

DATA = {"data.size": "(640,360)"}


def write_poses(path, seed, raised=slice(0)):
    """A walker's head, foot and hand, which is `raised` in some frames."""
    box = walk(0.3, seconds=8, seed=seed)
    hand = np.column_stack([box[:, 2], box[:, 1::2].mean(axis=1)])
    hand[raised, 1] = box[raised, 1]
    joints = np.dstack([np.stack([box[:, :2], box[:, 2:], hand], 1), np.ones((len(box), 3))])
    frames = {f"{n:04}": {"keypoints": pose.ravel().tolist()} for n, pose in enumerate(joints)}
    path.write_text(json.dumps({"1": frames}))
    return path


@pytest.mark.parametrize("name", ["a.npz", "a_alphapose-results.json"])
def test_a_folder_of_either_format_is_a_data_set(tmp_path, name):
    if name.endswith("npz"):
        np.savez(tmp_path / name, frame=[199], track=[1], box=[[0, 0, 9, 9]])
    else:
        write_poses(tmp_path / name, 0)
    (clip,) = load_dataset(load_config(None, DATA | {"data.tracks": tmp_path})).train
    assert (clip.name, clip.frames) == ("a", 200)


def test_a_pose_that_no_box_shows_is_found(tmp_path):
    (normal := tmp_path / "normal").mkdir()
    for seed in range(4):
        write_poses(normal / f"{seed}_alphapose_tracked_person.json", seed)
    settings = DATA | {"data.tracks": normal, "method": "denoising", "windows.inputs": "features"}
    flags = [f"--config.{name}={value}" for name, value in settings.items()]
    assert train.main([*flags, "--config.train.max_steps=300", f"--workdir={tmp_path}/run"]) == 0
    new = write_poses(tmp_path / "new.json", 9, raised=slice(120, 170))
    assert run_detect(tmp_path / "run", tmp_path / "out", new) == 0
    alarm = scores(tmp_path / "out" / "new")["alarm"]
    assert alarm[130:165].all()
    assert not alarm[:90].any()
