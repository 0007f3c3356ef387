"""`vadjax sweep` on two hosts of two devices each, which are real processes on loopback."""

import json

import numpy as np
import pytest
from scipy.io import savemat

from tests.contour.figures import walkers
from tests.contour.test_sweep import write_masks
from tests.scale.processes import free_address, run_at_once, succeed
from vadjax import sweep

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    """Five seeds on a synthetic stand-in for Avenue, trained so little that they differ."""
    root = tmp_path_factory.mktemp("avenue")
    write_masks(root / "tracks/train/01.txt", walkers(count=20, length=10, height=160))
    write_masks(root / "tracks/test/08.txt", walkers(1, 6, 12, height=160))
    savemat(root / "avenue.mat", {"08": np.arange(37) % 3 == 0})
    return [
        "--config=rrnn_avenue",
        f"--config.data.root={root}",
        f"--config.data.tracks={root / 'tracks'}",
        "--config.train.max_steps=20",
        "--config.train.learning_rate=0.01",
        "--config.score.smoothing=0.01",
        "--config.sweep.seeds=0,1,2,3,4",
        "--require-extracted",
    ]


def on_hosts(*flags):
    address = free_address()
    return [
        ["vadjax.sweep", *own, f"--hosts={address}", f"--host={index}/{len(flags)}"]
        for index, own in enumerate(flags)
    ]


def test_two_hosts_give_what_one_device_gives(flags, tmp_path, capsys):
    assert sweep.main([*flags, f"--workdir={tmp_path / 'one'}"]) == 0
    shared = [*flags, f"--workdir={tmp_path / 'two'}"]
    first, second = succeed(*on_hosts(shared, shared), devices=2)
    assert (first.stdout, second.stdout) == (capsys.readouterr().out, "")
    assert "run 2 of 2" in first.stderr and "run 3 of 3" in second.stderr
    (path,) = (tmp_path / "two").glob("*.json")
    result = json.loads(path.read_text())
    assert len({run["metrics"]["auc"] for run in result["runs"]}) > 2
    alone = json.loads((tmp_path / "one" / path.name).read_text())
    for run, expected in zip(result["runs"], alone["runs"], strict=True):
        assert run.pop("losses")["shape"] == pytest.approx(expected.pop("losses")["shape"], 1e-4)
        assert run == expected and (tmp_path / "two" / run["folder"] / "predictions").is_dir()


def test_hosts_that_disagree_both_stop(flags, tmp_path):
    shared = [*flags, f"--workdir={tmp_path}"]
    for host in run_at_once(*on_hosts(shared, [*shared, "--config.sweep.seeds=7,8"])):
        assert host.returncode == 1 and "the same settings, plug-ins and clips" in host.stderr
    assert not any(tmp_path.iterdir())
