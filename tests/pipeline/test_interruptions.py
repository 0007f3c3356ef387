"""What was finished stays, and a rerun ends with the same result."""

import contextlib
import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vadjax
from tests.pipeline.scene import command, film, run_command, run_detect, scores
from vadjax import train
from vadjax.runs import folder as runs

pytestmark = pytest.mark.slow

PATIENCE_SECONDS = 300


def kill_once(condition, *words):
    with subprocess.Popen(command(*words), stderr=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL


def test_training_killed_at_each_stage_ends_as_an_unbroken_run(normal, incident, tmp_path):
    flags = [f"--config.data.root={normal}", "--config.method=tae", "--config.train.epochs=60"]
    assert train.main([*flags, f"--workdir={tmp_path / 'whole'}"]) == 0
    broken, cache = tmp_path / "broken", tmp_path / "cache"
    flags += [f"--workdir={broken}", f"--config.extract.dir={cache}"]
    flags += ["--config.train.checkpoint_seconds=0.2"]
    for stage in (
        lambda: any(cache.glob("*.npz")),
        lambda: any(broken.glob("hold-out/**/_CHECKPOINT_METADATA")),
        lambda: any(broken.glob("model*")),
    ):
        kill_once(stage, "train", *flags)
    assert train.main(flags) == 0
    whole, resumed = (vadjax.load(tmp_path / name) for name in ("whole", "broken"))
    assert resumed.thresholds == whole.thresholds
    np.testing.assert_array_equal(
        resumed.score(incident).frames.score, whole.score(incident).frames.score
    )


def test_a_killed_detect_keeps_finished_clips_and_leaves_no_half_file(run, incident, tmp_path):
    second, out = tmp_path / "second.mp4", tmp_path / "out"
    film(20, seed=5).write(second)
    flags = [f"--workdir={run}", f"--out={out}", incident, second]
    drafts = ".work/drafts/second/*.csv"
    kill_once(lambda: any(p.stat().st_size > 99 for p in out.glob(drafts)), "detect", *flags)
    assert json.loads((out / "incident" / "clip.json").read_text())["frames"] == 80
    assert not (out / "second").exists()

    assert run_detect(run, out, second) == 0
    assert len(scores(out / "second")) == 200
    assert not list(out.glob(".work/drafts/*"))


def finished(folder):
    """The visible files that a command has made, by their content. Orbax's hold timestamps."""
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {
        path: (folder / path).read_bytes()
        for path in paths
        if not any(part.startswith((".", "model", "config.json")) for part in path.parts)
    }


@pytest.mark.parametrize("name", ["extract", "train", "detect"])
def test_kills_at_random_moments_leave_only_whole_files_and_the_same_end(run, tmp_path, name):
    for seed in (1, 2, 3):
        film(10, seed=seed).write(tmp_path / "videos" / f"{seed}.mp4")

    def words(folder):
        measured = [f"--config.data.root={tmp_path / 'videos'}", f"--config.extract.dir={folder}"]
        return {
            "extract": [*measured, f"--mot={folder}"],
            "train": [*measured, f"--workdir={folder / 'run'}"],
            "detect": [f"--workdir={run}", f"--out={folder}", tmp_path / "videos"],
        }[name]

    for attempt in ("compiling", "whole"):
        start = time.monotonic()
        run_command(name, *words(tmp_path / attempt), check=True)
    seconds, whole, kept = time.monotonic() - start, finished(tmp_path / "whole"), {}
    broken = tmp_path / "broken"
    for share in np.sort(np.random.default_rng(0).uniform(0.2, 0.9, 5)):
        with contextlib.suppress(subprocess.TimeoutExpired):
            run_command(name, *words(broken), check=True, timeout=share * seconds)
        now = finished(broken)
        assert now.items() <= whole.items()
        # A clip's earlier video and facts make way just before the new ones appear.
        assert {path for path in kept if path.suffix in (".npz", ".csv")} <= set(now)
        kept = now
    run_command(name, *words(broken), check=True)
    assert finished(broken) == whole


def test_two_commands_on_one_folder_leave_it_whole(run, normal, incident, tmp_path):
    training = ["train", f"--config.data.root={normal}", f"--workdir={tmp_path / 'run'}"]
    detecting = ["detect", f"--workdir={run}", f"--out={tmp_path / 'out'}", incident]
    with ThreadPoolExecutor(2) as pool:
        trained = list(pool.map(lambda words: run_command(*words), [training] * 2))
        detected = list(pool.map(lambda words: run_command(*words), [detecting] * 2))
    assert all(not done.returncode or "another command" in done.stderr for done in trained)
    assert vadjax.load(tmp_path / "run").thresholds == vadjax.load(run).thresholds
    assert [done.returncode for done in detected] == [0, 0]
    assert len(list((tmp_path / "out" / "incident").iterdir())) == 6


def without_room(limit, *words):
    """Writes past `limit` bytes fail, as on a full disk."""
    limited = ["sh", "-c", f'ulimit -f {limit // 512}; exec "$@"', "sh", *command(*words)]
    return subprocess.run(limited, capture_output=True, text=True)


def test_a_full_disk_leaves_earlier_results_whole(run, incident, tmp_path):
    assert run_detect(run, tmp_path, incident) == 0
    before = {path: path.read_bytes() for path in (tmp_path / "incident").iterdir()}
    flags = [f"--workdir={run}", f"--out={tmp_path}", incident]
    done = without_room(8000, "detect", *flags)
    assert done.returncode == 1
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert {path: path.read_bytes() for path in (tmp_path / "incident").iterdir()} == before


@pytest.mark.parametrize("method", ["kinematics", "tae"])
def test_a_full_disk_leaves_no_run_that_passes_for_trained(run, normal, tmp_path, method):
    flags = [f"--config.data.root={normal}", f"--workdir={tmp_path}", f"--config.method={method}"]
    flags += ["--config.train.epochs=1"]
    done = without_room(20_000, "train", *flags)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert not runs.is_trained(tmp_path)
    assert train.main(flags) == 0
