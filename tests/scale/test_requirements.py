import shutil

import jax
import numpy as np
import pytest
from scipy.io import savemat

from vadjax import extract, sweep, train


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(jax.distributed, "initialize", lambda **_: pytest.fail("it would connect"))


def refusal(command, flags, workdir, capsys):
    capsys.readouterr()
    assert command.main([*flags, f"--workdir={workdir}"]) == 1
    assert not workdir.exists()
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize("command", [train, sweep])
def test_a_missing_device_stops_the_job_before_any_data_is_read(command, tmp_path, capsys):
    absent = "TPU" if jax.default_backend() == "gpu" else "GPU"
    flags = [f"--require-device={absent}", "--config.data.root=nowhere"]
    assert f"requires a {absent}" in refusal(command, flags, tmp_path / "run", capsys)


def test_training_starts_only_when_every_shard_is_done(videos, tmp_path, capsys):
    settings = [
        "--config.method=kinematics",
        f"--config.data.root={videos}",
        f"--config.extract.dir={tmp_path / 'npz'}",
    ]
    flags = [*settings, "--require-extracted", f"--require-device={jax.default_backend()}"]
    assert "3 of 3 clips" in refusal(train, flags, tmp_path / "run", capsys)
    assert not (tmp_path / "npz").exists()
    assert extract.main([*settings, "--shard=0/2"]) == 0
    assert "(train/day 1)" in refusal(train, flags, tmp_path / "run", capsys)
    assert extract.main([*settings, "--shard=1/2"]) == 0
    other = [*flags, "--config.data.ignore=((0,0,0.2,0.2),)"]
    assert "3 of 3 clips" in refusal(train, other, tmp_path / "run", capsys)

    assert train.main([*flags, f"--workdir={tmp_path / 'run'}"]) == 0
    assert len(list((tmp_path / "npz").glob("*.npz"))) == 3


def test_block_motion_is_extracted_and_required_too(videos, tmp_path, capsys):
    settings = [
        "--config.method=arima",
        f"--config.data.root={videos}",
        f"--config.extract.dir={tmp_path}",
    ]
    assert extract.main([*settings, "--shard=1/2"]) == 0
    assert [path.parent.name for path in tmp_path.rglob("*.npz")] == ["blocks"]
    line = refusal(train, [*settings, "--require-extracted"], tmp_path / "run", capsys)
    assert "(train/day 0, train/day 2)" in line


@pytest.mark.parametrize("flag", ["--tables", "--config=tae_avenue"])
def test_a_sweep_needs_the_test_clips_too(flag, videos, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("VADJAX_DATA", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for split, seed in (("training", 0), ("testing", 1)):
        (folder := tmp_path / "avenue" / f"{split}_videos").mkdir(parents=True)
        shutil.copy(videos / f"day {seed}.mp4", folder / "08.mp4")
    savemat(tmp_path / "avenue" / "avenue.mat", {"08": np.arange(30) >= 20})
    settings = ["--config.extract.preset=motion"]
    assert extract.main(["--config=tae_avenue", *settings, "--shard=0/2"]) == 0
    line = refusal(sweep, [flag, *settings, "--require-extracted"], tmp_path / "out", capsys)
    assert "1 of 2 clips of avenue are not extracted (test/08)" in line


@pytest.mark.parametrize("flags", [["--hosts=127.0.0.1:1"], ["--host=0/2"]])
def test_an_address_and_a_host_number_go_together(flags, tmp_path, capsys):
    assert "with --host=I/N" in refusal(sweep, flags, tmp_path / "out", capsys)


@pytest.mark.parametrize("text", ["node", "node:", "node:0", "node:65536", "tcp://node:1"])
def test_an_address_needs_a_port(text, capsys):
    with pytest.raises(SystemExit, match="2"):
        sweep.main([f"--hosts={text}"])
    assert "neither auto nor ADDRESS:PORT" in capsys.readouterr().err
