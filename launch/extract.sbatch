#!/usr/bin/env bash
# One shard of `vadjax extract`. launch/submit.sh submits it as an array.
#SBATCH --job-name=vadjax-extract
#SBATCH --output=%x-%A_%a.log
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --time=4:00:00
#SBATCH --requeue
set -euo pipefail

exec "${EXTRACT_PYTHON:-${PYTHON:-python}}" -m vadjax.extract \
    --shard="$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}" "$@"
