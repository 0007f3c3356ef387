import json

import cv2
import numpy as np
import pytest
from pycocotools import mask as rle
from scipy.io import savemat

from tests.contour.figures import walkers
from vadjax.config import load_config
from vadjax.datasets import load_dataset
from vadjax.evaluation.benchmarking import fit_and_evaluate
from vadjax.evaluation.sweeps import summarise
from vadjax.report import published
from vadjax.sweep import main


def write_masks(path, footage):
    lines, tracks = [], footage.tracks
    for frame, track, outline in zip(tracks.frame, tracks.track, tracks.outline, strict=True):
        points = np.rint(outline).astype(np.int32) + 20
        mask = cv2.fillPoly(np.zeros((360, 640), np.uint8), [points], 1)
        code = rle.encode(np.asfortranarray(mask))["counts"].decode()
        lines.append(f"{frame + 1} {track + 1} 2 360 640 {code}\n")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines))


@pytest.fixture(scope="module")
def avenue(tmp_path_factory):
    """Settings for a tiny, synthetic stand-in for Avenue, with ready masks and no video."""
    root = tmp_path_factory.mktemp("avenue")
    write_masks(root / "tracks/train/01.txt", walkers(count=40, length=10, height=160))
    write_masks(root / "tracks/test/08.txt", walkers(1, 6, 12, lying=(5,), height=160))
    savemat(root / "avenue.mat", {"08": np.arange(37) >= 25})
    return {"data.name": "avenue", "data.root": root, "data.tracks": root / "tracks"}


def run(settings, workdir, *flags):
    named = [f"--config.{name}={value}" for name, value in settings.items()]
    return main([*flags, *named, f"--workdir={workdir}"])


def test_published_figures():
    assert published.figures("tae", "avenue") == {"auc": 0.8714, "rbdc": 0.6156, "tbdc": 0.6168}
    assert published.figures("vae", "ubnormal", hr=True)["auc"] == 0.725
    assert published.figures("arima", "ucsd ped2")["pixel_eer"] == 0.11
    assert published.figures("fusion", "avenue") == published.figures("tae", "umn") == {}
    assert published.differences({"partial": False, "extractor": "paper"}) == []
    assert len(published.differences({"partial": True, "extractor": "fast"})) == 2


def test_the_spread_is_over_the_seeds_that_finished():
    areas = [(1e-3, 0.5), (1e-3, 0.7), (1e-3, None), (1e-2, 0.9)]
    runs = [
        {"learning_rate": rate, "seed": seed, "metrics": auc and {"auc": auc, "hr": None}}
        for seed, (rate, auc) in enumerate(areas)
    ]
    slow, fast = summarise(runs)
    assert (slow["seeds"], slow["hr"]) == (2, {})
    assert slow["all"]["auc"] == pytest.approx({"mean": 0.6, "std": 0.02**0.5})
    assert fast["all"] == {"auc": {"mean": 0.9, "std": None}}


@pytest.mark.slow
def test_a_sweep_gives_what_single_runs_give(avenue, tmp_path, capsys):
    base = avenue | {"train.max_steps": 2, "score.smoothing": 0.01}
    swept = base | {"sweep.seeds": "0,1", "sweep.learning_rates": "0.01,1e30"}
    assert run(swept, tmp_path, "--config=rrnn_avenue") == 0
    printed = capsys.readouterr().out
    runs = json.loads((tmp_path / "rrnn_avenue.json").read_text())["runs"]
    assert [run["metrics"] is None for run in runs] == [False, False, True, True]
    config = load_config("rrnn_avenue", base | {"seed": 1, "train.learning_rate": 0.01})
    assert runs[1]["metrics"]["auc"] == fit_and_evaluate(config, load_dataset(config))["auc"]
    assert runs[1]["metrics"]["protocol"]["seed"] == 1
    assert "±" in printed.splitlines()[1] and "tune on the test" in printed

    capsys.readouterr()
    assert run(swept, tmp_path, "--config=rrnn_avenue") == 0
    again = capsys.readouterr()
    assert again.out == printed and "Learning" not in again.err
    assert run(base, tmp_path, "--config=rrnn_avenue") == 1
    assert "choose another --workdir" in capsys.readouterr().err


@pytest.mark.slow
def test_cluster_counts_are_swept(avenue, tmp_path, capsys):
    settings = avenue | {"sweep.clusters": "2,4", "contour.samples": 100, "train.max_steps": 2}
    assert run(settings, tmp_path, "--config=crnn_avenue") == 0
    printed = capsys.readouterr()
    assert [line.split()[0] for line in printed.out.splitlines()[:3]] == ["clusters", "2", "4"]
    assert "2 shape clusters" in printed.err and "4 shape clusters" in printed.err


@pytest.mark.slow
def test_the_tables_mark_what_is_not_comparable(avenue, tmp_path, capsys):
    assert run(avenue | {"method": "tae", "train.max_steps": 200}, tmp_path, "--tables") == 0
    lines = capsys.readouterr().out.splitlines()
    auc = json.loads((tmp_path / "tae_avenue.json").read_text())["runs"][0]["metrics"]["auc"]
    paper = next(number for number, line in enumerate(lines) if line.startswith("tae, paper"))
    assert auc > 0.9
    assert "87.14 / 61.56 / 61.68" in lines[paper]
    assert f"{100 * auc:.2f} / - / - *" in lines[paper + 1]
    assert "* Not comparable, avenue: partial data, another extractor (ready tracks)." in lines


@pytest.mark.parametrize(
    ("settings", "flag", "message"),
    [
        ({"sweep.seeds": "a,b"}, "--config=tae_avenue", "config.seed takes a whole number"),
        ({"sweep.clusters": "10,30"}, "--config=tae_avenue", "is for crnn"),
        ({"sweep.seeds": tuple(range(300))}, "--config=tae_avenue", "at most 256 runs"),
        ({"sweep.learning_rates": "0.1,0.2"}, "--tables", "only seeds"),
        ({"method": "arima"}, "--tables", "config.method is one of"),
    ],
)
def test_bad_sweeps_get_one_line(avenue, tmp_path, capsys, settings, flag, message):
    assert run(avenue | settings, tmp_path / "out", flag) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_tables_without_data_say_where_to_get_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("VADJAX_DATA", str(tmp_path))
    assert run({}, tmp_path / "out", "--tables") == 1
    assert "get it from" in capsys.readouterr().err
