"""The launch scripts, against stand-ins that note their arguments. No scheduler is involved."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

AWKWARD = "--config.data.root=/my data/it's $HOME; *"
STAND_IN = f"""#!{sys.executable}
import json, os, pathlib, sys
name, words = pathlib.Path(sys.argv[0]).name, sys.argv[1:]
with open(os.environ["CALLS"], "a") as calls:
    print(json.dumps([name, *words]), file=calls)
for word in words:
    if word.startswith("--wheel-dir="):
        pathlib.Path(word.partition("=")[2], "vadjax-1-py3-none-any.whl").touch()
if name == "sbatch":
    print("17;cluster")
"""


@pytest.fixture
def launch(tmp_path, pytestconfig):
    """Runs a script from a folder with a space in its name, and gives the calls that it made."""
    folder = shutil.copytree(pytestconfig.rootpath / "launch", tmp_path / "my checkout" / "launch")
    (tools := tmp_path / "my tools").mkdir()
    for name in ("sbatch", "srun", "gcloud", "python"):
        (tools / name).write_text(STAND_IN)
        (tools / name).chmod(0o755)

    def run(script, *words, **variables):
        calls = tmp_path / f"{script}.calls"
        environment = {"PATH": f"{tools}:{os.defpath}", "PYTHON": tools / "python", "CALLS": calls}
        command = [folder / script, *words]
        subprocess.run(command, env=environment | variables, cwd=tmp_path, check=True)
        return [json.loads(line) for line in calls.read_text().splitlines()]

    run.folder = folder
    return run


def test_training_waits_for_the_whole_array(launch):
    _, array, training = launch("submit.sh", "my run", AWKWARD, SHARDS="3", TRAIN_OPTIONS="-p big")
    assert array[2:] == ["--array=0-2", str(launch.folder / "extract.sbatch"), AWKWARD]
    assert {"--dependency=afterok:17", "--gpus=1", "-p", "big"} < set(training)
    assert training[-3:] == [str(launch.folder / "train.sbatch"), "--workdir=my run", AWKWARD]


def test_a_shard_that_is_submitted_again_keeps_its_clips(launch):
    slurm = {"SLURM_ARRAY_TASK_ID": "5", "SLURM_ARRAY_TASK_COUNT": "1"}
    (call,) = launch("extract.sbatch", AWKWARD, SHARDS="8", **slurm)
    assert call == ["python", "-m", "vadjax.extract", "--shard=5/8", AWKWARD]


@pytest.mark.parametrize("script", ["train.sbatch", "sweep.sbatch"])
def test_gpu_jobs_state_what_they_require(launch, script):
    (call,) = launch(script, AWKWARD, SLURM_CPUS_PER_TASK="4")
    assert call[-3:] == ["--require-extracted", "--require-device=gpu", AWKWARD]


def test_the_tpu_workers_get_each_word_as_it_was_typed(launch, tmp_path):
    *_, sweep, fetch = launch("tpu.sh", "pod", "zone", "my run", AWKWARD)
    remote = shlex.split(sweep[-2].removeprefix("--command="))
    assert "--worker=all" in sweep
    assert remote[-3:] == ["--require-device=tpu", "--workdir=vadjax-runs/my_run", AWKWARD]
    assert fetch[5:7] == ["pod:vadjax-runs/my_run/*.json", "my run"]
