#!/usr/bin/env bash
# `vadjax sweep` over the GPUs of several nodes, on clips that are extracted already.
#
#   sbatch launch/sweep.sbatch --config=tae_avenue --config.sweep.seeds=0,1,2,3,4,5,6,7
#
# Under Slurm, JAX gives each task one of its node's GPUs: keep the two numbers for a node equal.
#SBATCH --job-name=vadjax-sweep
#SBATCH --output=%x-%j.log
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=8G
#SBATCH --time=8:00:00
set -euo pipefail

exec srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "${PYTHON:-python}" -m vadjax.sweep \
    --hosts=auto --require-extracted --require-device="${DEVICE:-gpu}" "$@"
