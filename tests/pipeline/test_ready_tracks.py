"""The commands on track files alone."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.kinematics.test_method import walk
from vadjax import detect, evaluate, train
from vadjax.config import load_config
from vadjax.core.errors import InputError

KINEMATICS = ("--config.method=kinematics", "--config.data.size=(640,360)")


def rows(track, box, first=1, end="1,1,1"):
    boxes = np.hstack([box[:, :2], box[:, 2:] - box[:, :2]]).round(1).tolist()
    return "".join(
        f"{frame},{track},{','.join(map(str, box))},{end}\n"
        for frame, box in enumerate(boxes, first)
    )


@pytest.fixture(scope="module")
def tracks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracks")
    for clip in range(2):
        walkers = [rows(n, walk(seed=20 * clip + n), 1 + 50 * n) for n in range(12)]
        (folder / f"{clip}.txt").write_text("".join(walkers) + rows(-1, walk()[:3]))
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, tracks):
    workdir = tmp_path_factory.mktemp("runs") / "yard"
    assert train.main([*KINEMATICS, f"--config.data.tracks={tracks}", f"--workdir={workdir}"]) == 0
    return workdir


def test_detect_counts_dropped_rows_and_unscored_tracks(run, tmp_path, capsys):
    ignored, short = rows(2, walk()[:9], end="0,3,1"), rows(7, walk(4)[:5], 40)
    (tmp_path / "new.txt").write_text(rows(1, walk()) + ignored + short)
    for _ in ("measured", "cached"):
        assert detect.main([f"--workdir={run}", f"--out={tmp_path}", f"{tmp_path}/new.txt"]) == 0
        said = capsys.readouterr().err
        assert "rows left out: 9 (flagged to be ignored)" in said
        assert "1 of 2 tracks (id 7)" in said
    assert "1 of 2 tracks (id 7)" in (tmp_path / "report.html").read_text("utf-8")


def test_a_runs_config_trains_it_again_and_drops_are_counted(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert train.main([f"--config={run}/config.json"]) == 0
    assert "1.txt: rows left out: 3 (no track id)" in capsys.readouterr().err
    for name, key in (("config.json", "config"), ("run.json", "checksum")):
        old, new = (json.loads((at / name).read_text()) for at in (run, Path("runs/yard_again")))
        assert old[key] == new[key]
    with pytest.raises(InputError, match="not a run's config"):
        load_config(run / "run.json")


@pytest.fixture
def benchmark(tmp_path):
    """The flags for a data set of one labelled clip, and for predictions of it."""
    (labels := tmp_path / "data/testing/test_frame_mask").mkdir(parents=True)
    np.save(labels / "01_0014.npy", np.arange(40) >= 20)
    np.savez(tmp_path / "theirs.npz", **{"01_0014": np.arange(40) + 30 * (np.arange(40) % 2)})
    data = "--config.data.name=shanghaitech", f"--config.data.root={tmp_path}/data"
    return *data, f"--predictions={tmp_path}/theirs.npz"


@pytest.mark.parametrize("inside", ["", "train"])
def test_a_track_folder_of_another_suffix_is_named(tmp_path, benchmark, inside, capsys):
    (folder := tmp_path / "tracks" / inside).mkdir(parents=True)
    (folder / "01_001.mot").write_text(rows(1, walk()))
    flags = f"--config.data.tracks={tmp_path}/tracks", f"--workdir={tmp_path}/run"
    assert train.main([*KINEMATICS, *flags, *(benchmark[:2] if inside else ())]) == 1
    assert "holds 01_001.mot; track files are <clip>.txt or .csv" in capsys.readouterr().err


def test_predictions_leave_a_runs_metrics_and_are_smoothed_as_asked(run, tmp_path, benchmark):
    (tmp_path / "config.json").write_bytes((run / "config.json").read_bytes())
    (tmp_path / "metrics.json").write_text("the run's own")
    found = []
    for flags in ([], ["--config.score.smoothing=0.1"]):
        command = [f"--workdir={tmp_path}", *benchmark, "--config.data.tracks=", *flags]
        assert evaluate.main(command) == 0
        found.append(json.loads((tmp_path / "evaluations/theirs/metrics.json").read_text()))
    assert (tmp_path / "metrics.json").read_text() == "the run's own"
    assert found[0]["auc"] == found[1]["raw_auc"] < 0.9 < found[1]["auc"]
    assert [one["protocol"]["smoothing"] for one in found] == ["none added", "Gaussian of 0.1 s"]


@pytest.mark.parametrize("setting", ["score.tails=false", "seed=1", "data.ignore=((0,0,1,1),)"])
def test_settings_that_predictions_would_ignore_are_refused(tmp_path, benchmark, setting, capsys):
    assert evaluate.main([f"--workdir={tmp_path}/out", *benchmark, f"--config.{setting}"]) == 1
    assert "does not apply to --predictions" in capsys.readouterr().err
