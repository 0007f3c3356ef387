#!/usr/bin/env bash
# `vadjax train` on clips that are extracted already. Requeued, it goes on from its checkpoint.
#
#   sbatch --gpus=1 launch/train.sbatch --config=tae_avenue --workdir=runs/tae
#
#SBATCH --job-name=vadjax-train
#SBATCH --output=%x-%j.log
#SBATCH --cpus-per-task=4
#SBATCH --mem=32G
#SBATCH --time=8:00:00
#SBATCH --requeue
set -euo pipefail

exec "${PYTHON:-python}" -m vadjax.train --require-extracted --require-device="${DEVICE:-gpu}" "$@"
