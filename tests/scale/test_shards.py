"""Shards in real processes, against one unbroken command."""

import signal

import numpy as np
import pytest

from tests.pipeline.scene import run_detect, scores
from tests.scale.processes import run_at_once, succeed
from vadjax import extract
from vadjax.tracks.npz import read_arrays

pytestmark = pytest.mark.slow


def extracted(folder):
    return {path.name: read_arrays(path) for path in folder.glob("*.npz")}


def results(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob("[!.]*/[!.]*")}


@pytest.fixture(scope="module")
def run(videos, tmp_path_factory):
    """Trained with four devices. The tests' own process has one."""
    workdir = tmp_path_factory.mktemp("runs") / "four devices"
    settings = ["--config.method=tae", "--config.train.max_steps=20"]
    succeed(
        ["vadjax.train", *settings, f"--config.data.root={videos}", f"--workdir={workdir}"],
        devices=4,
    )
    return workdir


def test_extraction_survives_a_killed_shard_and_a_doubled_one(videos, tmp_path):
    def flags(name):
        return [
            "--config.method=kinematics",
            f"--config.data.root={videos}",
            f"--config.extract.dir={tmp_path / name}",
        ]

    assert extract.main(flags("whole")) == 0
    first, second = (["vadjax.extract", *flags("shards"), f"--shard={i}/2"] for i in range(2))
    ended = run_at_once(first, first, ["--die-at=20", *second])
    assert [process.returncode for process in ended] == [0, 0, -signal.SIGKILL]
    assert len(extracted(tmp_path / "shards")) == 2

    (again,) = succeed(second)
    assert "going on from frame 18" in again.stderr
    np.testing.assert_equal(extracted(tmp_path / "shards"), extracted(tmp_path / "whole"))


def test_detection_survives_a_killed_shard(run, videos, tmp_path, monkeypatch):
    assert run_detect(run, tmp_path / "whole", videos) == 0
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))  # Or no frame would be read.
    out = tmp_path / "shards"
    flags = ["vadjax.detect", f"--workdir={run}", f"--out={out}", "--no-video", videos]
    shards = [[*flags, f"--shard={index}/3"] for index in range(3)]
    ended = run_at_once(shards[0], ["--die-at=20", *shards[1]], shards[2])
    assert [process.returncode for process in ended] == [0, -signal.SIGKILL, 0]
    page = (out / "report.html").read_text()
    assert "day%200" in page and "day%202" in page and "day%201" not in page
    assert not any(name.startswith("day 1") for name in results(out))

    assert run_detect(run, out, "--shard=1/3", videos) == 0
    assert results(out) == results(tmp_path / "whole")
    assert (out / "report.html").read_text() == (tmp_path / "whole" / "report.html").read_text()


def test_a_run_saved_with_four_devices_scores_the_same_on_one(run, videos, tmp_path):
    clip = videos / "day 0.mp4"
    succeed(
        ["vadjax.detect", f"--workdir={run}", f"--out={tmp_path / '4'}", "--no-video", clip],
        devices=4,
    )
    assert run_detect(run, tmp_path / "1", clip) == 0
    one, four = (scores(tmp_path / name / "day 0")["score"] for name in "14")
    assert np.ptp(four) > 0
    np.testing.assert_array_equal(one, four)
